"""Rotate and affine, against OpenCV and SciPy."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from chains import assert_same
from oracles import noise, typed_noise
from scipy import ndimage

from pixmill.engine import Affine, PerSample, Pipeline, PixmillError, Rotate
from pixmill.engine.batch import Batch
from pixmill.engine.chain import Chain
from pixmill.kernels import cpu
from pixmill.kernels.levels import PIXEL_TYPES
from pixmill.kernels.ops import Form


def applied(steps, sample, **marks):
    form = Form(np.array([sample.shape[:3]]), sample.shape[-1], sample.dtype)
    return Chain(steps).apply(replace(Batch.of("image", form), **marks))


@pytest.mark.parametrize("degrees", [15, -100.5, 45, 360])
@pytest.mark.parametrize(("method", "flag"), [("bilinear", cv2.INTER_LINEAR), ("nearest", cv2.INTER_NEAREST)])
def test_rotate_is_opencvs(device, degrees, method, flag):
    picture, turn = noise(70, 301, 3), cv2.getRotationMatrix2D((150, 34.5), degrees, 1)
    [result] = Pipeline([Rotate(degrees, method=method, fill=(9, 99, 199))], device)([picture])
    errors = abs(
        result.astype(int) - cv2.warpAffine(picture, turn, (301, 70), flags=flag, borderValue=(9, 99, 199))
    )
    assert errors.max() <= 1 if method == "bilinear" else (errors > 0).mean() < 0.001


@pytest.mark.parametrize("dtype", PIXEL_TYPES, ids=str)
def test_affine_is_scipys_on_every_type(device, dtype):
    frames = typed_noise(dtype.name, 2, 31, 40, 3)
    step = Affine(rotate=20, scale=1.3, translate=(0.1, -0.2), shear=(10, -5), fill=3)
    [result] = Pipeline([step], device)([frames])
    along_x, along_y = np.tan(np.radians([10, -5]))
    forward = (
        np.array([[1, along_x], [0, 1]])
        @ [[1, 0], [along_y, 1]]
        @ cv2.getRotationMatrix2D((0, 0), 20, 1.3)[:, :2]
    )
    back, centre = np.linalg.inv(forward)[::-1, ::-1], np.array([15, 19.5])
    offset = centre - back @ np.add(centre, (-0.2 * 31, 0.1 * 40))
    for z, c in np.ndindex(2, 3):
        plane = frames[z, ..., c].astype(float)
        expected = ndimage.affine_transform(plane, back, offset, order=1, mode="grid-constant", cval=3)
        slack = {"uint8": 0.6, "float16": 1e-3 * abs(plane).max()}.get(dtype.name, 0.5 * (dtype.kind != "f"))
        assert abs(result[z, ..., c] - expected).max() <= slack + 1e-6 * abs(plane).max()


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_quarter_turns_are_exact_even_beside_nan(device, dtype):
    volume = typed_noise(dtype, 2, 30, 47, 3)
    if dtype == "float32":
        volume[:, ::7, ::5] = np.nan
    turns = PerSample([0, 90, 180, -90, 30])
    results = Pipeline([Rotate(turns, expand=True)], device, volume=True)([volume] * 5)
    assert_same(results[:4], [np.rot90(volume, k, (1, 2)) for k in range(4)])
    assert results[4].shape == (2, 50, 56, 3)


def test_a_quarter_turn_by_chance_changes_only_those_sizes(device):
    picture = noise(5, 8, 3)
    results = Pipeline([Rotate(90, expand=True, p=PerSample([1, 0]))], device)([picture] * 2)
    assert_same(results, [np.rot90(picture), picture])


def test_transparent_colours_do_not_bleed_and_corners_are_transparent():
    sample = np.full((1, 20, 20, 4), (200, 0, 0, 255), np.uint8)
    sample[:, :, 10:] = 0, 255, 0, 0
    [result] = cpu.run(applied(["rotate:30"], sample, alpha=True).plan, [sample])
    assert {tuple(pixel[:3]) for pixel in result[result[..., 3] > 0].tolist()} == {(200, 0, 0)}
    assert result[0, 0, 0, 3] == 0 < (result[..., 3] % 255 > 0).sum()


def test_no_data_fills_the_corners_and_is_not_mixed_in():
    sample = np.full((1, 20, 20, 1), 500, np.int16)
    sample[:, 8:12] = -9999
    [result] = cpu.run(applied(["rotate:30"], sample, nodata=-9999).plan, [sample])
    assert np.unique(result).tolist() == [-9999, 500]
    assert result[0, 0, 0] == result[0, 10, 10] == -9999


def test_a_crop_reads_little_more_than_its_own_source():
    [only] = applied(["rotate:45", "crop:10"], noise(1, 200, 200, 1)).plan
    assert only.reads.size.tolist() == [[1, 14, 14]]


def test_positions_that_would_overflow_are_refused():
    with pytest.raises(PixmillError, match="affine: cannot shrink so long a side"):
        applied(["affine:scale=0.01"], np.broadcast_to(np.uint8(0), (1, 1, 2**24, 1)))


@pytest.mark.parametrize("dtype", [bool, np.int64])
def test_a_mask_of_any_type_moves_as_nearest_pixels_do(dtype):
    mask = noise(2, 40, 50, 1) % 2
    steps = [
        "crop:36",
        "rotate:25:method=nearest",
        "pad:50:border=wrap",
        "affine:shear=9:method=nearest",
        "crop:20",
    ]
    batch = applied(steps, mask)
    assert_same(
        [batch.motions[0].carry(mask[..., 0].astype(dtype))],
        [cpu.run(batch.plan, [mask])[0][..., 0].astype(dtype)],
    )
