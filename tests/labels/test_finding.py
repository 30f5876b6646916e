import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from job.folders import counts, noise, pixels_of, run_here, save, tree
from labels.layouts import REGIONS, find, followers, lay_out
from labels.sets import HEIGHT, WIDTH, coco_file, put
from PIL import Image

from pixmill.engine import PixmillError, run
from pixmill.engine.errors import Outage
from pixmill.engine.labels.base import Outputs
from pixmill.engine.sources.folder import FolderSource

pytestmark = pytest.mark.workers("threads")

BOX = "0 0.2 0.5 0.2 0.4\n"
NOTE = {"id": 1, "image_id": 1, "bbox": [0, 0, 10, 10]}
BOTH_OPTIONS = "(?s)(?=.*--labels none)(?=.*--masks)"


@pytest.mark.parametrize(
    "pairs",
    [
        "val/#.png=valannot/#.png train/#.png=trainannot/#.png",
        "val/#.png=val_x/#.png train/#.png=train_x/#.png",
        "img/#.jpg=gt/#.png",
        "photos/#.png=whatever/#.bmp",
        "JPEGImages/#.jpg=SegmentationClass/#.png,SegmentationObject/#.png",
        "#.jpg=#_mask.png",
        "#.png=#_x.png",
        "#.jpg=#.png",
        "#.jpg=#.seg.png",
        "#.jpg=masks/#.npy",
        "images/#.jpg=#.png",
        "train/images/#.jpg=train/masks/#.png test/images/#.jpg=test/masks/#.png",
        "rgb/bear/#.jpg=out/bear/#.png rgb/camel/#.jpg=out/camel/#.png",
        "bear/rgb/#.jpg=bear/sem/#.png camel/rgb/#.jpg=camel/sem/#.png",
        "images/#_training.tif=1st_manual/#_manual1.gif",
        "images/img_#.png=masks/mask_#.png",
        "#.png=#_mask.png,#_mask_1.png",
        "img_#.png=mask_#.png",
        "town_rgb_#.png=town_ids_#.png",
        "#_sat_0.jpg=#_mask_0.png #_sat_1.jpg=#_mask_1.png",
        "a/u_#_left_0_64.png=b/u_#_fine_color_0_64.png,b/u_#_fine_ids_0_64.png",
        "case#/image.png=case#/mask.png",
        "left/ulm/u_#_leftImg8bit.png=gtFine/ulm/u_#_gtFine_color.png,gtFine/ulm/u_#_gtFine_labelIds.png",
    ],
)
def test_masks_are_found_wherever_they_lie(src, pairs):
    wanted = {}
    for number in "123":
        for pair in pairs.replace("#", number).split():
            image, masks = pair.split("=")
            lay_out(src, image, masks.replace(",", " "))
            wanted[image] = masks.replace(".gif", ".png").replace(".bmp", ".png").split(",")
    inputs = find(src)
    assert (followers(inputs), inputs.warnings, inputs.listing.ignored) == (wanted, [], 0)


def test_a_copy_keeps_the_endings_that_pair_it_with_its_mask(src):
    lay_out(src, "a/u_1_left.png", "b/u_1_ids.png")
    assert followers(find(src), lambda name: "a/u_1_left_0.jpg") == {"a/u_1_left.png": ["b/u_1_ids_0.png"]}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x/1.png", np.stack([REGIONS, 255 - REGIONS, REGIONS], axis=-1)),
        ("x/1.png", np.kron(noise(1, (10, 20)).astype(np.uint16) * 100, np.ones((5, 5), np.uint16))),
        ("gt/1.png", noise(1, (HEIGHT, WIDTH)) // 8),
        ("masks/1.jpg", (REGIONS > 30) * np.uint8(255)),
        ("masks/1.png", np.zeros((HEIGHT, WIDTH), np.uint8)),
    ],
)
def test_masks_of_colours_instances_or_jpeg_are_masks(src, name, values):
    lay_out(src, "img/1.jpg")
    save(src / name, values, quality=95)
    assert find(src).listing.names == ["img/1.jpg"]


def test_masks_that_are_mostly_blank_are_masks(src):
    lay_out(src, " ".join(f"scans/{number:02}.png" for number in range(20)), "lesions/13.png")
    for number in set(range(20)) - {13}:
        save(src / f"lesions/{number:02}.png", np.zeros_like(REGIONS))
    assert len(find(src).listing.names) == 20


