"""--labels-to, judged by pycocotools and by the rules that Ultralytics and the VOC kit read a set by."""

import json
import shutil
import tarfile

import cv2
import numpy as np
import pytest
import yaml
from job.folders import counts, noise, pixels_of, run_here, save, tree
from labels.documents import labelme, shape, tags, voc, voc_boxes, voc_object
from labels.layouts import REGIONS, lay_out
from labels.sets import HEIGHT, WIDTH, coco_file, images, put, rows_of
from labels.trainers import as_ultralytics, as_voc_kit
from pycocotools import mask as coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pixmill.engine import PixmillError, run

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CATEGORIES = [{"id": 18, "name": "dog"}, {"id": 3, "name": "no"}]


def note(number, image=1, category=18, **fields):
    return {"id": number, "image_id": image, "category_id": category, "bbox": [20, 10, 40, 20], **fields}


def one_dog(src, format):
    """At 20, 10, and 40 by 20 pixels."""
    images(src, "images/a.jpg", "images/empty.jpg")
    if format == "coco":
        coco_file(src / "set.json", ["a.jpg", "empty.jpg"], [note(1)], categories=CATEGORIES[:1])
        return
    files = {
        "yolo": {"labels/a.txt": "0 0.4 0.4 0.4 0.4\n", "classes.txt": "dog\n"},
        "voc": {"Annotations/a.xml": voc(voc_object("dog", (21, 11, 60, 30)))},
        "labelme": {"images/a.json": labelme(shape("dog", "rectangle", [[60, 30], [20, 10]]))},
        "dota": {"labelTxt/a.txt": "20 10 60 10 60 30 20 30 dog 0\n"},
    }
    for name, text in files[format].items():
        put(src / name, text)


@pytest.mark.parametrize("format", ["yolo", "coco", "voc", "labelme", "dota"])
def test_every_format_becomes_every_target(src, tmp_path, format):
    one_dog(src, format)
    for target in ("yolo", "coco", "voc"):
        assert counts(run_here(src, tmp_path / target, "flip:x", labels_to=target)) == (2, 0, 0)
    data, splits = as_ultralytics(tmp_path / "yolo")
    assert (data["names"], data["task"]) == ({0: "dog"}, "obb" if format == "dota" else "detect")
    assert splits["train"] == {"a": [pytest.approx([0, 0.6, 0.4, 0.4, 0.4])], "empty": []}
    assert as_voc_kit(tmp_path / "voc", "train") == {"a": [("dog", [41, 11, 80, 30])], "empty": []}
    truth = COCO(tmp_path / "coco/annotations.json")
    assert [each["file_name"] for each in truth.imgs.values()] == ["images/a.jpg", "images/empty.jpg"]
    found = {"image_id": 1, "category_id": truth.getCatIds(["dog"])[0], "bbox": [40, 10, 40, 20], "score": 1}
    evaluation = COCOeval(truth, truth.loadRes([found]), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1) and truth.anns[1]["area"] == 800


def test_several_coco_files_keep_their_splits_and_share_their_classes(src, tmp_path):
    for split, categories in [
        ("train", CATEGORIES),
        ("valid", [{"id": 1, "name": "cat"}]),
        ("test", CATEGORIES),
    ]:
        images(src, f"{split}/a.jpg")
        annotations = [note(1, category=categories[0]["id"], score=0.5)]
        coco_file(src / split / "_annotations.coco.json", ["a.jpg"], annotations, categories=categories)
    for target in ("yolo", "coco", "voc"):
        assert not run_here(src, tmp_path / target, "flip:p=0.5", labels_to=target, copies=2).warnings
    data, splits = as_ultralytics(tmp_path / "yolo")
    assert list(data["names"].values()) == ["no", "dog", "cat"]
    classes = {split: {name: rows[0][0] for name, rows in found.items()} for split, found in splits.items()}
    assert classes == {"train": {"a_0": 1, "a_1": 1}, "val": {"a_0": 2}, "test": {"a_0": 1}}
    assert list(as_voc_kit(tmp_path / "voc", "trainval")) == ["train/a_0", "train/a_1", "valid/a_0"]
    val = COCO(tmp_path / "coco/annotations_val.json")
    assert (val.imgs[1]["file_name"], val.anns[1]["score"]) == ("valid/a_0.jpg", 0.5)
    assert val.cats[val.anns[1]["category_id"]]["name"] == "cat"


