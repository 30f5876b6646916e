import json
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from job.folders import counts, noise, run_here, save, tree
from labels.sets import coco_file, images, motion_of, move, put
from PIL import Image, ImageOps
from pycocotools import mask as coco
from pycocotools.coco import COCO

from pixmill.engine import PixmillError, run
from pixmill.engine.chain import Chain
from pixmill.engine.labels.base import Outputs
from pixmill.engine.labels.coco import Catalogue, Category, CocoLabel
from pixmill.engine.labels.coco_set import CocoSet, twins_of
from pixmill.engine.labels.run_lengths import RunLengths
from pixmill.engine.motion import Turn
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings
from pixmill.engine.sources import Listing, open_source

pytestmark = pytest.mark.workers("threads")

BOX = {"id": 5, "image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 30], "area": 600}


def moved(steps, **fields):
    catalogue = Catalogue("set.json", {"1": Category("face", 0, (0, 2, 1), [])}, 1, min_visible=0.1)
    content, _ = move(CocoLabel(catalogue, {"id": 1}, [BOX | fields]), steps)
    return next(iter(json.loads(content)["annotations"]), None)


def coco_set(file, names, steps="", only_listed=False, **options):
    settings, source = Settings(Chain(steps), Options(**options)), open_source(str(file.parent))
    return CocoSet(
        open_source(str(file)), file.name, source, settings, Listing(names), only_listed=only_listed
    )


def run_lengths(mask):
    return {"size": mask.shape, "counts": coco.encode(np.asfortranarray(mask))["counts"].decode()}


@pytest.mark.parametrize("key", ["face_box", "lefthand_kpts", "vis_bbox", "points", "center"])
def test_a_position_in_another_field_is_not_left_where_it_was(key):
    with pytest.raises(PixmillError, match=f"annotation 5: '{key}' holds positions"):
        moved("flip:x", **{key: [12, 12, 5, 5]})
    assert moved("blur:3", **{key: [12, 12, 5, 5]})[key] == [12, 12, 5, 5]
    assert moved("flip:x", **{key: [0, 0, 0, 0]}, scores=[1, 2, 3, 4])["scores"] == [1, 2, 3, 4]


@pytest.mark.parametrize(("target", "failed"), [("coco", 1), ("yolo", 0)])
def test_such_a_field_matters_only_where_it_is_written(src, dst, target, failed):
    images(src, "a.png")
    categories = [{"id": 1, "name": "person"}]
    coco_file(src / "set.json", ["a.png"], [BOX | {"face_box": [12, 12, 5, 5]}], categories=categories)
    summary = run_here(src, dst, "flip:x", labels_to=target)
    assert (summary.done, summary.failed) == (1 - failed, failed)


def test_a_box_and_its_area_follow_a_resize_and_a_crop():
    assert moved("resize:200x50 flip:x") == BOX | {"bbox": [140, 10, 40, 30], "area": 1200}
    assert moved("crop:20x50:at=0,0") == BOX | {"bbox": [10, 10, 10, 30], "area": 300}
    assert moved("crop:10x50:at=0,0") is None


def test_a_clipped_polygon_tightens_its_box():
    triangle = moved("crop:20x50:at=0,0", segmentation=[[10, 10, 30, 10, 30, 40]], area=300)
    assert (triangle["bbox"], triangle["area"]) == ([10, 10, 10, 15], 75)
    assert moved("crop:12x20:at=0,30", segmentation=[[10, 10, 30, 10, 30, 40]]) is None


def test_keypoints_swap_and_are_counted_again():
    face = moved("crop:25x50:at=0,0 flip:x", keypoints=[20, 20, 2, 28, 15, 2, 12, 15, 1], num_keypoints=3)
    assert (face["keypoints"], face["num_keypoints"]) == ([5, 20, 2, 13, 15, 1, 0, 0, 0], 2)


@pytest.mark.parametrize(
    "names",
    [
        "left_eye nose right_eye",
        "LEye tail REye",
        "eye-l lip eye-r",
        "leftEar rib rightEar",
        "F_L_Paw x F_R_Paw",
        "lefteye light righteye",
    ],
)
def test_left_and_right_are_known_by_their_names(names):
    assert twins_of(names.split()) == (2, 1, 0)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"bbox": [1, 2, 3]}, "bbox must be"),
        ({"bbox": [1, 2, "wide", 4]}, r"bbox\[2\]"),
        ({"bbox": [1, 2, "nan", 4]}, "bbox must be"),
        ({"segmentation": [[1, 2, 3]]}, "odd number"),
        ({"segmentation": {"size": [50, 100], "counts": [1, 2]}}, "do not add up"),
        ({"segmentation": {"size": [50, 100], "counts": "oooooooooooo0"}}, "do not add up"),
        ({"segmentation": {"size": [5, 5], "counts": [25]}}, "its mask is 5x5"),
        ({"segmentation": [[1, 2, 3, 4, 5, "inf"]]}, "Infinity"),
        ({"keypoints": [1, 2]}, "triples"),
        ({"keypoints": [1, 2, 2] * 2}, "must name its 2 keypoints"),
    ],
)
def test_a_malformed_annotation_is_named(fields, cause):
    with pytest.raises(PixmillError, match=f"^set.json, annotation 5: .*{cause}"):
        moved("flip:x", **fields)


