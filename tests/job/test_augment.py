"""In a set with splits, only the inputs for training are augmented."""

import json

import numpy as np
import pytest
from job.folders import counts, fill, noise, pixels_of, run_here, tree
from labels.sets import coco_file, images, put

from pixmill.engine import Pipeline
from pixmill.engine.chain import Chain
from pixmill.engine.splits import held_out


@pytest.mark.parametrize(
    ("others", "held"),
    [
        ("train/cat unsorted", "val/cat test"),
        ("images/train2017", "images/Val2017 images/test2015"),
        ("cat/training dog/training", "cat/validation dog/testing"),
        ("seg_train/sea", "seg_test/sea"),
        ("imagesTr", "imagesTs"),
        ("train-000.tar", "valid-001.tar"),
        ("val test", ""),
        ("train test_tube contest other/val train/test", ""),
    ],
)
def test_folders_tell_the_splits(others, held):
    others, held = ([f"{folder}/val.png" for folder in each.split()] for each in (others, held))
    assert held_out(others + held, [], []) == set(held)


@pytest.mark.parametrize(
    ("steps", "plain"),
    [
        ("rotate:-9..9 rotate:5 flip:p=0.5 blur:3..5", "rotate:degrees=5"),
        ("random-crop:8x4", "resize:cover=8x4 crop:size=8x4"),
        ("resize:short=10..21 pad:30:pos=random", "resize:short=15 pad:size=30"),
        ("tile:8:empty=0.5 cmn:4:pos=random:mirror=random", "tile:size=8 crop-mirror-normalize:size=4"),
    ],
)
def test_random_steps_are_skipped_but_sizes_are_kept(steps, plain):
    assert " ".join(map(str, Chain(steps).unaugmented().steps)) == plain


def test_validation_gets_the_centre_once_and_a_rerun_knows(src, dst, device):
    fill(src, "val/cat/a.png", "train/cat/a.png")
    steps = ["crop:10:pos=random", "rotate:5..9"]
    summary = run_here(src, dst, steps, device, copies=2)
    assert sorted(tree(dst)) == ["train/cat/a_0.png", "train/cat/a_1.png", "val/cat/a_0.png"]
    assert np.array_equal(pixels_of(dst / "val/cat/a_0.png"), noise(0)[5:15, 10:20])
    assert [count for note, count in summary.notes.items() if "--augment all" in note] == [1]
    first = tree(dst)
    assert counts(run_here(src, dst, steps, copies=2)) == (0, 2, 0)
    assert counts(run_here(src, dst, steps, copies=2, augment="all")) == (1, 1, 0)
    assert len(set(tree(dst).values())) == 4
    assert counts(run_here(src, dst, steps, copies=2, prune=True)) == (1, 1, 0)
    assert tree(dst) == first


@pytest.mark.parametrize("pack", [None, "npy", "tar"])
def test_a_rerun_reports_the_same_draws(src, dst, tmp_path, pack):
    fill(src, "val/cat/a.png", "train/cat/a.png", "train/cat/b.jpg")
    steps, report, draws = ["tile:16", "random-crop:8", "flip:p=0.5"], tmp_path / "report.jsonl", []
    for expected in (3, 0, 0), (0, 3, 0):
        assert counts(run_here(src, dst, steps, copies=2, pack=pack, report=report)) == expected
        draws.append(
            {it["source"]: it.get("draws") for it in map(json.loads, report.read_text().splitlines())}
        )
    assert draws[0] == draws[1] and len(draws[1]["train/cat/b.jpg"]) == 8


def test_a_pack_of_the_validation_set_has_a_row_for_each_input(src, dst):
    fill(src, "val/cat/a.png", "val/dog/b.png", "train/cat/a.png", "train/dog/b.png")
    run_here(src, dst, ["random-crop:8", "flip:p=0.5"], copies=3, pack="npy")
    centres = Pipeline("resize:short=8 crop:8", "cpu")([noise(0), noise(1)])
    assert np.array_equal(np.load(dst / "val/images.npy"), centres)
    assert np.load(dst / "train/labels.npy").tolist() == [0, 0, 0, 1, 1, 1]
    assert json.loads((dst / "val/index.json").read_text())["steps"] == ["resize:cover=8", "crop:size=8"]


@pytest.mark.parametrize(
    ("files", "held"),
    [
        ({"data.yaml": "train: images/a\nval: images/b\nnames: [x]"}, ["b"]),
        ({"data.yaml": "train: images\nval: images\nnames: [x]"}, []),
        ({"data.yaml": "train: [images/b]\ntest: one.txt\nnames: [x]", "one.txt": "images/a/a.png"}, ["a"]),
        ({"train.txt": "images/a/a.png", "val.txt": "images/b/b.png"}, ["b"]),
    ],
)
def test_a_yolo_set_tells_its_splits(src, dst, files, held):
    for name in "ab":
        images(src, f"images/{name}/{name}.png")
        put(src / f"labels/{name}/{name}.txt", "0 0.5 0.5 0.2 0.2")
    for name, text in files.items():
        put(src / name, text)
    run_here(src, dst, ["flip:p=0.5"], copies=2, labels="yolo")
    assert [name for name in "ab" if not (dst / f"labels/{name}/{name}_1.txt").exists()] == held


def test_coco_files_tell_their_splits(src, dst):
    images(src, "a.png", "b.png")
    files = [
        coco_file(src / f"instances_{split}.json", [f"{name}.png"])
        for split, name in [("train", "a"), ("val", "b")]
    ]
    run_here(src, dst, ["flip:p=0.5"], copies=2, labels=files)
    listed = [
        [each["file_name"] for each in json.loads((dst / file.name).read_text())["images"]] for file in files
    ]
    assert listed == [["a_0.png", "a_1.png"], ["b_0.png"]]