def smooth(seed, mode):
    return Image.fromarray(noise(seed, (3, 4, 3))).resize((WIDTH, HEIGHT), Image.BICUBIC).convert(mode)


@pytest.mark.parametrize(
    "names",
    [
        "faces/1.png masks/1.png",
        "faces/1.jpg with_mask/1.jpg",
        "noisy/1.png gt/1.png",
        "day/1.png night/1.png",
        "face.png face_mask.png",
    ],
)
@pytest.mark.parametrize("mode", ["RGB", "L", "P"])
def test_photographs_are_pictures_whatever_they_are_called(src, names, mode):
    for seed, name in enumerate(names.split()):
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        smooth(seed, "RGB" if name.endswith(".jpg") else mode).save(src / name)
    assert followers(find(src)) == {name: [] for name in names.split()}


def test_classes_of_drawings_and_a_class_of_blanks_are_pictures(src):
    lay_out(src / "drawn", "", "circles/1.png squares/1.png masks/2.png")
    lay_out(src / "taken", "cats/1.png")
    save(src / "taken/blank/1.png", np.zeros((HEIGHT, WIDTH), np.uint8))
    assert [len(find(src / name).listing.names) for name in ("drawn", "taken")] == [3, 2]


def test_one_drawing_called_mask_among_many_pictures_is_a_picture(src):
    lay_out(src, " ".join(f"{number}.jpg" for number in range(30)), "party_mask.png")
    assert len(find(src).listing.names) == 31


def test_no_file_of_a_plain_folder_is_opened(src, monkeypatch):
    lay_out(src, "cat/1.jpg dog/1.jpg cat/2.png dog/3.png")
    monkeypatch.setattr(FolderSource, "read", lambda _, name: pytest.fail(name))
    assert find(src).labelling.sets == []


@pytest.mark.parametrize(
    ("pictures", "masks", "cause"),
    [
        ("left/1.png right/1.png", "masks/1.png", "could belong to left/1.png or right/1.png"),
        ("images/cat.png", "masks/0001.png", "no image of its name"),
        ("", "icons/1.png masks/1.png", "may be the mask of icons/1.png"),
    ],
)
def test_unclear_masks_stop_the_run_until_the_user_says(src, pictures, masks, cause):
    lay_out(src, pictures, masks)
    with pytest.raises(PixmillError, match=f"{BOTH_OPTIONS}.*{cause}"):
        find(src)
    for option in ("labels", "masks"):
        assert find(src, **{option: "none"}).listing.names == sorted(f"{pictures} {masks}".split())


def test_labels_and_masks_follow_unasked_and_asking_redoes_nothing(src, dst):
    lay_out(src, "images/a.png", "masks/a.png")
    put(src / "labels/a.txt", BOX)
    steps = ["flip:x", "resize:45x31"]
    assert run(src, dst, steps, "cpu", workers=1).warnings == []
    assert tree(dst)["labels/a.txt"] == b"0 0.8 0.5 0.2 0.4\n"
    assert set(np.unique(pixels_of(dst / "masks/a.png"))) <= set(np.unique(REGIONS))
    for options in ({"labels": "yolo"}, {"masks": "masks"}, {"labels": "yolo", "masks": "masks"}):
        assert counts(run(src, dst, steps, "cpu", workers=1, **options)) == (0, 1, 0)


def test_an_image_without_a_found_mask_and_a_clip_are_done_without(src):
    lay_out(src, "images/a.png images/b.png", "masks/a.png masks/gone.png")
    for name in ("labels/a.txt", "labels/c.txt", "images/c.mp4"):
        put(src / name, BOX)
    inputs = find(src)
    assert followers(inputs) == {
        "images/a.png": ["labels/a.txt", "masks/a.png"],
        "images/b.png": ["labels/b.txt"],
        "images/c.mp4": [],
    }
    assert [each.rpartition(" ")[2] for each in inputs.warnings] == ["masks/gone.png", "images/b.png"]
    assert inputs.listing.ignored_suffixes == {".png": 1, ".txt": 1}


def test_darknet_is_found(src):
    lay_out(src, "obj/a.jpg obj/b.jpg")
    put(src / "obj/a.txt", "\ufeff\r\n" + BOX)
    put(src / "obj.names", "cat\n")
    found = find(src).labelling
    assert [each.is_positional for name in "ab" for each in found.tickets(f"obj/{name}.jpg")] == [True, True]


