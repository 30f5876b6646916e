"""median, dilate and erode, against SciPy."""

import numpy as np
import pytest
from chains import BORDERS, assert_same
from oracles import SCIPY_MODES, TYPES, noise, ragged, typed_noise
from scipy import ndimage

from pixmill.engine import Median, PerSample, Pipeline, PixmillError

FILTERS = {"median": ndimage.median_filter, "dilate": ndimage.maximum_filter, "erode": ndimage.minimum_filter}


def expected(step, pixels, *extent, border="reflect101", fill=0):
    wide = pixels.astype(np.float64)  # SciPy has no float16
    return FILTERS[step](wide, (*extent, 1), mode=SCIPY_MODES[border], cval=fill).astype(pixels.dtype)


@pytest.mark.parametrize("step", FILTERS)
@pytest.mark.parametrize(("width", "height"), [(3, 3), (5, 5), (4, 2), (9, 1), (11, 10), (35, 17)])
def test_gives_scipys_bytes(device, step, width, height):
    images = ragged()[:-1]
    results = Pipeline(f"{step}:{width}x{height}", device)(images)
    assert_same(results, [expected(step, image, height, width) for image in images])


@pytest.mark.parametrize("step", FILTERS)
@pytest.mark.parametrize("border", BORDERS)
def test_borders_in_planes_and_volumes(device, step, border):
    stack, arguments = noise(4, 9, 70, 2), f"border={border}:fill=99"
    frames, volume = Pipeline(f"{step}:3:{arguments}", device), f"{step}:3x3x3:{arguments}"
    assert_same(frames([stack]), [expected(step, stack, 1, 3, 3, border=border, fill=99)])
    results = Pipeline(volume, device, volume=True)([stack])
    assert_same(results, [expected(step, stack, 3, 3, 3, border=border, fill=99)])


@pytest.mark.parametrize("dtype", TYPES[1:])
@pytest.mark.parametrize(("step", "side"), [("median", 3), ("median", 8), ("erode", 5)])
def test_every_type(device, dtype, step, side):
    image = typed_noise(dtype, 13, 31, 5)
    assert_same(Pipeline(f"{step}:{side}", device)([image]), [expected(step, image, side, side)])


@pytest.mark.parametrize(("step", "pick"), [("median", np.nanmedian), ("dilate", np.nanmax)])
@pytest.mark.parametrize("side", [3, 9])
def test_nan_is_left_out_and_stays(device, step, pick, side):
    def picked(window):
        is_even = np.isfinite(window).sum() % 2 == 0
        return pick([*window, np.inf] if is_even and step == "median" else window)

    image = typed_noise("float32", 12, 14)
    image[noise(12, 14) < 60] = np.nan
    wanted = np.where(np.isnan(image), np.nan, ndimage.generic_filter(image, picked, side, mode="mirror"))
    assert_same(Pipeline(f"{step}:{side}", device)([image]), [wanted])


@pytest.mark.parametrize("step", ["median", "dilate"])
def test_a_range_draws_each_samples_window(device, step):
    image = noise(15, 16, 3)
    choices = [expected(step, image, side, side).tobytes() for side in (3, 5, 7)]
    results = Pipeline(f"{step}:3..7", device)([image] * 30)
    assert {result.tobytes() for result in results} == set(choices)


def test_a_window_for_each_sample(device):
    image = noise(15, 16, 3)
    results = Pipeline([Median(PerSample(["2x5", "3x1"]))], device)([image] * 2)
    assert_same(results, [expected("median", image, 5, 2), expected("median", image, 1, 3)])


@pytest.mark.parametrize(
    ("step", "message"),
    [("median:129", "129x129 is too large"), ("dilate:3x3x3", "--volume"), ("erode:0", "size must be")],
)
def test_refusals(step, message):
    with pytest.raises(PixmillError, match=message):
        Pipeline(step, "cpu")
