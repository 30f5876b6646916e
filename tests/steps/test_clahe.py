import cv2
import numpy as np
import pytest
from chains import assert_same
from oracles import noise

from pixmill.engine import Clahe, PerSample, Pipeline, PixmillError


def dull(height, width, *channels):
    """A slope under grain, so that tiles differ and their histograms are clipped."""
    slope = np.add.outer(np.arange(height) * 50 // height, np.arange(width) * 90 // width).astype(np.uint8)
    return (slope[..., None] if channels else slope) + noise(height, width, *channels) // 8


def assert_near(result, wanted, levels):
    assert result.dtype == wanted.dtype
    np.testing.assert_allclose(result.astype(int), wanted, atol=levels, rtol=0)
    assert (result != wanted).mean() < 0.05


@pytest.mark.parametrize(("clip", "across", "down"), [(2, 8, 8), (0.5, 3, 5), (40, 1, 2)])
def test_grey_is_opencvs(device, clip, across, down):
    images = [dull(*size) for size in [(120, 480), (117, 203), (120, 101), (9, 11), (3, 2), (130, 900)]]
    for image, result in zip(images, Pipeline([Clahe(clip, (across, down))], device)(images), strict=True):
        wanted = cv2.createCLAHE(clip, (across, down)).apply(image)
        np.testing.assert_allclose(result.astype(int), wanted, atol=1, rtol=0)
        assert image.size < 1000 or (result != wanted).mean() < 0.03


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
def test_sixteen_bits_are_opencvs_from_the_lowest_level(device, dtype):
    image, lowest = dull(67, 90) * np.uint16(300) + noise(67, 90, seed=1), np.iinfo(dtype).min
    [result] = Pipeline("clahe:300:tiles=3x2", device)([(image.astype(int) + lowest).astype(dtype)])
    wanted = cv2.createCLAHE(300, (3, 2)).apply(image)
    assert_near((result.astype(int) - lowest).astype(np.uint16), wanted, 1)


def test_colour_is_changed_by_its_luma(device):
    image = dull(75, 130, 3) + np.uint8([40, 0, 20])
    ycrcb = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    ycrcb[..., 0] = cv2.createCLAHE(2).apply(ycrcb[..., 0])
    [result] = Pipeline("clahe", device)([image])
    np.testing.assert_allclose(result.astype(int), cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB), atol=2, rtol=0)


def test_bands_planes_and_samples_are_each_alone(device):
    stack = np.stack([dull(40, 56, 2), 255 - dull(40, 56, 2)])
    results = Pipeline([Clahe(PerSample([9, 30]), 2)], device, volume=True)([stack] * 2)
    for clip, result in zip((9, 30), results, strict=True):
        planes = list(stack.transpose(0, 3, 1, 2).reshape(4, 40, 56))
        assert_same(
            result.transpose(0, 3, 1, 2).reshape(4, 40, 56), Pipeline([Clahe(clip, 2)], "cpu")(planes)
        )


def test_floats_are_refused():
    with pytest.raises(PixmillError, match=r"clahe: float32 has too many levels.*rescale"):
        Pipeline("clahe", "cpu")([np.zeros((9, 9), np.float32)])