@given(arrays(np.uint8, (9, 40), elements=st.integers(0, 1)), st.sampled_from([[], ""]))
def test_run_lengths_of_both_kinds_are_what_pycocotools_reads(mask, kind):
    made = RunLengths((1, 1), kind).with_pixels(mask)
    made.check()
    fields = {"size": made.size, "counts": made.counts}
    assert type(made.counts) is type(kind) and made.area == mask.sum()
    compressed = fields if kind == "" else coco.frPyObjects(fields, 9, 40)
    assert coco.merge([compressed])["counts"] == coco.encode(np.asfortranarray(mask))["counts"]
    assert np.array_equal(made.decoded(), mask)


def test_sizes_names_and_ids_are_updated_and_unknown_fields_kept(src, dst):
    images(src, "train/a.jpg", "val/a.jpg", "val/b.jpg")
    save(src / "val/small.jpg", noise())
    notes = [
        BOX | {"attributes": {"é": [2**70, None]}},
        BOX | {"id": 6, "image_id": 3},
        BOX | {"image_id": 9},
    ]
    extra = {"info": {"year": 2020}, "categories": [{"id": 1, "name": "x", "colour": "red"}]}
    file = coco_file(src / "notes/set.json", ["a.jpg", "b.jpg", "small.jpg", "gone.jpg"], notes, **extra)
    summary = run(
        src,
        dst,
        ["resize:50x25", "flip:p=0.5"],
        "cpu",
        labels=file,
        copies=2,
        format="png",
        augment="all",
        workers=1,
    )
    assert summary.failures == [
        (
            "val/small.jpg",
            "notes/set.json has it as 100x50, but it is 30x20, so its annotations would not fit",
        )
    ]
    assert [
        any(word in each for each in summary.warnings) for word in ("gone.jpg", "train/a.jpg", "image_id 9")
    ] == [True] * 3
    result = COCO(dst / "notes/set.json")
    assert [each["file_name"] for each in result.imgs.values()] == [
        "a_0.png",
        "a_1.png",
        "b_0.png",
        "b_1.png",
    ]
    assert {(each["width"], each["height"]) for each in result.imgs.values()} == {(50, 25)}
    assert [result.imgs[each["image_id"]]["file_name"] for each in result.anns.values()] == [
        "a_0.png",
        "a_1.png",
    ]
    assert all(each["attributes"] == notes[0]["attributes"] for each in result.anns.values())
    assert {key: result.dataset[key] for key in extra} == extra


