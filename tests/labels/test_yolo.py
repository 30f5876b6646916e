import os
import shutil

import numpy as np
import pytest
import yaml
from job.folders import counts, tree
from labels.sets import images, move, put, rows_of

from pixmill.engine import PixmillError, run
from pixmill.engine.chain import Chain
from pixmill.engine.errors import Outage
from pixmill.engine.labels.base import Outputs
from pixmill.engine.labels.data_yaml import DataYaml
from pixmill.engine.labels.yolo import Rules, YoloLabel, label_name
from pixmill.engine.labels.yolo_rows import Schema, parse_rows
from pixmill.engine.labels.yolo_set import YoloSet
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings
from pixmill.engine.sources import open_source

pytestmark = pytest.mark.workers("threads")

PLAIN, POSE = Schema({}), Schema({}, 3, 3, (0, 2, 1))
BOX = "0 0.2 0.5 0.2 0.4\n"


def moved(text, steps, schema=PLAIN):
    content, tally = move(YoloLabel(Rules(schema), parse_rows(text, "a.txt", schema)), steps)
    return content.decode(), tally


def yolo_set(src, steps="", description="names: [a]", **options):
    source = open_source(str(src))
    listing = source.scan(bool)
    texts = listing.take(lambda name: name.endswith((".txt", ".names", ".data")))
    described = description and DataYaml("data.yaml", description)
    return YoloSet(source, Settings(Chain(steps), Options(**options)), listing, texts, described)


def test_boxes_are_kept_clipped_or_dropped_and_counted():
    text = BOX + "1 0.5 0.5 0.2 0.4\n2 0.8 0.5 0.2 0.4\n3 0.6 0.5 0.2 0.4\n"
    assert moved(text, "crop:50:pos=0") == (
        "0 0.4 0.5 0.4 0.4\n1 0.9 0.5 0.2 0.4\n",
        {"kept": 2, "clipped": 1, "dropped": 2},
    )


def test_letterbox_moves_a_box_past_the_padding():
    assert moved(BOX, "letterbox:200 flip:x")[0] == "0 0.8 0.5 0.2 0.2\n"


def test_a_box_a_hair_over_the_edge_is_ordinary():
    assert moved("0 0.5 0.5 1.001 1.0000001", "blur:3")[0] == "0 0.5 0.5 1 1\n"


@pytest.mark.parametrize(("task", "corners"), [("", 4), ("obb", 4), ("segment", 5)])
def test_a_row_of_four_corners_keeps_four_unless_it_is_a_segment(task, corners):
    (row,) = rows_of(moved("0 0.3 0.1 0.6 0.3 0.45 0.48 0.1 0.3", "crop:50:pos=0", Schema({}, task=task))[0])
    assert len(row) == 1 + 2 * corners and max(row[1:]) == 1


@pytest.mark.parametrize(
    ("steps", "points"),
    [
        ("flip:x", "0.7 0.4 2 0.4 0.3 1 0.8 0.3 2"),
        ("flip:y", "0.3 0.6 2 0.6 0.7 1 0.2 0.7 2"),
        ("flip:xy", "0.7 0.6 2 0.8 0.7 2 0.4 0.7 1"),
        ("crop:50:pos=0", "0.6 0.4 2 0.4 0.3 2 0 0 0"),
    ],
)
def test_keypoints_swap_in_a_mirror_and_are_unlabelled_outside(steps, points):
    text, tally = moved("0 0.4 0.4 0.6 0.5 0.3 0.4 2 0.2 0.3 2 0.6 0.3 1", steps, POSE)
    assert text.split()[5:] == points.split()
    assert tally["keypoints_unlabelled"] == steps.startswith("crop")


def test_keypoints_without_visibility_keep_their_mark_for_no_point():
    text, _ = moved("0 0.5 0.5 1 1 0 0 -1 -1 0.25 0.5", "flip:x", Schema({}, 3, 2, (0, 1, 2)))
    assert text == "0 0.5 0.5 1 1 0 0 -1 -1 0.75 0.5\n"


