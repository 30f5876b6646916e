import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from curation.sets import pictures, put, scene, splits_in
from job.folders import noise, pixels_of, run_here, tree
from pycocotools.coco import COCO
from video.clips import make_clip

from pixmill.engine import PixmillError
from pixmill.engine.curation.dealing import Lot, deal
from pixmill.engine.curation.memory import SPLITS_FILE

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SPLITS = "train", "val", "test"


def classes(numbers=range(30)):
    for number in numbers:
        put(f"s/{'common' if number % 3 else 'rare'}/{number}.png", scene(number))


def counted(folder):
    counts = Counter((name.split("/")[0], split) for name, split in splits_in(folder).items())
    return {kind: [counts[kind, split] for split in SPLITS] for kind, _ in counts}


def coco(file, names, categories):
    """Each picture has one box, as wide as its number is large, of the first category."""
    images = [{"id": n, "file_name": name, "width": 64, "height": 48} for n, name in enumerate(names)]
    notes = [
        {"id": n, "image_id": n, "category_id": 1, "bbox": [1, 1, 1 + int(Path(name).stem), 5]}
        for n, name in enumerate(names)
    ]
    listed = [{"id": n, "name": name} for n, name in enumerate(categories, 1)]
    put(file, json.dumps({"images": images, "annotations": notes, "categories": listed}))


@pytest.mark.parametrize("seed", range(20))
def test_each_class_is_shared_to_within_one(seed):
    random = np.random.default_rng(seed)
    shares = [(0.8, 0.1, 0.1), (0.7, 0.3, 0), (0.5, 0.25, 0.25)][seed % 3]
    kinds = random.zipf(1.5, 300).clip(0, 40).tolist()
    lots = [Lot(Counter([kind]), 1, int(random.integers(2**62))) for kind in kinds]
    lots[:200] = (lot._replace(split=it) for lot, it in zip(lots, deal(lots[:200], shares), strict=False))
    for some in (lots, [lot._replace(split=None) for lot in lots]):
        splits = np.array(deal(some, shares))
        assert all(lot.split in (None, split) for lot, split in zip(some, splits, strict=True))
        assert np.abs(np.bincount(splits, minlength=3) - np.multiply(shares, 300)).max() <= 6
        for kind, total in Counter(kinds).items():
            counts = np.bincount(splits[np.equal(kinds, kind)], minlength=3)
            assert np.abs(counts - np.multiply(shares, total)).max() <= 1 and counts[0]


@pytest.mark.parametrize("seed", range(5))
def test_classes_that_occur_together_are_each_shared(seed):
    random = np.random.default_rng(seed)
    shown = random.random((1000, 12)) < 0.7 ** np.arange(1, 13)
    lots = [Lot(Counter(np.flatnonzero(row).tolist()), 1, int(random.integers(2**62))) for row in shown]
    splits = np.array(deal(lots, (0.8, 0.1, 0.1)))
    for split, share in enumerate((0.8, 0.1, 0.1)):
        assert np.abs(shown[splits == split].sum(axis=0) - share * shown.sum(axis=0)).max() <= 2
        assert abs((splits == split).sum() - share * 1000) <= 10


def test_a_folder_for_each_input_is_no_class():
    splits = deal([Lot(Counter([number]), 1, number) for number in range(100)], (0.8, 0.1, 0.1))
    assert np.bincount(splits).tolist() == [80, 10, 10]


def test_it_is_stratified_seeded_and_stays_put():
    classes()
    run_here("s", "o", split="80,10,10")
    assert counted("o") == {"rare": [8, 1, 1], "common": [16, 2, 2]}
    run_here("s", "same", split=(0.8, 0.1, 0.1))
    run_here("s", "other", split="80%, 10%, 10%", seed=1)
    assert splits_in("same") == (before := splits_in("o")) != splits_in("other")
    classes(range(30, 60))
    summary = run_here("s", "o", split="80,10,10")
    assert (summary.done, summary.unchanged, summary.stale) == (30, 30, [])
    assert before.items() < splits_in("o").items()
    assert counted("o") == {"rare": [16, 2, 2], "common": [32, 4, 4]}


