import pickle
import tarfile

import numpy as np
import pytest
import tifffile
from job.folders import noise, pixels_of, save, tree
from labels.layouts import REGIONS, find, followers, lay_out
from labels.sets import HEIGHT, WIDTH, images, put
from PIL import Image

from pixmill.engine import PixmillError, run
from pixmill.engine.sources import open_source

pytestmark = pytest.mark.workers("threads")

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
    assert run(src, dst, ["equalize", "letterbox:40"], "cpu", masks=f"{src}/", workers=1).done == 2
    assert np.array_equal(pixels_of(dst / "train/a_mask.png"), letterboxed(CLASSES, 0))
    assert np.array_equal(pixels_of(dst / "valid/a_mask.png"), letterboxed(2 - CLASSES, 0))


def test_repeated_folders_all_follow_under_their_own_names_in_a_shard(src, dst, tmp_path):
    images(src, "images/a.png")
    save(src / "classes/a.png", CLASSES)
    save(tmp_path / "instances/a.png", noise(5, (HEIGHT, WIDTH)))
    run(src, dst, ["flip:y"], "cpu", masks=["classes", tmp_path / "instances"], pack="tar", workers=1)
    with tarfile.open(dst / "shard-000000.tar") as shard:
        first, second = (pixels_of(shard.extractfile(f"000000000.{name}.png")) for name in ("mask", "mask2"))
    assert np.array_equal(first, CLASSES[::-1]) and np.array_equal(second, noise(5, (HEIGHT, WIDTH))[::-1])


def test_each_split_may_name_its_own_folder(src):
    lay_out(src, "train/img/1.jpg val/img/1.jpg val/img/2.jpg", "train/x/1.png val/x/1.png")
    found = find(src, masks=["train/x", "val/x"]).labelling
    assert [[each.name for each in found.tickets(f"{split}/img/1.jpg")] for split in ("train", "val")] == [
        ["train/x/1.png"],
        ["val/x/1.png"],
    ]
    (missing,) = found.tickets("val/img/2.jpg")
    assert (missing.name, missing.is_present) == ("val/x/2", False)


def test_another_splits_masks_are_not_lent_to_an_image(src, tmp_path):
    lay_out(src / "val", "1.jpg 2.jpg", "")
    lay_out(tmp_path / "gt", "", "train/1.png train/2.png val/1.png val/2.png")
    with pytest.raises(PixmillError, match="could be those in gt/train or gt/val"):
        find(src / "val", masks=tmp_path / "gt")
    assert followers(find(src, masks=tmp_path / "gt")) == {
        f"val/{n}.jpg": [f"gt/val/{n}.png"] for n in (1, 2)
    }


def test_a_few_images_find_their_masks_among_many(src, tmp_path):
    images(src, "0777.jpg")
    for number in range(1000):
        put(tmp_path / f"gt/{number:04}.png", "")
    assert followers(find(src, masks=tmp_path / "gt")) == {"0777.jpg": ["gt/0777.png"]}


def test_a_pattern_picks_one_kind(src):
    lay_out(src, "left/ulm/u_1_left.png", "fine/ulm/u_1_fine_ids.png")
    inputs = find(src, masks=["fine/*_ids.png", "none"])
    assert followers(inputs) == {"left/ulm/u_1_left.png": ["fine/ulm/u_1_fine_ids.png"]}


@pytest.mark.parametrize("asked", [(), "masks"])
def test_a_ticket_has_the_stored_version_and_its_files_mode_and_reads_through_src(src, asked):
    lay_out(src, "images/train/a.jpg", "masks/train/a.png")
    file = src / "masks/train/a.png"
    file.chmod(0o600)
    (ticket,) = find(src, masks=asked).labelling.tickets("images/train/a.jpg")
    status = file.stat()
    assert str(ticket.version) == f"('train/a.png', ({status.st_size}, {status.st_mtime_ns}), 0, 'masks')"
    assert (ticket.file, ticket.mode) == (("masks/train/a.png", status.st_size), 0o600)
    assert str(src).encode() not in pickle.dumps(ticket)
    assert np.array_equal(ticket.load(open_source(src)).values[0], REGIONS)