def test_a_keypoint_without_visibility_is_hidden_as_ultralytics_reads_it():
    schema = Schema({}, 3, 2, (0, 1, 2))
    text, tally = moved("0 0.5 0.5 1 1 0.8 0.5 -0.01 -0.01 0.25 0.5", "crop:50:pos=0 letterbox:80x50", schema)
    points = np.float32(text.split()[5:]).reshape(3, 2)
    assert (points < 0).any(axis=1).tolist() == [True, True, False] and points.min() >= -0.01
    assert tally["keypoints_unlabelled"] == 1
    assert moved(text, "", schema)[0] == text


def test_a_lone_keypoint_needs_no_twin():
    assert moved("0 0.5 0.5 1 1 0.2 0.5 2", "flip:x", Schema({}, 1))[0] == "0 0.5 0.5 1 1 0.8 0.5 2\n"


@pytest.mark.parametrize(
    ("text", "schema", "wanted"),
    [
        ("0 0.2 0.5 0.2 0.4 0.87654321", PLAIN, "0 0.8 0.5 0.2 0.4 0.87654321"),
        ("0 0.2 0.5 0.2 0.4 1234567", PLAIN, "0 0.8 0.5 0.2 0.4 1234567"),
        ("0 0.2 0.5 0.2 0.4 0.9 17", PLAIN, "0 0.8 0.5 0.2 0.4 0.9 17"),
        ("0 0.2 0.5 0.2 0.4 0.9 1", Schema({}, task="detect"), "0 0.8 0.5 0.2 0.4 0.9 1"),
        ("0 0.2 0.5 0.2 0.4 0.9 1", Schema({}, task="segment"), "0 0.8 0.5 0.8 0.4 0.1 1"),
        ("0 0.2 0.5 0.2 0.4 0.9 1\n0 0.5 0.5 1 1 0.5 2", PLAIN, "0 0.8 0.5 0.2 0.4 0.9 1"),
        ("0 0.2 0.5 0.2 0.4 0.9 1\n0 0 0 1 0 1 0.5", PLAIN, "0 0.8 0.5 0.8 0.4 0.1 1"),
        ("0 0.1 0.1 0.9 0.1 0.4 1", PLAIN, "0 0.9 0.1 0.1 0.1 0.6 1"),
        ("0 0 0 1 0 1 1 0 1", PLAIN, "0 1 0 0 0 0 1 1 1"),
        ("0 0 0 1 0 1 1 0 1 0.3", PLAIN, "0 1 0 0 0 0 1 1 1 0.3"),
        ("0 0 0 1 0 1 1 0 1 0.3 1", Schema({}, task="obb"), "0 1 0 0 0 0 1 1 1 0.3 1"),
        ("0 0 0 1 0 1 1 0.3", Schema({}, task="segment"), "0 1 0 0 0 0 1 0.3"),
        ("0 0.5 0.5 1 1 0.2 0.5 0.95 0.3 7", Schema({}, 1), "0 0.5 0.5 1 1 0.8 0.5 0.95 0.3 7"),
    ],
)
def test_a_confidence_and_a_track_pass_through(text, schema, wanted):
    assert moved(text, "flip:x", schema)[0].splitlines()[0] == wanted


@pytest.mark.parametrize(
    "text",
    [
        "\r\n 0  0.2 0.5 0.2 0.4 \r\n\r\n",
        "0\t0.2\t0.5\t0.2\t0.4",
        "0,0.2,0.5,0.2,0.4\r",
        "0, 0.2, 0.5, 0.2, 0.4",
        "0;0,2;0,5;0,2;0,4\n;;;;",
        "0 0,2 0,5 0,2 0,4",
        "# class x y w h\n0.0 2e-1 .5 0.20 0.4",
    ],
)
def test_rows_as_people_save_them(text):
    assert moved(text, "")[0] == BOX