def test_voc_lists_become_folders_and_masks_and_captions_go_along(src, dst):
    lay_out(
        src,
        "JPEGImages/a.jpg JPEGImages/b.jpg JPEGImages/c.jpg",
        "SegmentationClass/a.png SegmentationObject/a.png",
    )
    hand = voc_object("hand", (1, 1, 5, 5), tag="part")
    for name in "abc":
        more = tags(difficult=1, pose="Left", point=tags(x=5, y=5)) + hand
        put(src / f"Annotations/{name}.xml", voc(voc_object("person", (1, 1, 50, 25), more)))
    put(src / "ImageSets/Main/train.txt", "a\n"), put(src / "ImageSets/Main/val.txt", "b\n")
    put(src / "JPEGImages/a.txt", "a caption")
    summary = run_here(src, dst, labels_to="yolo")
    lost = dict.fromkeys(["lost_parts", "lost_difficult_flags", "lost_attributes", "lost_keypoints"], 3)
    assert summary.labels == {"kept": 3, "keypoints_unlabelled": 0, **lost}
    _, splits = as_ultralytics(dst)
    assert splits == {"train": {"a": [[0, 0.25, 0.25, 0.5, 0.5]]}, "val": {"b": [[0, 0.25, 0.25, 0.5, 0.5]]}}
    assert {"images/other/c.jpg", "images/train/a.txt", "instance_masks/train/a.png"} < set(tree(dst))
    assert np.array_equal(pixels_of(dst / "masks/train/a.png"), REGIONS)


