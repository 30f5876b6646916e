import os
import shutil

import numpy as np
import pytest
import yaml
from job.folders import counts, tree
from labels.sets import images, move, put, rows_of

from pixmill.engine import PixmillError, run
from pixmill.engine.labels.data_yaml import DataYaml
from pixmill.engine.labels.yolo import Schema, YoloLabel, label_name, parse_rows

PLAIN, POSE = Schema({}), Schema({}, 3, 3, (0, 2, 1))
BOX = "0 0.2 0.5 0.2 0.4\n"


def moved(text, steps, schema=PLAIN):
    content, tally = move(YoloLabel(schema, parse_rows(text, "a.txt", schema)), steps)
    return content.decode(), tally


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
def test_an_oriented_box_keeps_four_corners_and_a_polygon_gains_one(task, corners):
    (row,) = rows_of(moved("0 0.4 0.1 0.6 0.5 0.4 0.9 0.2 0.5", "crop:50:pos=0", Schema({}, task=task))[0])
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
        ("0 0.5 0.5 0.2 0.2 0.9", PLAIN, "has 6 values"),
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
    assert files["val.txt"] == b"./valid/images/b_0.png\n./valid/images/b_1.png\n"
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
    ("name", "text", "hint"),
    [
        ("labels/a.txt", BOX, "add --labels yolo"),
        ("images/a.txt", BOX, "add --labels yolo"),
        ("notes/set.json", '{"images": [], "annotations": []}', "src/notes/set.json"),
        ("masks/a.png", "", "add --masks"),
        ("annotations/a_seg.png", "", "src/annotations"),
        ("images/face_mask.png", "", None),
        ("images/a.txt", "A caption.", None),
        ("masks/another.png", "", None),
    ],
)
def test_labels_that_are_not_asked_for_get_a_hint(src, dst, name, text, hint):
    images(src, "images/a.png")
    put(src / name, text)
    warnings = run(src, dst, ["flip"], "cpu", dry_run=True).warnings
    assert [hint in warning for warning in warnings] == [True] * bool(hint)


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
    with pytest.raises(PixmillError, match="no YOLO labels found"):
        run(src, dst, device="cpu", labels="yolo")