@pytest.mark.parametrize(
    ("row", "schema", "cause"),
    [
        ("0 0.5 0.5 0.2", PLAIN, "has 4 values"),
        ("0 0.5 0.5 0.2 0.2 12.5", PLAIN, "has 6 values"),
        ("0 0.5 0.5 0.2 0.2 0.9", Schema({}, task="obb"), "has 6 values"),
        ("0 0.5 0.5 0.2 0.2 0.9 1", PLAIN, "or a triangle; put task: detect"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 1 0.5 0.5 2", PLAIN, "put kpt_shape in data.yaml"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 1 0.5 0.5 2", Schema({}, 2, 2), "calls for 9"),
        ("1 0.5 0.5 0.2 0.2", DataYaml("", "names: {0: a, 2: b}").schema, "class 1 has no name"),
        ("3 0.5 0.5 0.2 0.2", DataYaml("", "nc: 3\nnames: data/my.names").schema, "class 3 has no name"),
        ("cat 0.5 0.5 0.2 0.2", PLAIN, "'cat' is not a number"),
        ("0 nan 0.5 0.2 0.2", PLAIN, "'nan' is not a number"),
        ("1.5 0.5 0.5 0.2 0.2", PLAIN, "the class must be a whole number"),
        ("0 320 240 20 20", PLAIN, "320 is not from 0 to 1"),
        ("0 0.5 0.5 -0.05 0.2", PLAIN, "negative"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2", PLAIN, "put kpt_shape in data.yaml"),
        ("0 0.5 0.5 0.2 0.2", POSE, "calls for 14"),
    ],
)
def test_a_malformed_row_is_named_by_file_and_line(row, schema, cause):
    with pytest.raises(PixmillError, match=f"^a.txt, line 3: .*{cause}"):
        parse_rows(f"\n\n{row}\n", "a.txt", schema)


def test_a_label_file_is_found_as_trainers_find_it():
    assert label_name("images/train/images/a.b.jpg", is_beside=False) == "images/train/labels/a.b.txt"
    assert label_name("myimages/a.jpg", is_beside=False) == "myimages/a.txt"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("names: [a\nnc: 1", "line 2"),
        ("- a", "does not describe"),
        ("kpt_shape: 17", "kpt_shape must be a list"),
        ("kpt_shape: [17, 4]", r"kpt_shape must be \["),
        ("kpt_shape: [2, 3]\nflip_idx: [1, 1]", "each number from 0 to 1 once"),
    ],
)
def test_a_faulty_data_yaml_is_named(text, cause):
    with pytest.raises(PixmillError, match=f"^data.yaml.*{cause}"):
        DataYaml("data.yaml", text)


def test_the_result_trains_as_it_is(src, dst):
    images(src, "train/images/a.jpg", "train/images/none.jpg", "valid/images/b.jpg", "valid/images/bad.jpg")
    put(src / "train/labels/a.txt", b"\xef\xbb\xbf" + BOX.encode())
    put(src / "train/labels/orphan.txt", BOX)
    put(src / "valid/labels/b.txt", "")
    put(src / "valid/labels/bad.txt", BOX + "0 1\n")
    put(src / "val.txt", "/home/me/set/valid/images/b.jpg\r\n")
    fields = "names: {0: 'no', 1: é}\nroboflow: {version: 3}\n"
    put(
        src / "data.yaml",
        f"# CC BY\npath: /home/me/set\ntrain: ../train/images\nval: [val.txt]\ntest:\n{fields}",
    )
    summary = run(src, dst, ["flip:x:p=0.99"], "cpu", labels="yolo", copies=2, format="png", workers=1)
    assert [failure.source for failure in summary.failures] == ["valid/images/bad.jpg"]
    assert summary.failures[0].error.startswith("valid/labels/bad.txt, line 2: ")
    assert summary.warnings == ["no image was found for 1 of the label files: train/labels/orphan.txt"]
    files = tree(dst)
    assert not any("bad" in name for name in files)
    assert files["train/labels/a_1.txt"] == b"0 0.8 0.5 0.2 0.4\n"
    assert files["train/labels/none_0.txt"] == files["valid/labels/b_0.txt"] == b""
    assert files["val.txt"] == b"./valid/images/b_0.png\n"
    assert files["data.yaml"].startswith(b"# CC BY\n")
    splits = {"train": "train/images", "val": ["val.txt"], "test": None}
    assert yaml.safe_load(files["data.yaml"]) == splits | yaml.safe_load(fields)