def test_a_rerun_writes_the_file_of_a_fresh_run(src, dst, tmp_path):
    images(src, "a.png", "b.png", "c.png")
    steps, file = ["crop:40:pos=random", "flip:p=0.5"], tmp_path / "outside.json"

    def again(dst=dst):
        return counts(run(src, dst, steps, "cpu", labels=file, copies=2, workers=1))

    notes = [BOX | {"id": n, "image_id": n, "bbox": [5, 5, 90, 20]} for n in (1, 2, 3)]
    coco_file(file, ["a.png", "b.png", "c.png"], notes)
    file.write_text(file.read_text().replace('"width": 100, ', "", 1))
    assert (again(), again()) == ((3, 0, 0), (0, 3, 0))
    file.write_text(file.read_text().replace('[5, 5, 90, 20], "area": 600}]', "[5, 5, 80, 9]}]"))
    assert (again(), again(tmp_path / "fresh")) == ((1, 2, 0), (3, 0, 0))
    assert (dst / file.name).read_bytes() == (tmp_path / "fresh" / file.name).read_bytes()
    file.write_text(file.read_text().replace("{", '{"info": "new", ', 1))
    assert again() == (0, 3, 0) and json.loads((dst / file.name).read_text())["info"] == "new"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": [\n{"id": 1,}]}', "set.json, line 2: "),
        ('{"images": [{"id": 1', "is not whole JSON"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
        ("[]", "is not a COCO file"),
        ("{}", "lists no `images`"),
        (
            '{"images": [{"id": 1, "file_name": "x/a.png"}],'
            '"annotations": [{"image_id": 1, "segments_info": []}]}',
            "panoptic segments cannot be moved",
        ),
        ('{"images": [{"id": 1}]}', r"`file_name` - at `images\[0\]`"),
        ('{"images": [{"id": 1, "file_name": "z.png"}]}', "none of its images"),
        ('{"images": [{"id": 1, "file_name": "a.png"}]}', "could be those in x/ or y/"),
        ('{"images": [{"id": 1, "file_name": "x/a.png"}, {"id": 1, "file_name": "y/a.png"}]}', "the id 1"),
    ],
)
def test_a_faulty_file_is_refused_before_any_work(src, dst, text, cause):
    images(src, "x/a.png", "y/a.png")
    with pytest.raises(PixmillError, match=cause):
        run(src, dst, device="cpu", labels=put(src / "set.json", text))
    assert not dst.exists()


def test_a_file_that_would_be_replaced_is_refused(src, dst):
    images(src, "a.png")
    file = coco_file(dst / "set.json", ["a.png"])
    with pytest.raises(PixmillError, match="would be replaced by its own output"):
        run(src, dst, device="cpu", labels=file, overwrite=True)


def test_the_loose_forms_that_tools_write(src, dst):
    images(src, "a.png")
    forms = [
        {"segmentation": [10, 10, 40, 10, 40, 30]},
        {"segmentation": {}},
        {"segmentation": ""},
        {"category_id": "1", "keypoints": [10, 10, 2, 0, 0, 0]},
        {"category_id": 1.0, "keypoints": [10, 10, 2, 0, 0, 0]},
    ]
    notes = [{"id": float(n), "image_id": 1.0, **form} for n, form in enumerate(forms)]
    categories = [{"id": 1.0, "keypoints": ["left", "right"], "skeleton": [["1", "2"]]}]
    file = coco_file(src / "set.json", ["a.png"], notes, categories=categories)
    assert run(src, dst, ["flip"], "cpu", labels=file, copies=2, workers=1).failures == []
    moved = json.loads((dst / "set.json").read_text())["annotations"][:5]
    assert [each["id"] for each in moved] == [0, 2, 4, 6, 8]
    assert [each["segmentation"] for each in moved[:3]] == [[[90, 10, 60, 10, 60, 30]], {}, ""]
    assert [each["keypoints"] for each in moved[3:]] == [[0, 0, 0, 90, 10, 2]] * 2


def test_a_sliver_of_any_kind_is_dropped():
    mask = np.zeros((50, 100), np.uint8)
    mask[10:40, 10:30] = 1
    for fields in (
        {},
        {"segmentation": [[10, 10, 30, 10, 30, 40, 10, 40]]},
        {"segmentation": run_lengths(mask)},
    ):
        assert moved("crop:11x50:at=0,0", **fields) is None
        assert moved("crop:12x50:at=0,0", **fields)["area"] == 60


def test_cvats_turned_box_is_mirrored_scaled_and_clipped_as_it_is_drawn():
    turned = {"bbox": [20, 20, 40, 10], "attributes": {"occluded": False, "rotation": 30.0}}
    mirrored = moved("resize:200x100 flip:x", **turned)
    assert mirrored["bbox"] == [80, 40, 80, 20]
    assert mirrored["attributes"] == {"occluded": False, "rotation": 150}
    upright = {"bbox": [20, 20, 40, 10], "attributes": {"rotation": 90}}  # 35 to 45 across, 5 to 45 down
    assert moved("crop:34x50:at=0,0", **upright) is None
    assert moved("crop:100x25:at=0,0", **upright)["bbox"] == [30, 10, 20, 10]
    assert moved("resize:200x50", **upright)["bbox"] == [60, 15, 40, 20]
    assert moved("flip:x", attributes={"rotation": 0.0})["attributes"] == {"rotation": 0}


