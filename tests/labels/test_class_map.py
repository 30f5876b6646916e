"""--class-map renames, merges and drops, in every place that holds a class."""

import json

import numpy as np
import pytest
import yaml
from job.folders import counts, fill, noise, pixels_of, run_here, save, tree
from labels.documents import labelme, shape, shapes_of, voc, voc_boxes, voc_object
from labels.layouts import REGIONS, lay_out
from labels.sets import coco_file, images, put, rows_of
from labels.trainers import as_ultralytics
from pycocotools.coco import COCO

from pixmill.engine import PixmillError
from pixmill.engine.labels.class_map import ClassMap

NAMES = ["bird", "cat", "dog", "rock"]
PETS = "cat: pet\ndog: pet\nbird: null\n"


@pytest.fixture
def mapped(src, dst, tmp_path):
    def run(text, steps=(), **options):
        return run_here(src, dst, steps, class_map=put(tmp_path / "map.txt", text), **options)

    return run


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.txt", "\ufeff# pets\r\n\r\nbig cat: no\r\n7 : 8\r\nbird:\r\n"),
        ("a.txt", "big cat -> no\n7->8\nbird -> null"),
        ("a.txt", "big cat\tno\n7\t8\nbird\t\n"),
        ("a.csv", 'old,new\n"big cat", no\n7,8\nbird,\n,\n'),
        ("a.csv", "sep=,\nMy classes,,\nNew,Note,Old\nno,x,big cat\n8,,7\nNULL,y,bird\n"),
        ("a.csv", "big cat;no;\n7;8;\nbird;;\n"),
        ("a.yaml", "big cat: no\n7: 8\nbird: ~\n"),
        ("a.json", '{"big cat": "no", "7": 8, "bird": null}'),
    ],
)
def test_a_map_as_people_write_it(tmp_path, name, text):
    assert ClassMap.read(str(put(tmp_path / name, text))).changes == {"big cat": "no", "7": "8", "bird": None}


@pytest.mark.parametrize(
    "name, text, error",
    [
        ("a.txt", "cat pet\ndog\n", "line 2: must hold a class and what it becomes"),
        ("a.txt", "traffic light\ncat: pet\n", "line 1: must hold"),
        ("a.txt", "cat: pet\ncat: dog\n", "line 2: maps the class cat a second time"),
        ("a.yaml", "dog: 'none'\ncat: None", "line 2: `None` could drop the class or name it"),
        ("a.yaml", "pet: [cat, dog]", "line 1: must give one class"),
        ("a.json", '["cat"]', "must give each class"),
        ("a.txt", "\n", "maps no class"),
    ],
)
def test_a_malformed_map_is_refused(tmp_path, name, text, error):
    with pytest.raises(PixmillError, match=error):
        ClassMap.read(str(put(tmp_path / name, text)))


def test_a_map_typed_in_place_of_its_file_is_shown_the_way():
    with pytest.raises(PixmillError, match="no such file or folder; give --class-map a file"):
        ClassMap.read("Helmet=helmet")


@pytest.mark.parametrize(
    "text, names, kinds",
    [
        (PETS, ["pet", "rock"], [0, 0, 1]),
        ("bird: rock\n", ["cat", "dog", "rock"], [2, 0, 1, 2]),
        ("cat: dog\ndog: cat\n", ["bird", "dog", "cat", "rock"], [0, 1, 2, 3]),
        ("0: 1\n1: 0\n3: 2\n", ["cat", "bird", "dog"], [1, 0, 2, 2]),
        ("1: null\n", ["bird", "unused_1", "dog", "rock"], [0, 2, 3]),
    ],
)
def test_yolo_rows_and_their_lists_of_classes(src, dst, mapped, text, names, kinds):
    images(src, "images/a.png")
    put(src / "labels/a.txt", "".join(f"{n} 0.5 0.5 0.2 0.2\n" for n in range(4)))
    put(src / "data.yaml", f"train: images\nval: images\nnc: 4\nnames: {NAMES}\n")
    put(src / "classes.txt", "\n".join(NAMES)), put(src / "obj.data", "classes = 4\nnames = classes.txt\n")
    run_here(src, dst)
    assert counts(mapped(text)) == (1, 0, 0) and counts(mapped(text)) == (0, 1, 0)
    data = yaml.safe_load((dst / "data.yaml").read_text())
    assert (data["names"], data["nc"]) == ((dst / "classes.txt").read_text().split(), len(names))
    assert data["names"] == names and f"classes = {len(names)}" in (dst / "obj.data").read_text()
    assert [row[0] for row in rows_of((dst / "labels/a.txt").read_text())] == kinds