def test_a_rerun_follows_edited_labels_and_spares_edited_outputs(src, dst, tmp_path):
    images(src, "a.png", "b.png")
    put(src / "a.txt", BOX)
    put(src / "data.yaml", "names: [x]\n")

    def again(dst=dst):
        return run(src, dst, ["flip:x"], "cpu", labels="yolo", workers=1)

    assert counts(again()) == (2, 0, 0)
    assert (
        counts(again())
        == counts(again(shutil.copytree(dst, tmp_path / "copy", copy_function=shutil.copy)))
        == (0, 2, 0)
    )
    put(src / "b.txt", BOX)
    put(src / "data.yaml", "names: [x, y]\n")
    summary = again()
    assert (counts(summary), summary.stale) == ((1, 1, 0), [])
    assert np.allclose(rows_of((dst / "b.txt").read_text()), [[0, 0.8, 0.5, 0.2, 0.4]])
    assert "y" in (dst / "data.yaml").read_text()
    put(dst / "data.yaml", "names: [my, own]\n")
    with pytest.raises(PixmillError, match=r"data\.yaml exists, and is not as pixmill wrote it"):
        again()


def test_inputs_that_cannot_have_labels_fail_alone(src, dst):
    images(src, "a.jpg", "a.png")
    put(src / "a.txt", BOX)
    put(src / "clip.mp4", "")
    os.symlink("nowhere", src / "lost.txt")
    images(src, "lost.png")
    failures = dict(run(src, dst, device="cpu", labels="yolo", workers=1).failures)
    assert failures.keys() == {"a.png", "clip.mp4", "lost.png"}
    assert "a.txt, which a.jpg needs too" in failures["a.png"]
    assert "labels belong to images" in failures["clip.mp4"]
    assert failures["lost.png"].startswith("lost.txt: ")


@pytest.mark.parametrize(
    ("description", "labels", "cause"),
    [
        (None, "yolo", "no YOLO labels found"),
        (None, "yollo", "did you mean 'yolo'"),
        ("kpt_shape: [3, 3]", "yolo", "add flip_idx"),
    ],
)
def test_a_set_that_cannot_be_moved_is_refused_before_any_work(src, dst, description, labels, cause):
    images(src, "a.png")
    if description:
        put(src / "data.yaml", description)
    with pytest.raises(PixmillError, match=cause):
        run(src, dst, ["flip:p=0.5"], "cpu", labels=labels)
    assert not dst.exists()


@pytest.mark.parametrize(
    ("below", "place", "is_named", "written"),
    [
        ("", "set/data.yaml", False, "set/data.yaml"),
        ("set/train", "set/data.yaml", False, None),
        ("set/train", "set/pose.yaml", True, None),
        ("set", "configs/pose.yaml", True, "pose.yaml"),
    ],
)
def test_data_yaml_may_lie_below_above_or_apart_from_src(src, dst, below, place, is_named, written):
    """Without it, this row would pass for a polygon."""
    images(src, "set/train/images/a.png")
    put(src / "set/train/labels/a.txt", "0 0.2 0.5 0.2 0.4 0.1 0.5 0.3 0.6")
    put(src / "set/list.txt", "train/images/a.png")
    file = put(src / place, "train: ../train/images\nval: list.txt\nkpt_shape: [2, 2]\nflip_idx: [1, 0]")
    summary = run(src / below, dst, ["flip"], "cpu", labels=file if is_named else "yolo", workers=1)
    assert summary.warnings == []
    assert next(dst.rglob("a.txt")).read_text() == "0 0.8 0.5 0.2 0.4 0.7 0.6 0.9 0.5\n"
    assert [name for name in tree(dst) if name.endswith(".yaml")] == [written] * bool(written)
    if written:
        assert yaml.safe_load((dst / written).read_text())["train"] == "train/images"
        assert (dst / written).with_name("list.txt").read_text() == "./train/images/a.png\n"


def test_another_sets_data_yaml_above_src_is_not_read(src, dst):
    images(src, "a.png")
    put(src / "a.txt", BOX)
    put(src.parent / "data.yaml", "train: poses/images\nkpt_shape: [17, 3]")
    assert run(src, dst, ["flip"], "cpu", labels="yolo", dry_run=True).planned == 1


def test_a_split_may_be_the_sets_own_folder_or_empty(src, dst):
    images(src, "a.png")
    put(src / "a.txt", BOX)
    put(src / "data.yaml", "path: /home/me/set\ntrain: .\nval: ./\ntest: ''")
    assert run(src, dst, device="cpu", labels="yolo", dry_run=True).warnings == []