def oriented(orientation, image, annotation, stored=(100, 50)):
    size = stored[::-1] if orientation >= 5 else stored
    label = CocoLabel(Catalogue("set.json", {}, 1), {"id": 1, **image}, [annotation] if annotation else [])
    return json.loads(label.moved(motion_of("", *size)._replace(turn=Turn(orientation)), Counter()).encoded())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_annotations_drawn_on_the_stored_pixels_turn_with_them(orientation):
    mask = np.zeros((50, 100), np.uint8)
    mask[5:15, 60:90] = 1
    picture = Image.fromarray(mask)
    picture.getexif()[0x0112] = orientation
    shown = np.asarray(ImageOps.exif_transpose(picture))
    box, stated = {"bbox": [60, 5, 30, 10]}, {"width": 100, "height": 50}
    for image, fields in ((stated, box), ({}, box), ({}, box | {"segmentation": run_lengths(mask)})):
        result = oriented(orientation, image, fields)
        assert result["annotations"][0]["bbox"] == list(cv2.boundingRect(shown))
        assert (result["image"]["width"], result["image"]["height"]) == (50, 100)
    assert np.array_equal(coco.decode(result["annotations"][0]["segmentation"]), shown)
    box = {"bbox": [5, 5, 30, 10]}
    assert oriented(orientation, {"width": 50, "height": 100}, box)["annotations"][0]["bbox"] == box["bbox"]


@pytest.mark.parametrize(
    ("orientation", "size", "is_stated"), [(3, (100, 50), True), (6, (50, 50), True), (6, (100, 50), False)]
)
def test_annotations_that_fit_before_and_after_the_turn_are_refused(orientation, size, is_stated):
    image = {"width": size[0], "height": size[1]} if is_stated else {}
    with pytest.raises(PixmillError, match="before or after that turn"):
        oriented(orientation, image, BOX, size)
    assert oriented(orientation, image, None, size)["annotations"] == []


def test_the_user_settles_what_fits_before_and_after_the_turn(src, dst):
    (exif := Image.Exif())[0x0112] = 3
    save(src / "a.jpg", noise(0, (50, 100, 3)), exif=exif)
    coco_file(src / "set.json", ["a.jpg"], [BOX | {"bbox": [10, 5, 30, 10]}])
    assert "--drawn-on stored" in run_here(src, dst).failures[0].error
    for drawn_on, box in {"stored": [60, 35, 30, 10], "upright": [10, 5, 30, 10]}.items():
        assert run_here(src, dst, drawn_on=drawn_on).done == 1
        assert json.loads((dst / "set.json").read_text())["annotations"][0]["bbox"] == box


@pytest.mark.parametrize("steps", ["flip:x:p=0.5", "tile:40:empty=0 flip:x:p=0.5"])
def test_the_parts_of_a_job_make_what_one_run_makes(src, tmp_path, steps):
    images(src, *(names := [f"{number}.png" for number in range(8)]))
    coco_file(src / "set.json", names, [BOX | {"id": n, "image_id": n} for n in range(1, 7)])
    run_here(src, tmp_path / "whole", steps, copies=2)
    parts = [run_here(src, tmp_path / "parts", steps, copies=2, shard=f"{n}/3") for n in range(3)]
    assert all(part.done for part in parts) and tree(tmp_path / "parts") == tree(tmp_path / "whole")


def test_one_nan_or_infinity_fails_one_image(src, dst):
    names = ["a.png", "b.png", "c.png", "d.png"]
    images(src, *names)
    forms = [{"bbox": [np.nan, 1, 2, 3]}, {"segmentation": [[1, 2, -np.inf, 4, 5, 6]]}, {"area": np.inf}]
    notes = [BOX | {"id": n, "image_id": n} | form for n, form in enumerate([*forms, {"note": 'a " NaN'}], 1)]
    file = coco_file(src / "set.json", names, notes, info={"a": np.nan, "b": -np.inf, "c": "Infinity"})
    assert run(src, dst, device="cpu", labels=file, workers=1).failures == [
        (names[n - 1], f"set.json, annotation {n}: holds NaN or Infinity") for n in (1, 2, 3)
    ]
    result = json.loads((dst / "set.json").read_text())
    assert (result["annotations"], result["info"]) == (notes[3:], {"a": None, "b": None, "c": "Infinity"})