def test_each_split_has_its_coco_file(src, dst):
    lay_out(src, "train/a.jpg valid/a.jpg")
    for x, split in enumerate(["train", "valid"]):
        coco_file(src / split / "_annotations.coco.json", ["a.jpg"], [NOTE | {"bbox": [x, 0, 10, 10]}])
    coco_file(src / "absent.json", ["z.jpg"])
    summary = run(src, dst, ["flip:x"], "cpu", workers=1)
    assert summary.warnings == ["no image was found for 1 of the COCO files: absent.json"]
    for x, split in enumerate(["train", "valid"]):
        (note,) = json.loads((dst / split / "_annotations.coco.json").read_text())["annotations"]
        assert note["bbox"] == [90 - x, 0, 10, 10]


@pytest.mark.parametrize("labels", [(), ["one.json", "two.json"]])
def test_two_coco_files_for_one_image_keep_their_own_pieces_and_members(src, tmp_path, labels):
    lay_out(src, "a.jpg")
    for name in ("one.json", "two.json"):
        coco_file(src / name, ["a.jpg"], [NOTE])
    found = find(src, labels=labels).labelling
    assert [each.member for each in found.tickets("a.jpg")] == ["coco.json", "2.coco.json"]
    pieces = [json.dumps({"image": {"id": number}, "annotations": []}).encode() for number in range(4)]
    found.write("two.json", tmp_path / "out", Outputs({"a.jpg": ["a_0.jpg", "a_1.jpg"]}, lambda _: pieces))
    assert [each["id"] for each in json.loads((tmp_path / "out").read_text())["images"]] == [1, 3]


UNREAD = {
    "Annotations/a.xml": "<doc><item><bndbox><xmin>1</xmin></bndbox></item></doc>",
    "annotations.xml": '<annotations><image name="a.jpg"><box xtl="1"/></image></annotations>',
    "images/a.json": '{"objects": [{"points": {"exterior": [[1, 2]]}}]}',
    "boxes/a.txt": "10,10,50,10,50,40,10,40,TOTAL\n",
    "fine/a_polygons.json": '{"objects": [{"polygon": [[1, 2]]}]}',
    "images/a.txt": "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12\n",
    "_annotations.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,3,4\n",
    "metadata.jsonl": '{"file_name": "images/a.jpg", "objects": {"bbox": [[1, 2, 3, 4]]}}\n',
}


@pytest.mark.parametrize("name", UNREAD)
def test_labels_that_cannot_be_moved_stop_steps_that_move_pixels(src, name):
    lay_out(src, "images/a.jpg")
    put(src / name, UNREAD[name])
    with pytest.raises(PixmillError, match=f"{BOTH_OPTIONS}{name} holds labels"):
        find(src, "resize:20")
    assert find(src, "resize:20", labels="none").listing.ignored == 1
    still = find(src, "blur:3")
    assert bool(still.labelling.sets) != any(name in each for each in still.warnings)
    lay_out(src, "", "masks/a.png")
    masked = find(src, "resize:20")
    assert followers(masked) == {"images/a.jpg": ["masks/a.png"]} and name in masked.warnings[0]


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": BOX, "b.txt": "A dog."},
        {"boxes/a.txt": BOX},
        {"a.txt": "0 1 0 0 1", "b.txt": "1 0 0 1 1"},
        {"instances.json": '{"images": [{"id": 1, "file_na'},
        {"set.json": '{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": []}'.encode("utf-16")},
        {"set.json": '{"images": [{"id": 1, "file_name": "z.jpg"}], "annotations": []}'},
    ],
)
def test_unclear_labels_stop_the_run(src, files):
    lay_out(src, "a.jpg b.jpg")
    for name, text in files.items():
        put(src / name, text)
    with pytest.raises(PixmillError, match=BOTH_OPTIONS):
        find(src)


def test_labels_of_a_kind_that_was_not_asked_for_are_no_captions(src):
    lay_out(src, "a.jpg")
    put(src / "a.txt", BOX)
    file = coco_file(src / "set.json", ["a.jpg"])
    members = [
        [each.member for each in find(src, labels=labels).labelling.tickets("a.jpg")]
        for labels in (file, "yolo", [file, "yolo"], ["yolo", "auto"], "none")
    ]
    assert members == [["coco.json"], ["txt"], ["coco.json", "txt"], ["coco.json", "txt"], []]