def test_other_shares_leave_nothing_in_its_former_split():
    classes()
    run_here("s", "o", split="80,10,10")
    assert "split anew" in run_here("s", "o", split="50,50").warnings[0]
    run_here("s", "fresh", split="50,50")
    assert splits_in("o") == splits_in("fresh")


def test_duplicates_and_renamed_inputs_share_a_split():
    for number in range(10):
        put(f"s/{number}.png", scene(number))
        put(f"s/{number}_early.jpg", scene(number)[:, ::-1])
        put(f"s/{number}_x.rf.{'a' * 32}.png", scene(100 + number))
        put(f"s/{number}_x.rf.{'b' * 32}.png", scene(200 + number))
    run_here("s", "o", split="50,50")
    for number in range(10):
        put(f"s/{number}_late.png", scene(number, 2))
        Path(f"s/{number}_x.rf.{'a' * 32}.png").rename(f"s/{number}_xy.png")
    run_here("s", "o", split="50,50")
    kins = {(name[0], "_x" in name, split) for name, split in splits_in("o").items()}
    assert len(kins) == 20 and {split for *_, split in kins} == {"train", "val"}


def stems_by_split(folder):
    return [{path.stem for path in Path(folder, split).iterdir()} for split in ("train", "val")]


def test_a_clip_shares_a_split_with_its_reencoded_copy():
    for number in range(6):
        wide = scene(number, 3)
        frames = np.array([wide[:96, 4 * n :][:, :128] * min(n // 2, 1) for n in range(12)])  # from black
        make_clip(Path(f"s/{number}a.mp4"), frames)
        make_clip(Path(f"s/{number}b.mkv"), frames[:, ::2, ::2].copy(), options={"crf": "18"})
    assert run_here("s", "o", dedupe=True, split="50,50").dropped == 0
    for stems in stems_by_split("o"):
        assert len(stems) == 6 and len({stem[0] for stem in stems}) == 3


def test_clips_with_one_title_are_known_by_the_rest():
    for number in range(6):
        frames = np.array([scene(99, 2)] * 2 + [scene(number, 2)] * 8)
        make_clip(Path(f"s/{number}a.mp4"), frames)
        make_clip(Path(f"s/{number}b.mp4"), frames[:, ::2, ::2].copy(), options={"crf": "18"})
    run_here("s", "o", split="50,50")
    for stems in stems_by_split("o"):
        assert len(stems) == 6 and len({stem[0] for stem in stems}) == 3


def test_scans_are_not_known_by_the_noise_of_their_outer_slices():
    Path("s").mkdir()
    for number in range(6):
        for name, scale in (("a", 1), ("b", 2)):
            stack = noise(10 * number + scale, (9, 48 * scale, 64 * scale)).astype("i2") // 16
            stack[3:6] += scene(number, scale)[..., 0] * np.int16(4)
            tifffile.imwrite(f"s/{number}{name}.tif", stack)
    run_here("s", "o", split="50,50")
    for stems in stems_by_split("o"):
        assert len(stems) == 6 and len({stem[0] for stem in stems}) == 3


@pytest.mark.parametrize(
    ("dtype", "least", "fill", "is_marked"),
    [("u2", 1, 65535, True), ("u2", 1, 65535, False), ("u2", 30000, 0, False), ("f4", 1, -9999, True)],
)
def test_scenes_with_one_footprint_are_different(dtype, least, fill, is_marked):
    Path("s").mkdir()
    outside = np.hypot(*np.mgrid[-48:48, -64:64]) > 45
    for number in range(6):
        pixels = np.where(outside, fill, scene(number, 2)[..., 0].astype(int) + least).astype(dtype)
        tifffile.imwrite(f"s/{number}.tif", pixels, extratags=[(42113, "s", 0, str(fill))] * is_marked)
    assert run_here("s", "o", dedupe=True, split="50,50").dropped == 0
    assert list(map(len, stems_by_split("o"))) == [3, 3]


def test_data_with_one_first_band_is_different():
    Path("s").mkdir()
    for number in range(6):
        np.save(f"s/{number}.npy", np.dstack([scene(99)[..., 0], scene(number)]).astype("f4"))
    run_here("s", "o", split="50,50")
    assert list(map(len, stems_by_split("o"))) == [3, 3]


@pytest.mark.parametrize(("depth", "dtype"), [(1, "f4"), (7, "u2")])
def test_data_shares_a_split_with_its_copy_in_another_format(depth, dtype):
    Path("s").mkdir()
    for number in range(6):
        stack = np.array([scene(10 * number + z)[..., 0] for z in range(depth)], dtype)
        tifffile.imwrite(f"s/{number}a.tif", stack)
        tifffile.imwrite(f"s/{number}b.tif", stack, compression="zlib")
    assert run_here("s", "o", dedupe=True, split="50,50").dropped == 0
    for stems in stems_by_split("o"):
        assert len(stems) == 6 and len({stem[0] for stem in stems}) == 3


def test_a_file_that_becomes_a_duplicate_joins_its_original():
    for number in range(2):
        put(f"s/{number}.png", scene(number))
    run_here("s", "o", split="50,50")
    split = splits_in("o")["0.png"]
    put("s/1.png", scene(0, 2))
    run_here("s", "o", split="50,50")
    assert splits_in("o") == {"0.png": split, "1.png": split}


def test_inputs_that_keep_drops_take_no_room():
    for number in range(40):
        put(f"s/a/{number}.png", scene(number, 2 if number < 10 else 1))
    run_here("s", "o", "keep:min-side=60", split="80,10,10")
    assert counted("o") == {"a": [8, 1, 1]}


def test_only_training_is_augmented_and_measured():
    classes(range(10))
    run_here("s", "o", "flip:p=0.5", split="80,20", copies=3)
    assert Counter(splits_in("o").values()) == {"train": 24, "val": 2}
    for name in pictures("o/val"):
        assert np.array_equal(pixels_of(f"o/val/{name}"), pixels_of(f"s/{name.replace('_0.', '.')}"))
    run_here("s", "all", "flip:p=0.5", split="80,20", copies=3, augment="all")
    assert Counter(splits_in("all").values()) == {"train": 24, "val": 6}
    summary = run_here("s", "n", "normalize:mean=auto", split="80,20")
    training = [pixels_of(f"o/train/{name}") for name in pictures("o/train")]
    assert summary.mean == pytest.approx(np.mean(training, axis=(0, 1, 2)))


@pytest.mark.parametrize("pack", ["npy", "tar"])
def test_a_pack_for_each_split(pack):
    classes()
    shutil.copy("s/rare/0.png", "s/rare/again.png")
    run_here("s", "o", split="80,10,10", dedupe=True, pack=pack)
    indexes = [json.loads(Path(f"o/{split}/index.json").read_text()) for split in SPLITS]
    assert [index["classes"] for index in indexes] == [["common", "rare"]] * 3
    if pack == "npy":
        counts = [np.bincount(np.load(f"o/{split}/labels.npy")).tolist() for split in SPLITS]
        assert counts == [
            [16, 8],
            [2, 1],
            [2, 1],
        ]
    else:
        assert [index["samples"] for index in indexes] == [24, 3, 3]
    assert run_here("s", "o", split="80,10,10", dedupe=True, pack=pack).unchanged == 30
    run_here("s", "o", split="80,20", dedupe=True, pack=pack)
    assert not list(Path("o/test").glob("[!.]*"))


def test_yolo_is_stratified_by_its_objects():
    for number in range(40):
        put(f"s/images/{number}.png", scene(number))
        put(f"s/labels/{number}.txt", "0 0.5 0.5 0.2 0.2\n" + "1 0.2 0.2 0.1 0.1\n" * (number < 10))
    put("s/classes.txt", "no\nbird\n")
    run_here("s", "o", split="80,10,10")
    paths = {split: f"{split}/images" for split in SPLITS}
    assert yaml.safe_load(Path("o/data.yaml").read_text()) == paths | {"names": {0: "no", 1: "bird"}}
    assert Path("o/classes.txt").read_text() == "no\nbird\n"
    rows = [Counter(path.read_text().count("\n") for path in Path("o", it).glob("labels/*")) for it in SPLITS]
    assert rows == [{1: 24, 2: 8}, {1: 3, 2: 1}, {1: 3, 2: 1}]


@pytest.mark.parametrize("layout", ["{split}/{kind}/{name}", "{kind}/{split}/{name}"])
def test_a_yolo_set_with_splits_is_pooled(layout):
    for number in range(20):
        split, name = ("train", number) if number < 12 else ("valid", number - 12)
        put("s/" + layout.format(split=split, kind="images", name=f"{name}.png"), scene(number))
        put("s/" + layout.format(split=split, kind="labels", name=f"{name}.txt"), f"{number} .5 .5 .2 .2\n")
    train, val = (layout.format(split=split, kind="images", name="") for split in ("train", "valid"))
    put("s/data.yaml", f"# CC BY\ntrain: {train}\nval: {val}\ntest: gone\nnc: 20\n")
    summary = run_here("s", "o", split="50,50")
    assert (summary.done, summary.failed) == (20, 0)
    text = Path("o/data.yaml").read_text()
    assert yaml.safe_load(text) == {"train": "train/images", "val": "val/images", "nc": 20}
    assert "CC BY" in text
    for name in pictures("o"):
        label = Path("o", name.replace("images", "labels")).with_suffix(".txt").read_text()
        assert name.count("/") == 2 and np.array_equal(pixels_of(f"o/{name}"), scene(int(label.split()[0])))
    assert run_here("s", "o", split="50,50").unchanged == 20


@pytest.mark.parametrize(
    ("files", "result"),
    [
        (
            dict.fromkeys(["train", "valid"], "{}/_annotations.coco.json"),
            "_annotations.coco.json",
        ),
        (
            dict.fromkeys(["train2017", "val2017"], "annotations/in_{}.json"),
            "annotations/in_{}2017.json",
        ),
        ({"images": "annotations.json"}, "annotations.json"),
    ],
)
def test_one_coco_file_for_each_split(files, result):
    for place, (folder, file) in enumerate(files.items()):
        names = [f"{number}.png" for number in range(10 * place, 10 * place + 10)]
        for name in names:
            put(f"s/{folder}/{name}", scene(int(name[:-4])))
        coco(f"s/{file.format(folder)}", names, ["cat", "dog"][:: 1 - 2 * place])
    assert not run_here("s", "o", split="80,20").stopped
    for split, count in (("train", 8), ("val", 2)):
        read = COCO(f"o/{split}/{result.format(split)}")
        assert sorted(it["file_name"] for it in read.imgs.values()) == [
            Path(it).name for it in pictures(f"o/{split}")
        ]
        assert len(read.anns) == count * len(files)
        for each in read.anns.values():
            number = int(read.imgs[each["image_id"]]["file_name"][:-4])
            assert (each["bbox"][2], read.cats[each["category_id"]]["name"]) == (
                number + 1,
                ["cat", "dog"][number // 10],
            )


@pytest.mark.parametrize("target", ["yolo", "coco", "voc"])
def test_an_export_with_leaks_is_cleaned_split_and_converted(target):
    for split, numbers in (("train", range(10)), ("valid", range(7, 10))):
        for number in numbers:
            put(f"s/{split}/images/{number}.jpg", scene(number, 2 if split == "train" else 1))
            put(f"s/{split}/labels/{number}.txt", "0 0.5 0.5 0.25 0.25\n")
    put("s/data.yaml", "train: train/images\nval: valid/images\nnames: [cat]\n")
    summary = run_here("s", "o", "flip:x", split="80,20", dedupe=True, labels_to=target)
    assert (summary.done, summary.dropped, len(summary.warnings)) == (10, 3, 1)
    for split, count in (("train", 8), ("val", 2)):
        home = Path("o", split)
        if target == "yolo":
            found = list(Path("o", yaml.safe_load(Path("o/data.yaml").read_text())[split]).iterdir())
            assert all((home / f"labels/{each.stem}.txt").read_text() for each in found)
        elif target == "coco":
            found = [home / each["file_name"] for each in COCO(home / "annotations.json").imgs.values()]
        else:
            keys = (home / f"ImageSets/Main/{split}.txt").read_text().split()
            found = [home / f"JPEGImages/{key}.jpg" for key in keys]
            assert all("<name>cat<" in (home / f"Annotations/{key}.xml").read_text() for key in keys)
        assert len(found) == count and all(each.is_file() and each.stem.isdecimal() for each in found)


def test_vocs_lists_take_their_splits_name():
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    text = f"<annotation><object><name>train</name>{box}</object></annotation>"
    for number in range(5):
        put(f"s/JPEGImages/{number}.jpg", scene(number))
        put(f"s/Annotations/{number}.xml", text)
    for split, keys in (("train", "012"), ("val", "34"), ("trainval", "01234")):
        put(f"s/ImageSets/Main/{split}.txt", "\n".join(keys))
        put(f"s/ImageSets/Main/train_{split}.txt", "".join(f"{key} 1\n" for key in keys))
    run_here("s", "o", split="60,40")
    for split in ("train", "val"):
        lists = tree(Path("o", split, "ImageSets/Main"))
        keys = [name[0] for name in pictures(f"o/{split}/JPEGImages")]
        assert {name: sorted(text.decode().splitlines()) for name, text in lists.items()} == {
            f"{split}.txt": keys,
            f"train_{split}.txt": [f"{key} 1" for key in keys],
        }


def test_masks_captions_and_metadata_follow():
    for split, numbers in (("train", range(6)), ("test", range(6, 10))):
        for number in numbers:
            put(f"s/images/{split}/{number}.png", scene(number))
            put(f"s/images/{split}/{number}.txt", f"A picture with the number {number}")
            put(f"s/masks/{split}/{number}.png", np.eye(48, 64, dtype=np.uint8) * (1 + (number < 2)))
        rows = (f"{number}.png,{number}\n" for number in numbers)
        put(f"s/images/{split}/metadata.csv", "file_name,number\n" + "".join(rows))
    assert run_here("s", "o", split="50,50").done == 10
    for split in ("train", "val"):
        names = pictures(f"o/{split}/images")
        assert sorted(pixels_of(f"o/{split}/masks/{name}").max() for name in names) == [1, 1, 1, 1, 2]
        assert all(Path(f"o/{split}/images/{name[0]}.txt").read_text().endswith(name[0]) for name in names)
        rows = Path(f"o/{split}/images/metadata.csv").read_text().split()
        assert sorted(rows) == [*(f"{name},{name[0]}" for name in names), "file_name,number"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_shards_agree(order, tmp_path):
    for numbers in (range(12), range(12, 20)):
        classes(numbers)
        put(f"s/rare/{100 + numbers[0]}.jpg", scene(0))
        coco("s/annotations.json", pictures("s"), ["cat"])
        run_here("s", "whole", split="60,20,20", dedupe=True)
        for part in order:
            run_here("s", "parts", split="60,20,20", dedupe=True, shard=f"{part}/3")
        parts, whole = tree(tmp_path / "parts"), tree(tmp_path / "whole")
        assert all(parts[name] == data for name, data in whole.items() if name.endswith(("png", "json")))
        assert pictures("parts") == pictures("whole")


def test_chosen_inputs_join_the_splits_that_dst_has():
    classes()
    run_here("s", "o", split="80,10,10", include="rare/*")
    run_here("s", "o", split="80,10,10", include="common/*")
    assert counted("o") == {"rare": [8, 1, 1], "common": [16, 2, 2]}


def test_a_damaged_list_of_splits_is_not_dealt_over():
    classes(range(5))
    run_here("s", "o", split="80,20")
    Path("o", SPLITS_FILE).write_text('{"pixmill": 1, "tra')
    with pytest.raises(PixmillError, match="is damaged"):
        run_here("s", "o", split="80,20")


@pytest.mark.parametrize("shares", ["80", "80,10", "0,100", "110,-10", "70,10,10,10", "a,b", "nan,1", "", 5])
def test_wrong_shares_are_refused(shares):
    with pytest.raises(PixmillError, match="--split must be two or three shares"):
        run_here("s", "o", split=shares)
