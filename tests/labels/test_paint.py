"""Paint each label into its image, run a random chain, and find the paint under the moved label."""

import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from job.folders import pixels_of, run_here, save, tree
from labels.documents import labelme, shape, shapes_of, tags, voc, voc_boxes, voc_object
from labels.sets import put, rows_of
from PIL import Image
from pycocotools import mask as coco
from pycocotools.coco import COCO

from pixmill.engine import run

pytestmark = pytest.mark.workers("threads")

BOX, POLYGON, POINTS = range(3)
"""The channel that each is painted in."""
DOTS = {"left_eye": 255, "right_eye": 128}
EVERY_SLIVER = {"min_visible": 0, "copies": 2, "workers": 1}
SLACK = 3
"""In pixels: each nearest-neighbour resize may move an edge by half a pixel, and later ones grow that."""


def random_chain(rng, warps):
    """Of its four steps, so many are from those that may slant the picture, and their like."""

    def size(low, high):
        return "{}x{}".format(*rng.integers(low, high, 2))

    choices = [
        f"resize:{size(130, 200)}:method=nearest",
        f"letterbox:{size(130, 200)}:method=nearest:fill=0",
        f"crop:{size(90, 190)}:pos=random:outside=pad",
        f"crop:{size(100, 150)}:at={rng.integers(-20, 40)},{rng.integers(-20, 40)}:outside=trim",
        "flip:x:p=0.5",
        "flip:y:p=0.5",
        "filter:0,0,0,0,0/0,0,1,0,0/0,0,0,0,0:mode=valid",
        f"cmn:{size(100, 170)}:pos=random:mirror=random:outside=pad:dtype=uint8:layout=hwc",
    ]
    newer = [
        "rotate:-180..180:method=nearest:p=0.8",
        "rotate:-40..40:method=nearest:expand=true",
        "rotate:90:expand=true:p=0.5",
        "affine:rotate=-30..30:scale=0.8..1.2:translate=-0.2..0.2:shear=-15..15:method=nearest",
        f"random-crop:{size(110, 150)}:scale=0.5..1:method=nearest",
        "pad:multiple=64:pos=random",
        "bucket:160:step=16:method=nearest",
        f"resize:fit={size(150, 200)}:method=nearest",
    ]
    steps = [*rng.choice(choices, 4 - warps, replace=False), *rng.choice(newer, warps, replace=False)]
    return [str(step) for step in rng.permutation(steps)]


def filled(points, width, height):
    """The pixels whose centres lie in a polygon, by OpenCV."""
    canvas = np.zeros((height * 4, width * 4), np.uint8)
    cv2.fillPoly(canvas, [np.rint(np.reshape(points, (-1, 2)) * 4 - 0.5).astype(np.int32)], 1)
    return canvas[2::4, 2::4] > 0


def corners(left, top, width, height):
    return [left, top, left + width, top, left + width, top + height, left, top + height]