def test_outlines_of_any_kind_become_one_yolo_polygon_each(src, dst, tmp_path):
    images(src, "a.png")
    region = np.kron(noise(5, (HEIGHT // 5, WIDTH // 5)) > 90, np.ones((5, 5), np.uint8))
    counted = coco.encode(np.asfortranarray(region))
    mask = counted | {"counts": counted["counts"].decode()}
    parts = [[0, 0, 10, 0, 10, 10, 0, 10], [30, 30, 40, 30, 40, 40, 30, 40]]
    annotations = [
        note(1, segmentation=mask),
        note(2, segmentation=parts),
        note(3),
        note(4, segmentation=mask, iscrowd=1),
    ]
    coco_file(src / "set.json", ["a.png"], annotations, categories=CATEGORIES)
    assert run_here(src, dst, labels_to="yolo").labels == {"kept": 3, "lost_crowds": 1}
    assert as_ultralytics(dst)[0]["task"] == "segment"
    rows = rows_of((dst / "labels/a.txt").read_text())
    traced, joined, box = (np.float32(np.reshape(row[1:], (-1, 2)) * [WIDTH, HEIGHT]) for row in rows)
    inside = [
        [cv2.pointPolygonTest(traced, (x + 2.3, y + 2.6), False) > 0 for x in range(0, WIDTH, 5)]
        for y in range(0, HEIGHT, 5)
    ]
    assert np.array_equal(inside, region[::5, ::5])
    assert [cv2.contourArea(each) for each in (joined, box)] == pytest.approx([200, 800])
    assert run_here(src, tmp_path / "voc", labels_to="voc").labels == {"kept": 4, "lost_outlines": 3}
    assert (tmp_path / "voc/Annotations/a.xml").read_text().count("<difficult>1") == 1


def test_labelme_groups_are_one_object_and_mere_points_are_counted(src, dst):
    images(src, "a.png")
    halves = [
        shape("dog", "polygon", [[x, 0], [x + 10, 0], [x + 10, 10], [x, 10]], group_id=0) for x in (0, 30)
    ]
    put(
        src / "a.json",
        labelme(*halves, shape("nose", "point", [[1, 1]]), shape("lane", "line", [[1, 1], [9, 9]])),
    )
    tally = run_here(src, dst, labels_to="coco").labels
    assert (tally["kept"], tally["lost_objects_without_a_box"]) == (1, 2)
    truth = COCO(dst / "annotations.json")
    assert truth.annToMask(truth.anns[1]).sum() == truth.anns[1]["area"] == 200
    assert truth.anns[1]["bbox"] == [0, 0, 40, 10] and truth.dataset["categories"] == [
        {"id": 1, "name": "dog"}
    ]


def test_keypoints_keep_their_twins_there_and_back(src, dst, tmp_path):
    images(src, "a.png")
    categories = [{"id": 18, "name": "face", "keypoints": ["nose", "left_eye", "right_eye"]}, CATEGORIES[1]]
    annotations = [note(1, keypoints=[40, 20, 2, 50, 15, 1, 0, 0, 0]), note(2, category=3)]
    coco_file(src / "set.json", ["a.png"], annotations, categories=categories)
    run_here(src, dst, labels_to="yolo")
    data, _ = as_ultralytics(dst)
    assert (data["kpt_shape"], data["flip_idx"]) == ([3, 3], [0, 2, 1])
    run_here(dst, tmp_path / "coco", labels_to="coco")
    run_here(tmp_path / "coco", tmp_path / "flipped", "flip:x")
    face = COCO(tmp_path / "flipped/annotations.json").anns[1]
    assert (face["keypoints"], face["num_keypoints"]) == ([60, 20, 2, 0, 0, 0, 50, 15, 1], 2)


def test_classes_are_numbered_by_their_list_or_by_name(src, dst, tmp_path):
    images(src, "a.png", "b.png")
    put(src / "a.xml", voc(voc_object("dog", (1, 1, 9, 9)), voc_object("cat", (1, 1, 9, 9))))
    put(src / "b.xml", voc(voc_object("ant", (1, 1, "x", 9))))

    def names(**options):
        summary = run_here(src, dst, labels_to="yolo", **options)
        assert [each.source for each in summary.failures] == ["b.png"]
        data, splits = as_ultralytics(dst)
        assert [data["names"][row[0]] for row in splits["train"]["a"]] == ["dog", "cat"]
        return list(data["names"].values())

    assert names() == ["cat", "dog"]
    put(src / "labels.txt", "__ignore__\n_background_\nzebra\ndog\n")
    assert names() == ["zebra", "dog", "cat"]
    assert names(classes=put(tmp_path / "data.yaml", "names: [dog, x, cat]")) == ["dog", "x", "cat"]
    with pytest.raises(PixmillError, match="--classes lacks 1 of the classes in SRC: cat"):
        names(classes=put(tmp_path / "names.txt", "dog\n"))


def test_what_cannot_be_converted_is_refused(src, dst):
    images(src, "images/a.jpg")
    with pytest.raises(PixmillError, match="none were found in SRC"):
        run_here(src, dst, labels_to="coco")
    one_dog(src, "yolo"), one_dog(src, "coco")
    with pytest.raises(PixmillError, match=r"labelled by both set\.json and YOLO files"):
        run_here(src, dst, labels_to="voc")
    assert run_here(src, dst, labels_to="voc", labels="yolo").labels == {"kept": 1}


def test_another_target_leaves_what_a_fresh_run_would(src, dst, tmp_path):
    one_dog(src, "voc")
    put(src / "ImageSets/Main/train.txt", "a\n")
    for target, step in [("coco", "flip:x"), (None, "flip:y"), ("yolo", "flip:y"), ("voc", "flip:y")]:
        run_here(src, dst, step, labels_to=target)
        assert counts(run_here(src, dst, step, labels_to=target)) == (0, 2, 0)
        run_here(src, fresh := tmp_path / str(target), step, labels_to=target)
        assert {name: data for name, data in tree(dst).items() if not name.endswith(".aside")} == tree(fresh)


@pytest.mark.parametrize("target", ["yolo", "coco", "voc"])
def test_tiles_in_parts_and_in_shards(src, dst, tmp_path, target):
    one_dog(src, "labelme")
    put(src / "images/a.txt", "a caption")
    options = {"steps": "tile:25x50:empty=0", "labels_to": target}
    assert run_here(src, dst, **options).dropped == 1
    for part in range(2):
        run_here(src, tmp_path / "parts", shard=f"{part}/2", **options)
    assert tree(tmp_path / "parts") == tree(dst)
    run_here(src, tmp_path / "pack", pack="tar", **options)
    with tarfile.open(tmp_path / "pack/shard-000000.tar") as shard:
        shard.extractall(tmp_path / "members", filter="data")
    index, members = json.loads((tmp_path / "pack/index.json").read_text()), tmp_path / "members"
    assert [path.read_text() for path in members.glob("*txt")].count("a caption") == 3
    if target == "yolo":
        widths = [rows_of(path.read_text())[0][3] * 25 for path in members.glob("*[0-9].txt")]
        assert index["names"] == {"0": "dog"} and yaml.safe_load((dst / "data.yaml").read_text())["nc"] == 1
    elif target == "coco":
        notes = [json.loads(path.read_text())["annotations"][0] for path in members.glob("*.coco.json")]
        widths = [each["bbox"][2] for each in notes]
        assert len({each["id"] for each in notes}) == 3 and index["categories"] == [{"id": 1, "name": "dog"}]
    else:
        widths = [box[2] - box[0] + 1 for path in members.glob("*.xml") for _, box in voc_boxes(path)]
    assert sorted(widths) == pytest.approx([5, 10, 25])


def test_a_failed_image_keeps_no_rows_with_the_old_numbers(src, dst):
    images(src, "a.png", "b.png")
    for name in "ab":
        put(src / f"{name}.xml", voc(voc_object("dog", (1, 1, 9, 9))))
    run_here(src, dst, labels_to="yolo")
    put(src / "a.xml", voc(voc_object("cat", (1, 1, 9, 9)))), put(src / "b.xml", "<annotation>")
    assert sorted(run_here(src, dst, labels_to="yolo").set_aside) == ["images/b.png", "labels/b.txt"]


@pytest.mark.parametrize("format", ["coco", "dota"])
def test_unlabelled_images_do_not_become_background(src, dst, format):
    one_dog(src, format)
    images(src, "unseen/images/a2.jpg")
    summary = run_here(src, dst, labels_to="yolo")
    assert summary.dropped == 1 and any("dropped as unlabelled: 1 of" in each for each in summary.warnings)
    assert as_ultralytics(dst)[1]["train"].keys() == {"a", "empty"}


def test_workers_count_the_classes_of_a_large_set(src, dst, monkeypatch):
    monkeypatch.setattr("pixmill.engine.labels.census._TICKETS_A_CALL", 2)
    for name in "edcba":
        images(src, f"{name}.png")
        put(src / f"{name}.xml", voc(voc_object(name, (1, 1, 9, 9))))
    archive = shutil.make_archive(src, "gztar", src)
    assert run(archive, dst, device="cpu", labels_to="yolo", workers=1).done == 5
    assert list(as_ultralytics(dst)[0]["names"].values()) == list("abcde")


def raw_set(src, format):
    """Twenty pictures in two splits, and a copy of the first. The width of its box tells each."""
    names = [f"{'val' if n % 5 == 4 else 'train'}/{n}.jpg" for n in range(21)]
    for n, name in enumerate(names):
        picture = cv2.resize(noise(n % 20, (6, 8, 3)), (160, 120), interpolation=cv2.INTER_CUBIC)
        save(src / "images" / name, picture)
        kind, box = ("cat", "dog")[n % 2], [0, 0, 20 + 4 * (n % 20), 60]
        if format == "voc":
            text = voc(voc_object(kind, (1, 1, *box[2:])), size=(160, 120))
            put(src / "Annotations" / name.replace("jpg", "xml"), text)
        elif format == "labelme":
            text = labelme(shape(kind, "rectangle", [box[:2], box[2:]]), size=(160, 120))
            put(src / "notes" / name.replace("jpg", "json"), text)
    for split in ("train", "val") if format == "coco" else ():
        own = [n for n, name in enumerate(names) if name.startswith(split)]
        fields = {
            "images": [{"id": n, "file_name": f"{n}.jpg"} for n in own],
            "annotations": [note(n, n, n % 2, bbox=[0, 0, 20 + 4 * (n % 20), 60]) for n in own],
            "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
        }
        put(src / f"annotations/instances_{split}.json", json.dumps(fields))


@pytest.mark.parametrize("format", ["voc", "coco"])
def test_a_raw_set_becomes_a_clean_split_one(src, dst, tmp_path, format):
    raw_set(src, format)
    options = {"steps": ["keep:min-side=64", "letterbox:80"], "dedupe": True, "split": "80,10,10"}
    summary = run_here(src, dst, labels_to="yolo", **options)
    assert (summary.done, summary.dropped) == (20, 1)
    data, splits = as_ultralytics(dst)
    assert data["names"] == {0: "cat", 1: "dog"} and data["val"] == "val/images"
    assert [len(splits[split]) for split in ("train", "val", "test")] == [16, 2, 2]
    for name, rows in (pair for found in splits.values() for pair in found.items()):
        width = (20 + 4 * (int(name) % 20)) / 160
        assert rows == [pytest.approx([int(name) % 2, width / 2, 0.3125, width, 0.375])]
    assert run_here(src, dst, labels_to="yolo", **options).unchanged == 20
    run_here(src, dst, labels_to="coco", **options)
    truth = COCO(dst / "val/annotations.json")
    assert {each["file_name"] for each in truth.imgs.values()} == {
        f"images/{name}.jpg" for name in splits["val"]
    }
    run_here(src, dst, labels_to="voc", **options)
    assert as_voc_kit(dst / "val", "val").keys() == splits["val"].keys()


def test_a_split_labelme_file_still_finds_its_picture(src, dst):
    raw_set(src, "labelme")
    run_here(src, dst, split="80,20")
    files = list(dst.glob("*/notes/*.json"))
    assert len(files) == 21
    assert all((file.parent / json.loads(file.read_text())["imagePath"]).exists() for file in files)
