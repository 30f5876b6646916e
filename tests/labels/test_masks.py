import numpy as np
import pytest
import tifffile
from job.folders import noise, pixels_of, save, tree
from labels.sets import HEIGHT, WIDTH, images, put
from PIL import Image

from pixmill.engine import PixmillError, run

CLASSES = noise(1, (HEIGHT, WIDTH)) % 3
PALETTE = [0, 0, 0, 200, 0, 0, 0, 200, 0]


def letterboxed(values, fill):
    """As `letterbox:40` by nearest neighbour, in Pillow."""
    places = Image.fromarray(np.arange(HEIGHT * WIDTH, dtype=np.int32).reshape(HEIGHT, WIDTH))
    small = values.reshape(HEIGHT * WIDTH, *values.shape[2:])[
        np.asarray(places.resize((40, 20), Image.NEAREST))
    ]
    return np.pad(small, [(10, 10)] + [(0, 0)] * (values.ndim - 1), constant_values=fill)


def test_masks_of_every_kind_keep_their_values_under_tone_steps(src, dst, tmp_path):
    kinds = {
        "grey.png": CLASSES,
        "deep.png": CLASSES.astype(np.uint16) * 1000,
        "colour.png": np.stack([CLASSES * 100] * 3, axis=-1),
        "wide.tif": CLASSES.astype(np.int32) * 100_000,
        "array.npy": CLASSES.astype(np.int64) - 1,
    }
    masks = tmp_path / "truth"
    for name, values in kinds.items():
        save(masks / "sub" / name, values)
    indexed = Image.fromarray(CLASSES)
    indexed.putpalette(PALETTE)
    indexed.save(masks / "sub/indexed.png", transparency=0)
    indexed.save(masks / "sub/opaque.png")
    images(src, *(f"sub/{path.stem}.jpg" for path in (masks / "sub").iterdir()))
    steps = ["equalize", "blur:3", "letterbox:40:method=lanczos", "normalize:preset=imagenet"]
    assert run(src, dst, steps, "cpu", masks=masks, mask_fill=255, workers=1, draft=True).done == 7
    for name, values in (kinds | {"indexed.png": CLASSES, "opaque.png": CLASSES}).items():
        got = (np.load if name.endswith(".npy") else pixels_of)(dst / "truth/sub" / name)
        assert got.dtype == values.dtype and np.array_equal(got, letterboxed(values, 255)), name
    with Image.open(dst / "truth/sub/indexed.png") as mask:
        assert (mask.mode, mask.getpalette()[:9], mask.info["transparency"]) == ("P", PALETTE, 0)
    with Image.open(dst / "truth/sub/opaque.png") as mask:
        assert (mask.mode, mask.getpalette()) == ("P", PALETTE + [0] * 3 * 253)


def test_an_image_fails_without_a_mask_that_fits(src, dst):
    images(src, *(f"img/{name}.jpg" for name in ("good", "none", "small", "broken")))
    save(src / "seg/good_mask.png", CLASSES > 0)
    save(src / "seg/small_mask.png", CLASSES[:10])
    put(src / "seg/broken_mask.png", "text")
    assert dict(run(src, dst, ["flip:y"], "cpu", masks="seg", workers=1).failures) == {
        "img/broken.jpg": "seg/broken_mask.png: is not an image",
        "img/none.jpg": "has no mask, such as seg/none_mask.png",
        "img/small.jpg": "seg/small_mask.png is 100x10, but its image is 100x50",
    }
    assert tree(dst).keys() == {"img/good.jpg", "seg/good_mask.png"}
    assert np.array_equal(pixels_of(dst / "seg/good_mask.png"), CLASSES[::-1] > 0)


def test_a_volume_takes_its_mask_along_in_depth(src, dst):
    volume = noise(2, (6, 8, 10))
    save(src / "scans/a.npy", volume)
    (src / "masks").mkdir()
    tifffile.imwrite(src / "masks/a.tif", volume, photometric="minisblack")
    run(src, dst, ["crop:5x4x3:pos=random", "flip:z"], "cpu", masks=src / "masks", volume=True, workers=1)
    assert np.array_equal(tifffile.imread(dst / "masks/a.tif"), np.load(dst / "scans/a.npy")[..., 0])


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        ("..", "takes the masks' folder"),
        ("other", "holds no mask with the name of an image"),
        ("absent", "no such file"),
    ],
)
def test_a_folder_that_holds_no_masks_is_refused(src, dst, masks, cause):
    images(src, "a.png", "other/b.png")
    with pytest.raises(PixmillError, match=cause):
        run(src, dst, device="cpu", masks=src / masks)


def test_masks_may_lie_beside_their_images(src, dst):
    images(src, "train/a.jpg", "valid/a.jpg")
    save(src / "train/a_mask.png", CLASSES)
    save(src / "valid/a_mask.png", 2 - CLASSES)
    (hint,) = run(src, dst, device="cpu", dry_run=True).warnings
    assert hint.endswith(f"add --masks {src}/")
    assert run(src, dst, ["equalize", "letterbox:40"], "cpu", masks=f"{src}/", workers=1).done == 2
    assert np.array_equal(pixels_of(dst / "train/a_mask.png"), letterboxed(CLASSES, 0))
    assert np.array_equal(pixels_of(dst / "valid/a_mask.png"), letterboxed(2 - CLASSES, 0))
