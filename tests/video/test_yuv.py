import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pixmill.engine.codecs.video import yuv

BT601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
OFFSETS = [16, 128, 128]
SIDES = st.integers(1, 70)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, dtype=np.uint8)


@given(SIDES, SIDES)
def test_to_rgb_is_the_standards_formula_on_interpolated_chroma(height, width):
    luma, chroma = noise(height, width), noise(2, (height + 1) // 2, (width + 1) // 2)
    at = np.meshgrid(np.arange(height) / 2 - 0.25, np.arange(width) / 2, indexing="ij")
    wide = [ndimage.map_coordinates(plane, at, float, order=1, mode="nearest") for plane in chroma]
    exact = (np.dstack([luma, *wide]) - OFFSETS) @ np.linalg.inv(BT601).T

    out = np.empty((height, width, 3), np.uint8)
    yuv.to_rgb([luma, *chroma], yuv.weights(0.299, 0.114, is_full_range=False), 16, out)
    assert np.abs(out - exact.clip(0, 255)).max() < 0.51


@given(SIDES, SIDES)
def test_from_rgb_is_the_standards_formula_with_averaged_chroma(height, width):
    pixels = noise(height, width, 3)
    exact = np.moveaxis(pixels @ BT601.T + OFFSETS, 2, 0)
    taps = np.outer([0, 1, 1], [1, 2, 1]) / 8
    wanted = [exact[0], *(ndimage.correlate(plane, taps, mode="nearest")[::2, ::2] for plane in exact[1:])]

    planes = [np.empty(plane.shape, np.uint8) for plane in wanted]
    yuv.from_rgb(pixels, yuv.weights(0.299, 0.114, is_full_range=False), 16, planes)
    for got, plane in zip(planes, wanted, strict=True):
        assert np.abs(got - plane).max() < 0.51
