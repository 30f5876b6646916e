import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from job.folders import counts, noise, save
from labels.sets import coco_file, images, move, put
from pycocotools import mask as coco
from pycocotools.coco import COCO

from pixmill.engine import PixmillError, run
from pixmill.engine.labels.coco import Catalogue, Category, CocoLabel
from pixmill.engine.labels.coco_set import twins_of
from pixmill.engine.labels.run_lengths import RunLengths, described

BOX = {"id": 5, "image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 30], "area": 600}


def moved(steps, **fields):
    catalogue = Catalogue("set.json", {"1": Category("face", 0, (0, 2, 1), [])}, 1)
    content, _ = move(CocoLabel(catalogue, {"id": 1}, [BOX | fields]), steps)
    return next(iter(json.loads(content)["annotations"]), None)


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
        ({"keypoints": [1, 2]}, "triples"),
        ({"keypoints": [1, 2, 2] * 2}, "must name its 2 keypoints"),
    ],
)
def test_a_malformed_annotation_is_named(fields, cause):
    with pytest.raises(PixmillError, match=f"^set.json, annotation 5: .*{cause}"):
        moved("flip:x", **fields)


@given(arrays(np.uint8, (9, 40), elements=st.integers(0, 1)), st.sampled_from([[], ""]))
def test_run_lengths_of_both_kinds_are_what_pycocotools_reads(mask, kind):
    fields, area, _ = described(mask, like=RunLengths((9, 40), kind))
    assert type(fields["counts"]) is type(kind) and area == mask.sum()
    compressed = fields if kind == "" else coco.frPyObjects(fields, 9, 40)
    assert coco.merge([compressed])["counts"] == coco.encode(np.asfortranarray(mask))["counts"]
    assert np.array_equal(RunLengths((9, 40), fields["counts"]).decoded(40, 9), mask)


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
        src, dst, ["resize:50x25", "flip:p=0.5"], "cpu", labels=file, copies=2, format="png", workers=1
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


def test_what_cannot_be_split_or_would_be_replaced_is_refused(src, dst):
    images(src, "a.png")
    file = coco_file(dst / "set.json", ["a.png"])
    with pytest.raises(PixmillError, match="--shard cannot split a COCO file"):
        run(src, dst / "part", device="cpu", labels=file, shard="0/2")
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
