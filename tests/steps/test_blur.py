import cv2
import numpy as np
import oracles
import pytest
from chains import BORDERS, assert_same
from oracles import noise, ragged

from pixmill.engine import Blur, Pipeline


@pytest.mark.parametrize("size", [3, 7, 31])
def test_odd_windows_give_opencv_bytes(device, size):
    images = ragged()
    assert_same(Pipeline([Blur(size)], device)(images), [cv2.blur(image, (size, size)) for image in images])


@pytest.mark.parametrize("border", BORDERS)
def test_even_window_with_an_anchor_under_every_border(device, border):
    images = ragged()
    results = Pipeline([f"blur:4x6:anchor=0,4:border={border}:fill=10,200,255"], device)(images)
    assert_same(results, [oracles.blur(image, (6, 4), (4, 0), border, (10, 200, 255)) for image in images])


def test_ties_go_to_even_and_an_even_window_reaches_left(device):
    row = np.array([[0, 1, 2, 3, 100, 100]], np.uint8)
    [result] = Pipeline(["blur:2x1:border=clamp"], device)([row])
    assert result.tolist() == [[0, 0, 2, 2, 52, 100]]


def test_window_far_larger_than_the_image(device):
    images = [noise(5, 4, 2), noise(9, 14, 2)]
    results = Pipeline(["blur:301x150"], device)(images)
    assert_same(results, [oracles.blur(image, (150, 301)) for image in images])


def test_frames_never_mix(device):
    frames = noise(3, 20, 33, 3)
    assert_same(Pipeline(["blur:3"], device)([frames])[0], [cv2.blur(frame, (3, 3)) for frame in frames])


def test_volume_is_averaged_across_slices(device):
    volumes = [noise(6, 9, 21, 1), noise(1, 4, 3, 1)]
    results = Pipeline(["blur:3x5x4:border=wrap"], device, volume=True)(volumes)
    assert_same(results, [oracles.blur(volume, (4, 5, 3), border="wrap") for volume in volumes])


@pytest.mark.parametrize("seed", range(60))
def test_random_windows(seed):
    rng = np.random.default_rng(seed)
    extent, channels, border = rng.integers(1, 24, 2), rng.integers(1, 6), BORDERS[seed % 5]
    anchor, fill = rng.integers(0, extent), rng.integers(0, 256, channels)
    image = noise(*rng.integers(1, 40, 2), channels)
    results = Pipeline([Blur(extent[::-1], anchor[::-1], border, fill)], "cpu")([image])
    assert_same(results, [oracles.blur(image, extent, anchor, border, fill)])


@pytest.mark.parametrize(
    "size", ["1x1", "3x2", "10x10", "16x16", "15x17", "16x17", "129x2", "258x1", "2047x2047"]
)
def test_flat_images_stay_flat_at_every_level(size):
    levels = np.arange(256, dtype=np.uint8)[:: 85 if size == "2047x2047" else 1].reshape(-1, 1, 1, 1)
    assert_same(Pipeline([Blur(size)], "cpu")([levels]), [levels])


def test_tall_image_has_no_seams():
    image = noise(700, 900, 3)
    assert_same(Pipeline(["blur:5x9"], "cpu")([image]), [cv2.blur(image, (5, 9))])