def make_set(folder, rng, count=16):
    entries, annotations = [], []
    for number in range(count):
        width, height = rng.integers(130, 200, 2).tolist()
        box = [*rng.integers(0, 90, 2).tolist(), *rng.integers(15, 40, 2).tolist()]
        angles = np.linspace(0, 2 * np.pi, 7, endpoint=False)
        star = rng.uniform(45, 85, 2) + (rng.uniform(20, 44, 7) * [np.cos(angles), np.sin(angles)]).T
        dots = np.array([rng.integers(8, 55, 2), rng.integers(70, 120, 2)]) + 0.5
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[filled(corners(*box), width, height), BOX] = 255
        pixels[filled(star, width, height), POLYGON] = 255
        for (x, y), level in zip(dots.astype(int), DOTS.values(), strict=True):
            pixels[y - 6 : y + 7, x - 6 : x + 7, POINTS] = level
        save(folder / f"images/{number}.png", pixels)
        save(folder / f"masks/{number}.png", pixels[..., POINTS])
        centre = np.array([box[0] + box[2] / 2, box[1] + box[3] / 2, *box[2:]]) / ([width, height] * 2)
        rows = [[BOX, *centre], [POLYGON, *(star / [width, height]).ravel()]]
        put(folder / f"labels/{number}.txt", "".join(" ".join(map(str, row)) + "\n" for row in rows))
        put_documents(folder, number, (width, height), box, star, dots)
        run_lengths = coco.encode(np.asfortranarray(pixels[..., POLYGON] // 255))
        run_lengths["counts"] = run_lengths["counts"].decode()
        entries.append({"id": number, "file_name": f"images/{number}.png", "width": width, "height": height})
        for fields in (
            {"bbox": box},
            {
                "segmentation": [star.ravel().tolist()],
                "area": cv2.contourArea(star.astype("f4")),
                "bbox": [*star.min(axis=0), *np.ptp(star, axis=0)],
            },
            {"segmentation": run_lengths, "area": 0},
            {"keypoints": np.c_[dots, [2, 2]].ravel().tolist()},
        ):
            annotations.append({"id": len(annotations), "image_id": number, "category_id": 1, **fields})
    categories = [{"id": 1, "keypoints": list(DOTS)}]
    put(
        folder / "set.json",
        json.dumps({"images": entries, "annotations": annotations, "categories": categories}),
    )


def put_documents(folder, number, size, box, star, dots):
    left, top, width, height = box
    outline = tags(polygon="".join(tags(**{f"x{n}": x, f"y{n}": y}) for n, (x, y) in enumerate(star, 1)))
    objects = (
        voc_object("box", (left + 1, top + 1, left + width, top + height)),
        voc_object("star", None, outline),
    )
    put(folder / f"Annotations/{number}.xml", voc(*objects, size=size))
    shapes = [
        shape("box", "rectangle", [[left + width, top], [left, top + height]]),
        shape("star", "polygon", star.tolist()),
        *(shape("dot", "point", [dot]) for dot in dots.tolist()),
    ]
    put(folder / f"notes/{number}.json", labelme(*shapes, size=size))
    put(folder / f"labelTxt/{number}.txt", " ".join(map(str, [*corners(*box), "box", 0])))


def assert_surrounds(box, paint):
    """A slanted box is replaced by the upright one around what is left of it."""
    left, top, width, height = cv2.boundingRect(paint.astype(np.uint8))
    if paint.sum() > 60:  # the tip of a sliver holds no pixel's centre
        assert (
            np.abs(np.subtract(np.take(box, [0, 1, 4, 5]), [left, top, left + width, top + height])).max()
            < 2 * SLACK
        )
    else:
        assert not len(box) or min(box[4] - box[0], box[5] - box[1]) < 45


def assert_covers(points, paint):
    """The label and the paint differ only along their edges."""
    label = filled(points, *paint.shape[::-1]) if len(points) else np.zeros_like(paint)
    core = np.ones((2 * SLACK + 1,) * 2, np.uint8)
    for first, second in ((label, paint), (paint, label)):
        inner = cv2.erode(first.astype(np.uint8), core, borderType=cv2.BORDER_CONSTANT, borderValue=0)
        assert not (inner & ~second).any()


@pytest.mark.parametrize("seed", range(8))
def test_yolo_labels_and_masks_lie_on_their_paint(src, dst, seed, device):
    rng = np.random.default_rng(seed)
    make_set(src, rng)
    summary = run(
        src, dst, random_chain(rng, seed % 4), device, labels="yolo", masks=src / "masks", **EVERY_SLIVER
    )
    assert (summary.done, summary.labels["kept"] + summary.labels.get("dropped", 0)) == (16, 64)
    for image in (dst / "images").iterdir():
        pixels = pixels_of(image)
        rows = {
            int(row[0]): np.reshape(row[1:], (-1, 2))
            for row in rows_of((dst / f"labels/{image.stem}.txt").read_text())
        }
        size = pixels.shape[1::-1]
        assert all(0 <= row.min() <= row.max() <= 1 for row in rows.values())
        centre, extent = rows.get(BOX, np.zeros((2, 2))) * size
        assert_surrounds(corners(*(centre - extent / 2), *extent), pixels[..., BOX] > 0)
        assert_covers(rows.get(POLYGON, np.zeros((0, 2))) * size, pixels[..., POLYGON] > 0)
        assert np.array_equal(pixels_of(dst / "masks" / image.name), pixels[..., POINTS])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(8, 16))
def test_coco_labels_lie_on_their_paint(src, dst, seed, device):
    rng = np.random.default_rng(seed)
    make_set(src, rng)
    steps = random_chain(rng, seed % 4)
    run(src, dst, steps, device, labels=src / "set.json", masks=src / "masks", **EVERY_SLIVER)
    moved = json.loads((dst / "set.json").read_text())
    assert len(moved["images"]) == 32
    for entry in moved["images"]:
        pixels = pixels_of(dst / entry["file_name"])
        assert pixels.shape[:2] == (entry["height"], entry["width"])
        box, polygon, mask, dots = (
            next(
                (a for a in moved["annotations"] if a["image_id"] == entry["id"] and a["id"] // 2 % 4 == n),
                {},
            )
            for n in range(4)
        )
        paint = pixels[..., POLYGON] > 0
        assert_surrounds(corners(*box["bbox"]) if box else [], pixels[..., BOX] > 0)
        assert_covers(polygon["segmentation"][0] if polygon else [], paint)
        assert_surrounds(corners(*polygon["bbox"]) if polygon else [], paint)
        assert polygon.get("area", 0) == pytest.approx(paint.sum(), rel=0.1, abs=60)
        assert np.array_equal(coco.decode(mask["segmentation"]) if mask else np.zeros_like(paint), paint)
        assert mask.get("area", 0) == paint.sum()
        for x, y, is_seen in np.reshape(dots.get("keypoints", []), (-1, 3)):
            # One by a slanted edge may lie in a pixel whose centre is outside.
            around = pixels[max(int(y) - 1, 0) : int(y) + 2, max(int(x) - 1, 0) : int(x) + 2, POINTS]
            assert not is_seen or around.any()


def voc_corners(box):
    return corners(box[0] - 1, box[1] - 1, box[2] - box[0] + 1, box[3] - box[1] + 1) if box else []


@pytest.mark.parametrize("seed", range(16, 20))
def test_voc_labelme_and_dota_lie_on_their_paint(src, dst, seed, device):
    rng = np.random.default_rng(seed)
    make_set(src, rng, count=8)
    steps = random_chain(rng, seed % 4)
    assert run_here(src, dst, steps, device, labels=["voc", "labelme", "dota"], **EVERY_SLIVER).done == 8
    for image in (dst / "images").iterdir():
        pixels = pixels_of(image)
        box, star = pixels[..., BOX] > 0, pixels[..., POLYGON] > 0
        root = ElementTree.parse(dst / f"Annotations/{image.stem}.xml")
        assert_surrounds(voc_corners([int(each.text) for each in root.findall("*/bndbox/*")]), box)
        assert_covers([float(each.text) for each in root.findall("*/polygon/*")], star)
        shapes = shapes_of(dst / f"notes/{image.stem}.json")
        points = {label: np.array(points) for label, _, points in shapes}
        assert_surrounds(
            corners(*it[0], *(it[1] - it[0])) if (it := points.get("box")) is not None else [], box
        )
        assert_covers(points.get("star", []), star)
        for x, y in (map(int, points[0]) for label, _, points in shapes if label == "dot"):
            assert pixels[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2, POINTS].any()
        row = (dst / f"labelTxt/{image.stem}.txt").read_text().split()
        quadrilateral = filled(np.array(row[:8], float), *box.shape[::-1]) if row else np.zeros_like(box)
        # A cut may leave more corners than four, and the smallest go.
        assert (quadrilateral & ~box).sum() < 80 and (box & ~quadrilateral).sum() < 80 + box.sum() / 4


@pytest.mark.parametrize("seed, target", [(21, "yolo"), (22, "coco"), (23, "voc")])
def test_converted_tiles_lie_on_their_paint(src, dst, seed, target):
    rng = np.random.default_rng(seed)
    make_set(src, rng, count=4)
    steps = [*random_chain(rng, seed % 4), "tile:90"]
    assert run_here(src, dst, steps, labels="labelme", labels_to=target, **EVERY_SLIVER).done == 4
    truth = COCO(dst / "annotations.json") if target == "coco" else None
    pictures = list(dst.glob("*mages/*.png"))
    assert len(pictures) > 8
    for image in pictures:
        pixels = pixels_of(image)
        if target == "yolo":
            rows = rows_of((dst / f"labels/{image.stem}.txt").read_text())
            stars = [np.reshape(row[1:], (-1, 2)) * pixels.shape[1::-1] for row in rows if row[0] == 1]
            assert_covers(stars[0] if stars else [], pixels[..., POLYGON] > 0)
            assert np.array_equal(pixels_of(dst / "masks" / image.name), pixels[..., POINTS])
        elif target == "coco":
            (key,) = (key for key, each in truth.imgs.items() if dst / each["file_name"] == image)
            notes = {each["category_id"]: each for each in truth.imgToAnns[key]}
            assert_covers(notes[2]["segmentation"][0] if 2 in notes else [], pixels[..., POLYGON] > 0)
        else:
            boxes = dict(voc_boxes(dst / f"Annotations/{image.stem}.xml"))
            assert_surrounds(voc_corners(boxes.get("star")), pixels[..., POLYGON] > 0)


@pytest.mark.parametrize("seed", [8, 9])
def test_yolo_keypoints_lie_on_their_paint_and_a_face_keeps_its_left_and_right(src, dst, seed):
    rng = np.random.default_rng(seed)
    for number in range(16):
        dots = np.array([[60, 80], [80, 50], [40, 50]]) + rng.integers(-5, 40, 2)
        pixels = np.zeros((150, 160, 3), np.uint8)
        for channel, (x, y) in enumerate(dots):
            pixels[y - 6 : y + 6, x - 6 : x + 6, channel] = 255
        save(src / f"{number}.png", pixels)
        put(
            src / f"{number}.txt",
            " ".join(map(str, [0, 0.5, 0.5, 1, 1, *np.c_[dots / [160, 150], [2] * 3].flat])),
        )
    put(src / "data.yaml", "kpt_shape: [3, 3]\nflip_idx: [0, 2, 1]")
    run(src, dst, [*random_chain(rng, seed - 7), "flip:p=0.5"], "cpu", labels="yolo", workers=1)
    eye_colours = set()
    for number in range(16):
        pixels, (row,) = pixels_of(dst / f"{number}.png"), rows_of((dst / f"{number}.txt").read_text())
        points, size = np.reshape(row[5:], (3, 3)), np.array(pixels.shape[1::-1])
        paints = [pixels[y, x] for x, y in np.minimum(points[:, :2] * size, size - 1).astype(int)]
        assert all(paint.any() for paint, is_seen in zip(paints, points[:, 2], strict=True) if is_seen)
        if points[:, 2].all():
            assert paints[0][0] and np.linalg.det(points) < 0  # as before: nose, left, right turn one way
            eye_colours.add(paints[1].argmax())
    assert eye_colours == {1, 2}


@pytest.mark.workers("processes")
def test_random_choices_do_not_depend_on_workers_shards_or_device(src, tmp_path, device):
    make_set(src, np.random.default_rng(9), count=9)
    steps = ["crop:100:pos=random", "flip:p=0.5", "equalize"]
    options = {"labels": "yolo", "masks": src / "masks", "copies": 2, "seed": 5}
    run(src, tmp_path / "one", steps, "cpu", workers=1, **options)
    for part in range(2):
        run(src, tmp_path / "parts", steps, device, workers=2, shard=f"{part}/2", **options)
    assert tree(tmp_path / "one") == tree(tmp_path / "parts")
    assert len(tree(tmp_path / "one")) == 9 * 2 * 3
    with Image.open(tmp_path / "one/masks/0_0.png") as mask:
        assert set(np.unique(mask)) <= {0, *DOTS.values()}