def test_one_array_leaves_out_labels_and_masks_and_says_so(src, dst):
    lay_out(src, "images/a.png", "masks/a.png")
    put(src / "labels/a.txt", BOX)
    save(src / "images/a.npy", noise(0, (HEIGHT, WIDTH, 3)))  # a trainer's cache
    summary = run(src, dst, device="cpu", pack="npy", workers=1)
    assert (len(np.load(dst / "images.npy")), summary.ignored) == (1, 3)
    assert [each.split(";")[0].split()[-1] for each in summary.warnings] == ["masks/a.png", "labels/a.txt"]


@pytest.mark.parametrize(
    ("link", "options"),
    [("labels", {}), ("masks", {"labels": "yolo"}), ("Annotations/val", {}), ("x/b", {"masks": "x"})],
)
def test_a_folder_out_of_reach_that_may_hold_labels_is_an_outage(src, link, options):
    lay_out(src, "images/a.png", "x/a.png")
    if options:
        put(src / "labels/a.txt", BOX)
    (src / link).parent.mkdir(exist_ok=True)
    os.symlink("/unmounted", src / link)
    with pytest.raises(Outage, match=f"^{link}/: "):
        find(src, **options)


@pytest.mark.parametrize("options", [{}, {"labels": "none"}, {"pack": "npy"}, {"labels": "set.json"}])
def test_each_file_is_an_input_or_follows_one_or_is_counted_once(src, options):
    lay_out(src, "images/a.png", "masks/a.png masks/gone.png")
    coco_file(src / "set.json", ["a.png"])
    for name in ["labels/a.txt", "labels/gone.txt"]:
        put(src / name, BOX)
    for name in [
        "images/a.caption",
        "gone.caption",
        "notes.txt",
        "x.json",
        "x.xml",
        "x.csv",
        "metadata.csv",
        "x.xcf",
    ]:
        put(src / name, "words")
    inputs = find(src, **options)
    found, names = inputs.labelling, inputs.listing.names
    used = {
        *names,
        *found.files,
        *(each.file[0] for name in names for each in found.tickets(name) if each.file),
    }
    left = sorted(Path(name).suffix for name in tree(src) if name not in used)
    assert (sorted(inputs.listing.ignored_suffixes.elements()), inputs.listing.ignored) == (left, len(left))


@pytest.mark.parametrize("options", [{}, {"masks": "gt", "labels": ["set.json", "data.yaml"]}])
def test_an_archive_gives_what_its_folder_gives(src, tmp_path, options):
    lay_out(src, "images/a.png", "gt/a.png")
    coco_file(src / "set.json", ["a.png"], [NOTE])
    for name, text in {"labels/a.txt": BOX, "images/a.caption": "A cat.", "data.yaml": "names: [a]"}.items():
        put(src / name, text)
    for name, place in {"plain": src, "packed": shutil.make_archive(tmp_path / "set", "zip", src)}.items():
        assert run(place, tmp_path / name, ["flip:x"], "cpu", workers=1, **options).done == 1
    assert tree(tmp_path / "packed") == tree(tmp_path / "plain")
    assert tree(tmp_path / "plain").keys() == tree(src).keys()


def test_a_dangling_mask_fails_its_image_and_a_folder_of_them_is_an_outage(src, dst):
    lay_out(src, "images/a.jpg images/b.jpg", "masks/a.png")
    os.symlink("/unmounted", src / "masks/b.png")
    assert [each.source for each in run(src, dst, device="cpu", workers=1).failures] == ["images/b.jpg"]
    (src / "masks/a.png").unlink()
    with pytest.raises(Outage, match=r"^masks/b\.png: "):
        find(src)


def test_each_kind_of_coco_file_has_one_name_in_all_splits_and_keeps_its_categories(src, dst):
    for split in ("train2017", "val2017"):
        lay_out(src, f"{split}/{split}.jpg")
        for kind in ("instances", "keypoints"):
            kinds = [{"id": 1, "name": kind}]
            coco_file(src / f"{kind}_{split}.json", [f"{split}.jpg"], [NOTE], categories=kinds)
    run_here(src, dst, pack="tar")
    for split in ("train2017", "val2017"):
        index = json.loads((dst / split / "index.json").read_text())
        assert [index[key][0]["name"] for key in ("categories", "2.categories")] == ["instances", "keypoints"]
        with tarfile.open(dst / split / "shard-000000.tar") as shard:
            assert {"000000000.coco.json", "000000000.2.coco.json"} < set(shard.getnames())