def test_coco_categories_keep_their_ids(src, dst, mapped):
    images(src, "a.png")
    notes = [{"id": n, "image_id": 1, "category_id": 10 * n, "bbox": [20 * n, 0, 9, 9]} for n in range(4)]
    categories = [{"id": 10 * n, "name": name, "supercategory": "x"} for n, name in enumerate(NAMES)]
    coco_file(src / "set.json", ["a.png"], notes, categories=categories)
    summary = mapped(PETS + "unicorn: pet\n")
    assert summary.labels == {"kept": 3, "dropped": 1} and "SRC has no class unicorn" in summary.warnings[0]
    result = COCO(dst / "set.json")
    assert {key: each["name"] for key, each in result.cats.items()} == {10: "pet", 30: "rock"}
    assert {key: each["category_id"] for key, each in result.anns.items()} == {1: 10, 2: 10, 3: 30}
    mapped(PETS, "tile:20x50:empty=0", labels_to="voc")
    assert sorted(path.stem for path in dst.glob("Annotations/*.xml")) == ["a_20_0", "a_40_0", "a_60_0"]
    mapped(PETS.replace("pet", "beast"), "tile:20x50:empty=0", labels_to="voc")
    assert voc_boxes(dst / "Annotations/a_20_0.xml") == [("beast", [1, 1, 9, 9])]


def test_named_objects_and_their_conversion(src, dst, mapped):
    images(src, "cat/a.png", "b.png", "c.png")
    put(src / "cat/a.xml", voc(*(voc_object(name, (1, 1, 9, 9)) for name in NAMES)))
    put(src / "b.json", labelme(*(shape(name, "rectangle", [[0, 0], [9, 9]]) for name in NAMES)))
    put(src / "c.txt", "".join(f"0 0 9 0 9 9 0 9 {name} 0\n" for name in NAMES))
    put(src / "labels.txt", "\n".join(NAMES[::-1]))
    mapped(PETS)
    rows = [line.split()[8:] for line in (dst / "c.txt").read_text().splitlines()]
    for objects in voc_boxes(dst / "cat/a.xml"), shapes_of(dst / "b.json"), rows:
        assert [each[0] for each in objects] == ["pet", "pet", "rock"]
    assert (dst / "labels.txt").read_text() == "rock\npet\n"
    mapped(PETS, labels_to="yolo")
    data, splits = as_ultralytics(dst)
    assert data["names"] == {0: "rock", 1: "pet"}
    assert [[row[0] for row in rows] for rows in splits["train"].values()] == [[1, 1, 0]] * 3
    with pytest.raises(PixmillError, match="SRC has none of its classes, such as Cat"):
        mapped("Cat: pet\n")


def test_cityscapes_ids_become_training_ids(src, dst, mapped):
    lay_out(src, "leftImg8bit/train/ulm/ulm_1_leftImg8bit.png")
    start = "gtFine/train/ulm/ulm_1_gtFine_"
    (
        save(src / f"{start}labelIds.png", REGIONS),
        save(src / f"{start}instanceIds.png", REGIONS.astype(np.uint16)),
    )
    save(src / f"{start}color.png", noise(1, (256, 3))[REGIONS])
    summary = mapped(
        "0: 9\n9: 0\n18: 0\n27: null\n", "flip:x", masks="gtFine/*_gtFine_labelIds.png", mask_fill=255
    )
    table = np.arange(256)
    table[[0, 9, 18, 27]] = 9, 0, 0, 255
    assert np.array_equal(pixels_of(dst / f"{start}labelIds.png"), table[REGIONS][:, ::-1])
    assert np.array_equal(pixels_of(dst / f"{start}instanceIds.png"), REGIONS[:, ::-1])
    assert f"{start}color.png" not in tree(dst) and "colours cannot be mapped" in summary.warnings[0]
    assert "has no 300 for --class-map" in mapped("0: 300").failures[0].error


def test_class_folders_are_renamed_merged_and_dropped(src, dst, mapped):
    fill(src, *(f"{split}/{name}/1.png" for split in ("train", "val") for name in NAMES))
    put(src / "val/cat/1.txt", "a caption")
    run_here(src, dst)
    assert mapped(PETS).dropped == 2
    kept = [f"{split}/{name}.png" for split in ("train", "val") for name in ("pet/1", "pet/1~2", "rock/1")]
    assert {name for name in tree(dst) if not name.endswith(".aside")} == {*kept, "val/pet/1.txt"}
    assert not mapped("cat: dog\ndog: cat\n").failures
    assert np.array_equal(pixels_of(dst / "val/dog/1.png"), pixels_of(src / "val/cat/1.png"))
    assert not list(dst.glob("*/pet/[!.]*"))
    with pytest.raises(PixmillError, match="cannot be the name of a class's folder"):
        mapped("cat: ../cat")


def test_a_pack_numbers_the_new_classes_and_so_does_its_repacking(src, dst, tmp_path, mapped):
    fill(src, *(f"{name}/1.png" for name in NAMES))
    mapped("cat: tame\ndog: tame\nbird: null\n", pack="npy")
    assert json.loads((dst / "index.json").read_text())["classes"] == ["rock", "tame"]
    assert np.load(dst / "labels.npy").tolist() == [1, 1, 0]
    run_here(src, tmp_path / "shards", pack="tar")
    run_here(tmp_path / "shards", tmp_path / "tree", class_map=tmp_path / "map.txt")
    assert sorted(path.read_text() for path in (tmp_path / "tree").glob("*.cls")) == ["0", "1", "1"]
