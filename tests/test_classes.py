import os
import zipfile

import pytest
from labels.layouts import find, lay_out
from labels.sets import put
from sources.archives import picture, write_parquet

from pixmill.engine import PixmillError
from pixmill.engine.classes import find_classes
from pixmill.engine.options import Options
from pixmill.engine.repacking import EarlierPacks
from pixmill.engine.sources import open_source


def classes_of(src, **options):
    source = open_source(src)
    inputs = find(src, source=source, pack="tar")
    packs, given = EarlierPacks.among(inputs.listing), Options.of({"pack": "tar", **options})
    found = find_classes(source, inputs.listing, inputs.labelling, packs, given)
    return found.names, {name: found.locate(name) for name in inputs.listing.names}


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (["a", "a-b"], {"a/x/1.png": ("", 0), "a-b/2.png": ("", 1), "3.png": ("", -1)}),
        (["car", "train"], {"car/1.png": ("", 0), "train/old/2.png": ("", 1)}),
        (["car", "test", "train"], {"car/1.png": ("", 0), "test/2.png": ("", 1), "train/3.png": ("", 2)}),
        (
            ["ant", "bee"],
            {"Train/ant/1.png": ("Train", 0), "VAL/bee/2.png": ("VAL", 1), "test/3.png": ("test", -1)},
        ),
        (["ant"], {"train/ant/1.png": ("train", 0), "val/ant/2.png": ("val", 0), "extra/3.png": ("", -1)}),
        (["images"], {"train/images/1.png": ("train", 0)}),
        ([], {"images/train/1.png": ("train", -1), "images/val/2.png": ("val", -1)}),
        ([], {"images/training/1.png": ("training", -1), "images/validation/2.png": ("validation", -1)}),
        (
            ["ant", "bee"],
            {"set/train/ant/1.png": ("train", 0), "set/val/bee/2.png": ("val", 1), "3.png": ("", -1)},
        ),
        (["ant", "bee"], {"ant/train/1.png": ("train", 0), "bee/test/2.png": ("test", 1)}),
        (
            ["car", "train"],
            {"all/train/1.png": ("", 1), "all/car/2.png": ("", 0), "3.png": ("", -1)},
        ),
        (["ant", "bee"], {"train/images/ant/1.png": ("train", 0), "val/images/bee/2.png": ("val", 1)}),
        (["ant"], {"ant/1.png": ("", 0), "ant/red/2.png": ("", 0), "ant/black/3.png": ("", 0)}),
        (["ant"], {"ant/red/1.png": ("", 0)}),
        (["test1", "test2"], {"test1/1.png": ("", 0), "test2/2.png": ("", 1)}),
    ],
)
def test_classes_and_splits_follow_the_layout(src, names, inputs):
    lay_out(src, " ".join(inputs))
    assert classes_of(src) == (names, inputs)


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_a_split_alone_has_the_numbers_of_the_whole_set(src, scheme):
    lay_out(src, "train/ant/1.png train/bee/x/2.png train/.hidden/3.png val/cat/4.png other/ape/5.png")
    put(src / "train/aaa/notes.txt", "")
    if scheme:
        pytest.importorskip("fsspec")
    assert classes_of(f"{scheme}{src}/val") == (["ant", "bee", "cat"], {"cat/4.png": ("", 2)})


def test_masks_are_no_class_of_another_split(src):
    lay_out(src, "train/images/1.png val/images/1.png", "train/gt/1.png val/gt/1.png")
    assert classes_of(src / "val")[0] == classes_of(src)[0] == ["images"]


def test_a_folder_that_wraps_the_classes_is_none(src, tmp_path):
    lay_out(src, "train/images/ant/1.png val/images/bee/1.png", "train/masks/ant/1.png val/masks/bee/1.png")
    assert classes_of(src / "val") == (["ant", "bee"], {"images/bee/1.png": ("", 1)})
    assert classes_of(src / "val/images/..")[0] == classes_of(src)[0] == ["ant", "bee"]
    assert classes_of(src, classes=put(tmp_path / "list", "images"))[1]["val/images/bee/1.png"] == ("val", 0)