def test_a_panoptic_file_is_left_behind_and_its_masks_follow(src):
    lay_out(src, "val/a.jpg", "panoptic_val/a.png")
    coco_file(src / "panoptic_val.json", ["a.jpg"], [{"image_id": 1, "segments_info": [NOTE]}])
    inputs = find(src)
    assert followers(inputs) == {"val/a.jpg": ["panoptic_val/a.png"]}
    assert inputs.warnings == ["left behind: 1 of a kind of label that is not read: panoptic_val.json"]


@pytest.mark.parametrize(
    "caption",
    [
        "2005 2006 2007 2008 Civic",
        "iPhone 5 6 7 8 Plus case",
        "Fits " + "1999 " * 9,
        "6, 8, 10, 12 inch pans",
    ],
)
def test_a_caption_may_hold_a_run_of_numbers(src, dst, caption):
    lay_out(src, "a.jpg")
    put(src / "a.txt", caption)
    run_here(src, dst, "resize:20")
    assert (dst / "a.txt").read_text() == caption


def test_a_mask_that_no_rule_names_is_no_picture(src):
    lay_out(src, "a.jpg b.jpg c.jpg photo.png", "a.png b.png gone.png a/part_0.png")
    inputs = find(src)
    assert inputs.listing.names == ["a.jpg", "b.jpg", "c.jpg", "photo.png"]
    assert inputs.warnings[0] == "no image was found for 2 of the masks, such as a/part_0.png"


def test_an_image_without_a_mask_is_not_dropped_as_background(src, dst):
    lay_out(src, "images/a.jpg images/b.jpg", "masks/a.png")
    summary = run_here(src, dst, "tile:50:empty=0")
    assert (summary.done, [each.source for each in summary.failures]) == (1, ["images/b.jpg"])


@pytest.mark.parametrize(("images", "labels"), [("images/#", "labels/#"), ("#/images/x", "#/labels")])
def test_an_empty_labels_folder_is_no_background(src, dst, images, labels):
    train, val = (f"{images.replace('#', split)}/a.jpg" for split in ("train", "val"))
    lay_out(src, f"{train} {val}")
    put(src / train.replace("images", "labels").replace("jpg", "txt"), BOX)
    (mount := src / labels.replace("#", "val")).mkdir()
    assert [each.source for each in run_here(src, dst).failures] == [val]
    mount.rmdir()
    summary = run_here(src, dst)
    assert counts(summary) == (1, 1, 0) and summary.warnings[0].startswith("no image has a label file in")


@pytest.mark.parametrize(
    ("name", "text", "pack"),
    [
        ("labels/#.txt", BOX, None),
        ("images/#.txt", "A cat.", None),
        ("images/#.json", "{  }", "tar"),
        ("images/#.cls", "1", "npy"),
        ("masks/#.png", None, None),
    ],
)
def test_a_damaged_member_fails_only_its_own_image(src, tmp_path, name, text, pack):
    lay_out(src, "images/a.jpg images/b.jpg images/c.jpg")
    names = [name.replace("#", each) for each in "abc"]
    for each in names:
        put(src / each, text) if text else save(src / each, REGIONS)
    path = Path(shutil.make_archive(tmp_path / "set", "zip", src))
    with zipfile.ZipFile(path) as archive:
        start = archive.getinfo(names[1]).header_offset + 30 + len(names[1])
    data = bytearray(path.read_bytes())
    data[start + 1] ^= 0xFF
    path.write_bytes(data)
    summary = run_here(path, tmp_path / "out", "resize:20", pack=pack)
    ((source, error),) = summary.failures
    assert (summary.done, source) == (2, "images/b.jpg") and error.startswith(f"{names[1]}: ")


@pytest.mark.parametrize("format", ["png", "jpg"])
@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_an_animation_fails_only_if_it_has_labels(src, dst, kind, format):
    first, *others = (Image.fromarray(noise(seed, (HEIGHT, WIDTH, 3))) for seed in range(3))
    save(src / "a.png", noise(0, (HEIGHT, WIDTH, 3)))
    for name in ("labelled.gif", "plain.gif"):
        first.save(src / name, save_all=True, append_images=others)
    if kind == "yolo":
        put(src / "a.txt", BOX), put(src / "labelled.txt", BOX)
    else:
        coco_file(src / "set.json", ["labelled.gif", "a.png"], [NOTE])
    summary = run_here(src, dst, "flip", format=format)
    assert summary.done == 2
    assert summary.failures == [
        ("labelled.gif", "has 3 frames, and its labels do not say which they belong to")
    ]