def test_labels_that_fit_no_image_are_not_taken_for_backgrounds(src, dst):
    images(src, "Images/a.png")
    put(src / "Labels/a.txt", BOX)
    put(src / "data.yaml", "train: Images")
    with pytest.raises(PixmillError, match=r"Labels/a\.txt seems to label Images/a\.png"):
        run(src, dst, device="cpu", labels="yolo")


def test_labels_in_a_folder_that_is_not_read_are_refused_and_captions_are_not(src):
    images(src, "train/images/a.png", "val/images/b.png")
    put(src / "train/labels/a.txt", BOX)
    put(src / "train/labels/b.txt", BOX)
    put(src / "val/captions/b.txt", "2 ships, 1 pier.")
    assert not yolo_set(src).ticket("val/images/b.png").is_present
    put(src / "val/labelTxt/b.txt", "imagesource:GoogleEarth\ngsd:0.1\n10 10 50 10 50 40 10 40 ship 0\n")
    with pytest.raises(PixmillError, match=r"^val/labelTxt/b.txt .* write it as val/labels/b.txt"):
        yolo_set(src)


def test_labels_out_of_reach_are_no_background(src):
    images(src, "images/train/a.png")
    (src / "labels").mkdir()
    with pytest.raises(PixmillError, match="no YOLO labels found"):  # a mount point with nothing on it
        yolo_set(src)
    images(src, "images/val/b.png")
    os.symlink("unmounted", src / "labels/train")
    labels = yolo_set(src)
    lost, background = labels.ticket("images/train/a.png"), labels.ticket("images/val/b.png")
    assert lost.is_present and not background.is_present and lost.version != background.version
    with pytest.raises(Outage, match="labels/train/, which cannot be read"):
        lost.load(open_source(str(src)))


def test_a_darknet_set_follows_with_its_paths(src, dst):
    images(src, "obj_train_data/a.jpg", "obj_train_data/b.jpg", "obj_train_data/c.jpg")
    put(src / "obj_train_data/a.txt", BOX)
    put(src / "obj_train_data/c.txt", "2 0.5 0.5 0.1 0.1")
    put(src / "obj.names", b"\xef\xbb\xbfcat\r\n\xb9\xb7\r\n\r\n")
    data = "classes = 2\r\ntrain  = {0}train.txt\rvalid={0}lists/v.txt\r\nnames = {0}obj.names \r\nx=b/\r\n"
    put(src / "obj.data", data.format("data/"))
    put(src / "train.txt", "data/obj_train_data/a.jpg\ndata/obj_train_data/gone.jpg\n")
    put(src / "lists/v.txt", "C:\\darknet\\data\\obj_train_data\\b.jpg")
    put(src / "test.txt", "/old/obj_train_data/b.jpg")
    put(src / "ImageSets/val.txt", "a\nb\n")
    summary = run(src, dst, ["flip"], "cpu", labels="yolo", format="png", workers=1)
    assert [each.error[:49] for each in summary.failures] == [
        "obj_train_data/c.txt, line 1: class 2 has no name"
    ]
    assert summary.warnings == ["train.txt: SRC lacks 1 of its images: data/obj_train_data/gone.jpg"]
    assert {name: data for name, data in tree(dst).items() if not name.startswith("obj_train")} == {
        "obj.names": (src / "obj.names").read_bytes(),
        "obj.data": data.format("").encode(),
        "train.txt": b"obj_train_data/a.png\n",
        "lists/v.txt": b"obj_train_data/b.png\n",
        "test.txt": b"./obj_train_data/b.png\n",
    }


def test_a_list_names_every_result_and_no_input_without_one(src, tmp_path):
    images(src, "set/a.png", "set/b.png")
    put(src / "set/a.txt", BOX)
    put(src / "set/train.txt", "a.png\nb.png")
    outputs = Outputs({"set/a.png": ["set/a_0_0.png", "set/a_50_0.png"]}, None)
    yolo_set(src).write("set/train.txt", tmp_path / "list", outputs)
    assert (tmp_path / "list").read_text() == "./a_0_0.png\n./a_50_0.png\n"