@pytest.mark.parametrize(
    ("paths", "names", "paired"),
    [
        ("images/1.png 2.png", "images/1.png images/2.png", "1 2"),
        ("/old/1.png C:\\new\\2.png ./3.png", "images/1.png images/2.png images/3.png", "1 2 3"),
        ("1.png 2.png 3.png", "a/1.png a/2.png b/3.png", "1 2 3"),
        (
            "a/1.png b/1.png D:\\x\\a\\2.png /y/b/2.png a/3.png",
            "a/1.png b/1.png a/2.png b/2.png a/3.png",
            "1 2 3 4 5",
        ),
        ("val/1.png val/2.png val/4.png train/1.png train/3.png", "1.png 2.png 3.png 4.png", "1 2 - 3"),
        ("1.png 2.png 4.png 3.png", "a/1.png a/2.png a/4.png b/1.png b/3.png", "1 2 3 - -"),
    ],
)
def test_paths_of_mixed_styles_are_paired_and_namesakes_are_not(src, paths, names, paired):
    labels = coco_set(coco_file(src / "set.json", paths.split()), names.split(), only_listed=True)
    tickets = list(map(labels.ticket, names.split()))
    assert [str(json.loads(each.image)["id"]) if each else "-" for each in tickets] == paired.split()
    assert set(labels.listed) == {name for name, each in zip(names.split(), tickets, strict=True) if each}
    assert not any("says nothing" in warning for warning in labels.warnings)


def test_a_bare_name_that_fits_two_inputs_is_refused(src):
    with pytest.raises(PixmillError, match=r"2.png could be a/2.png or b/2.png"):
        paths = ["a/1.png", "b/1.png", "a/3.png", "2.png"]
        coco_set(coco_file(src / "set.json", paths), [*paths[:3], "a/2.png", "b/2.png"])


def test_tiles_and_their_copies_have_ids_of_their_own(src, tmp_path):
    names = ["a.png", "b.png", "failed.png"]
    notes = [BOX | {"id": key, "image_id": n, "bbox": [30, 10, 40, 30]} for n in (1, 2) for key in (1, "x")]
    labels = coco_set(coco_file(src / "set.json", names, notes), names, copies=2)
    results = {
        name: [f"{name[0]}_{x}_0_{copy}.png" for x in (0, 50) for copy in (0, 1)] for name in names[:2]
    }

    def pieces(name):
        label = labels.ticket(name).load(None)
        motions = [motion_of(f"crop:50:at={x},0")._replace(tile=f"_{x}_0") for x in (0, 50)]
        return [
            label.moved(each._replace(copy=copy), Counter()).encoded() for each in motions for copy in (0, 1)
        ]

    members = [json.loads(piece) for name in results for piece in pieces(name)]
    for ids, count in (
        ({each["image"]["id"] for each in members}, 8),
        ({note["id"] for each in members for note in each["annotations"]}, 16),
    ):
        assert len(ids) == count and all(type(key) is int and 0 < key < 2**63 for key in ids)
    labels.write("set.json", tmp_path / "out.json", Outputs(results, pieces))
    result = COCO(tmp_path / "out.json")
    assert (list(result.imgs), list(result.anns)) == (list(range(1, 9)), list(range(1, 17)))
    assert [each["file_name"] for each in result.imgs.values()] == [*results["a.png"], *results["b.png"]]
    assert [each["tile_of"] for each in result.imgs.values()] == [1] * 4 + [2] * 4
    assert [result.imgToAnns[key][1]["bbox"][0] for key in result.imgs] == [30, 30, 0, 0] * 2


def test_a_private_file_gives_private_results(src):
    file = coco_file(src / "set.json", ["a.png"])
    file.chmod(0o600)
    labels = coco_set(file, ["a.png"])
    assert labels.mode == labels.ticket("a.png").mode == 0o600


def test_a_record_keeps_its_version_unless_a_newer_rule_may_apply(src):
    names = ["box.png", "turned.png", "empty.png"]
    notes = [BOX | {"image_id": n, "attributes": {"rotation": angle}} for n, angle in ((1, 0.0), (2, 0.5))]
    file = coco_file(src / "set.json", names, notes)

    def are_plain(steps, **options):
        return [len(coco_set(file, names, steps, **options).ticket(name).version) == 80 for name in names]

    assert are_plain("flip") == are_plain("crop:9", min_visible=0) == [True, False, True]
    assert are_plain("crop:9") == [False, False, True]