def test_the_only_class_of_a_split_wraps_nothing(src):
    lay_out(src, "train/ant/1.png val/bee/x/1.png val/bee/y/2.png")
    assert classes_of(src / "val") == (["ant", "bee"], {"bee/x/1.png": ("", 1), "bee/y/2.png": ("", 1)})


def test_a_folder_out_of_reach_is_still_a_class(src):
    lay_out(src, "train/bee/1.png val/bee/2.png")
    os.symlink("/unmounted", src / "train/ant")
    assert {tuple(classes_of(src / each)[0]) for each in ("", "train", "val")} == {("ant", "bee")}
    os.symlink("/unmounted", src / "test")
    with pytest.raises(PixmillError, match=r"test: .* --classes"):
        classes_of(src / "val")


def test_a_cls_file_gives_the_class(src):
    lay_out(src, "shard/1.png shard/2.png shard/3.png")
    put(src / "shard/1.cls", "\ufeff7\r\n")
    put(src / "shard/2.cls", "0")
    assert classes_of(src) == ([], {"shard/1.png": ("", 7), "shard/2.png": ("", 0), "shard/3.png": ("", -1)})


@pytest.mark.parametrize(
    ("name", "text"),
    [("index.json", '{"classes": ["z", "bee", "ant"]}'), ("list", "\ufeffz\r\n\r\nbee \r\nant")],
)
def test_a_file_fixes_the_numbers(src, tmp_path, name, text):
    lay_out(src, "ant/1.png bee/2.png")
    numbers = {"ant/1.png": ("", 2), "bee/2.png": ("", 1)}
    assert classes_of(src, classes=put(tmp_path / name, text)) == (["z", "bee", "ant"], numbers)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("list", "bee", "lacks 1 .*: ant"),
        ("list", "ant\nant", "ant twice"),
        ("a.json", "{}", "no list of `classes`"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(src, tmp_path, name, text, cause):
    lay_out(src, "ant/1.png")
    with pytest.raises(PixmillError, match=cause):
        classes_of(src, classes=put(tmp_path / name, text))


def test_folders_name_the_numbers_of_cls_files(src, tmp_path):
    lay_out(src, "ant/1.png bee/2.png")
    put(src / "ant/1.cls", "2")
    put(src / "bee/2.cls", "0")
    assert classes_of(src) == (["bee", "1", "ant"], {"ant/1.png": ("", 2), "bee/2.png": ("", 0)})
    fixed = classes_of(src, classes=put(tmp_path / "list", "ant\nbee"))
    assert fixed == (["ant", "bee"], {"ant/1.png": ("", 0), "bee/2.png": ("", 1)})


def test_archives_are_no_classes_and_may_hold_the_splits(src):
    src.mkdir()
    for name in ("a.zip", "b.zip"):
        with zipfile.ZipFile(src / name, "w") as archive:
            for member in ("train/ant/1.png", "val/bee/1.png"):
                archive.writestr(member, name)
    names, inputs = classes_of(src)
    assert (names, inputs["b.zip/val/bee/1.png"]) == (["ant", "bee"], ("val", 1))
    assert classes_of(src / "a.zip/val") == (["ant", "bee"], {"bee/1.png": ("", 1)})


def test_parquet_names_its_classes(src):
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["dog", "cat"]}}
    for split, labels in {"train": [1, 0], "test": [1]}.items():
        rows = [{"image": {"bytes": picture(n), "path": f"{n}.png"}, "label": n} for n in labels]
        write_parquet(src / f"{split}-00000-of-00001.parquet", rows, features)
    names, inputs = classes_of(src)
    assert (names, inputs["test/cat/1.png"]) == (["dog", "cat"], ("test", 1))
