"""Profiles through whole runs, and what --as-stored leaves undone."""

import json

import numpy as np
import pytest
from job.folders import counts, noise, pixels_of, run_here, save, tree
from made_profiles import ADOBE, GREY, P3, SCANNER, by_little_cms, largest_error
from PIL import Image, ImageCms, ImageOps

from pixmill.engine import Pipeline

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
NOTE = "colour profile converted to sRGB"


def turned(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif


def test_one_batch_has_a_table_for_each_row(src, dst):
    profiles = {
        "a.png": P3,
        "b.png": None,
        "c.jpg": ADOBE,
        "d.png": SCANNER,
        "e.jpg": SRGB,
        "f.png": P3[:200],
    }
    for seed, (name, icc) in enumerate(profiles.items()):
        save(src / name, noise(seed), icc_profile=icc)
    summary = run_here(src, dst, ["crop:12:at=3,4"], format="npy", copies=2)
    assert summary.notes == {NOTE: 3}
    for name, icc in profiles.items():
        stored, got = pixels_of(src / name)[4:16, 3:15], np.load(dst / f"{name[0]}_1.npy")
        if icc in (P3, ADOBE, SCANNER):
            assert largest_error(got, by_little_cms(stored, icc)) <= 1
        else:
            assert (got == stored).all()


def test_the_steps_see_srgb(src, dst, tmp_path):
    save(src / "a.png", noise(), icc_profile=ADOBE)
    steps = ["resize:short=9", "equalize", "normalize:preset=imagenet"]
    run_here(src, tmp_path / "plain", format="npy")
    run_here(src, dst, steps)
    assert (np.load(dst / "a.npy") == Pipeline(steps, "cpu")([np.load(tmp_path / "plain/a.npy")])[0]).all()


@pytest.mark.parametrize(
    ("icc", "steps", "options", "is_carried"),
    [
        (P3, [], {"format": "png"}, True),
        (P3, [], {"format": "webp", "quality": 100}, True),
        (GREY, [], {"format": "tiff"}, True),
        (P3, [], {"format": "bmp"}, False),
        (P3, ["normalize:dtype=uint8:layout=hwc"], {"format": "png"}, False),
        (GREY, [], {"format": "webp", "quality": 100}, False),
        (GREY, [], {"format": "png", "color": "rgb"}, False),
    ],
    ids=lambda value: "icc" if isinstance(value, bytes) else str(value),
)
def test_a_profile_is_either_carried_or_applied(src, dst, icc, steps, options, is_carried):
    pixels = noise(shape=(20, 30) if icc == GREY else (20, 30, 3))
    save(src / "a.png", pixels, icc_profile=icc)
    summary = run_here(src, dst, steps, **options)
    with Image.open(dst / f"a.{options['format']}") as image:
        assert image.info.get("icc_profile") == (icc if is_carried else None)
        wanted = pixels if is_carried else by_little_cms(np.atleast_3d(pixels), icc)
        assert largest_error(np.asarray(image), wanted) <= (0 if is_carried else 1)
    assert (NOTE in summary.notes) != is_carried


def test_as_stored_applies_neither_profile_nor_orientation(src, dst, tmp_path):
    save(src / "a.jpg", noise(), icc_profile=P3, exif=turned(6))
    assert not run_here(src, dst, format="npy", as_stored=True).notes
    assert (np.load(dst / "a.npy") == pixels_of(src / "a.jpg")).all()
    run_here(src, tmp_path / "jpg", as_stored=True)
    with Image.open(tmp_path / "jpg/a.jpg") as image:
        assert (image.size, image.info["icc_profile"], dict(image.getexif())) == ((30, 20), P3, {})


def box_of(pixels):
    """x, y, width and height of what is bright."""
    rows, columns = np.nonzero(pixels > 128)
    return [int(value) for value in (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)]


def yolo_row(pixels):
    x, y, width, height = box_of(pixels)
    return np.array([x + width / 2, y + height / 2, width, height]) / (2 * pixels.shape[::-1])


@pytest.fixture
def block():
    pixels = np.zeros((32, 48), np.uint8)
    pixels[8:16, :24] = 255
    return pixels


def draw(src, block, drawn_on):
    """An image in every orientation, and the pixels that its labels are drawn on."""
    for orientation in range(1, 9):
        save(path := src / f"images/{orientation}.jpg", block, exif=turned(orientation), quality=100)
        with Image.open(path) as image:
            yield orientation, np.asarray(ImageOps.exif_transpose(image) if drawn_on == "upright" else image)


@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_masks_fit_the_stored_pixels(src, dst, block, drawn_on):
    for orientation, seen in draw(src, block, drawn_on):
        save(src / f"masks/{orientation}.png", (seen > 128).astype(np.uint8))
    summary = run_here(src, dst, ["flip:y"], masks="masks", as_stored=True)
    assert counts(summary) == (5, 0, 3) and "--drawn-on" in summary.failures[0].error
    assert not run_here(src, dst, ["flip:y"], masks="masks", as_stored=True, drawn_on=drawn_on).failed
    for orientation in range(1, 9):
        assert (pixels_of(dst / f"masks/{orientation}.png") == block[::-1] // 255).all()


def test_a_mask_with_its_images_orientation_stays_as_stored(src, dst, block):
    for orientation, seen in draw(src, block, "stored"):
        save(src / f"masks/{orientation}.png", (seen > 128).astype(np.uint8), exif=turned(orientation))
    assert not run_here(src, dst, masks="masks", as_stored=True, drawn_on="stored").failed
    for orientation in range(1, 9):
        assert (pixels_of(dst / f"masks/{orientation}.png") == block // 255).all()


@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_yolo_boxes_fit_the_stored_pixels(src, dst, block, drawn_on):
    (src / "labels").mkdir(parents=True)
    for orientation, seen in draw(src, block, drawn_on):
        (src / f"labels/{orientation}.txt").write_text(" ".join(map(str, [0, *yolo_row(seen)])))
    assert counts(run_here(src, dst, as_stored=True)) == (1, 0, 7)
    run_here(src, dst, as_stored=True, drawn_on="stored" if drawn_on == "upright" else "upright")
    wrong = tree(dst)
    run_here(src, dst, as_stored=True, drawn_on=drawn_on)
    assert tree(dst) != wrong
    for orientation in range(1, 9):
        assert np.allclose(np.loadtxt(dst / f"labels/{orientation}.txt")[1:], yolo_row(block), atol=1e-5)


@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_coco_boxes_fit_the_stored_pixels(src, dst, block, drawn_on):
    images, annotations = [], []
    for number, seen in draw(src, block, drawn_on):
        height, width = seen.shape
        images.append({"id": number, "file_name": f"{number}.jpg", "width": width, "height": height})
        annotations.append({"id": number, "image_id": number, "category_id": 1, "bbox": box_of(seen)})
    file = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "block"}]}
    (src / "instances.json").write_text(json.dumps(file))
    assert not run_here(src, dst, as_stored=True, drawn_on=drawn_on).failed
    written = json.loads((dst / "instances.json").read_text())
    assert [each["bbox"] for each in written["annotations"]] == [box_of(block)] * 8
    assert {(each["width"], each["height"]) for each in written["images"]} == {(48, 32)}