def test_caches_are_not_inputs_and_slivers_are_dropped(src, dst):
    images(src, "images/a.jpg")
    for name in "ab":
        np.save(src / f"images/{name}.npy", np.zeros((50, 100, 3), np.uint8))
        put(src / f"labels/{name}.txt", "0 0.699 0.5 0.4 0.4")
    put(src / "labels.cache", "x")
    assert counts(run(src, dst, ["crop:50:pos=0"], "cpu", labels="yolo", workers=1)) == (2, 0, 0)
    assert tree(dst).keys() == {"images/a.jpg", "images/b.npy", "labels/a.txt", "labels/b.txt"}
    assert (dst / "labels/a.txt").read_text() == ""
    run(src, dst, ["crop:50:pos=0"], "cpu", labels="yolo", min_visible=0, workers=1)
    assert (dst / "labels/a.txt").read_text() == "0 0.999 0.5 0.002 0.4\n"


def test_private_files_give_private_results(src):
    images(src, "a.png", "b.png")
    put(src / "a.txt", BOX).chmod(0o600)
    put(src / "b.txt", BOX).chmod(0o644)
    labels = yolo_set(src)
    assert (labels.ticket("a.png").mode, labels.ticket("b.png").mode, labels.mode) == (0o600, 0o666, 0o666)
    put(src / "classes.txt", "a").chmod(0o600)
    assert yolo_set(src).mode == 0o600


@pytest.mark.parametrize(
    ("steps", "description", "options", "recorded"),
    [
        ("letterbox:64 flip", "names: [a]", {"min_visible": 0.5}, "0, 3, (), ''"),
        ("flip", "kpt_shape: [2, 3]\nflip_idx: [1, 0]", {}, "2, 3, (1, 0), ''"),
        ("crop:9", "nc: 1\ntask: obb", {"min_visible": 0}, "0, 3, (), 'obb'"),
        ("crop:9", "nc: 1\ntask: obb", {}, None),
        ("crop:9", "nc: 1", {"min_visible": 0}, None),
        ("flip", "nc: 1\ntask: detect", {}, None),
        ("flip", "kpt_shape: [1, 3]", {}, None),
        ("", "kpt_shape: [2, 2]", {}, None),
    ],
)
def test_a_record_keeps_its_version_unless_a_newer_rule_may_apply(src, steps, description, options, recorded):
    images(src, "a.png", "b.png")
    os.utime(put(src / "a.txt", BOX), ns=(5, 5))
    labels = yolo_set(src, steps, description, **options)
    version = labels.ticket("a.png").version
    assert len(labels.ticket("b.png").version) == 6
    if recorded:
        assert str(version) == f"(('a.txt', 18), 5, {recorded})"
    else:
        assert len(version) > 6


@pytest.mark.parametrize(("other", "wanted"), [("0.9 7", "0.87 1"), ("", "0.13 1")])
def test_other_files_tell_track_1_from_a_corner_on_the_edge(src, dst, other, wanted):
    images(src, "images/a.png", "images/b.png")
    put(src / "labels/a.txt", "0 0.2 0.2 0.4 0.2 0.4 0.4 0.3 0.5 0.87 1")
    put(src / "labels/b.txt", f"0 0.2 0.2 0.4 0.2 0.4 0.4 0.3 0.5 {other}")
    run(src, dst, ["flip:x"], "cpu")
    assert (dst / "labels/a.txt").read_text() == f"0 0.8 0.2 0.6 0.2 0.6 0.4 0.7 0.5 {wanted}\n"


@pytest.mark.parametrize(("bottom", "wanted"), [("0.5", "0.87 1"), ("1", "0.13 1")])
def test_a_set_with_one_track_is_told_from_one_cut_by_the_edge(src, dst, bottom, wanted):
    for number in range(4):
        images(src, f"images/{number}.png")
        put(src / f"labels/{number}.txt", f"0 0.2 0.2 0.4 0.2 0.4 0.4 0.3 {bottom} 0.87 1")
    images(src, "images/untracked.png")
    put(src / "labels/untracked.txt", "0 0.2 0.2 0.4 0.2 0.4 0.4 0.3 0.5 0.87")
    run(src, dst, ["flip:x"], "cpu")
    assert (dst / "labels/0.txt").read_text() == f"0 0.8 0.2 0.6 0.2 0.6 0.4 0.7 {bottom} {wanted}\n"
