import math

import numpy as np
import pytest
from chains import BORDERS, assert_same
from oracles import SCIPY_MODES, assert_rounds, noise, ragged
from scipy import ndimage

from pixmill.engine import Gaussian, Pipeline

SLACK = 1 / 16


def scipy_gaussian(pixels, sigmas, radii=None, border="reflect101", fill=0):
    radii = radii or [math.ceil(3 * sigma) for sigma in sigmas]
    options = {"mode": SCIPY_MODES[border], "cval": fill, "radius": radii, "axes": range(len(sigmas))}
    return ndimage.gaussian_filter(pixels.astype(float), sigmas, **options)


@pytest.mark.parametrize("sigma", [0.5, 2, 11])
def test_is_within_rounding_of_scipy(device, sigma):
    images = ragged()
    for image, result in zip(images, Pipeline([Gaussian(sigma)], device)(images), strict=True):
        assert_rounds(result, scipy_gaussian(image, [sigma, sigma]), SLACK)


def test_volume_is_blurred_along_depth_too(device):
    volume = noise(9, 14, 23, 1)
    [result] = Pipeline(["gaussian:1:border=constant:fill=200"], device, volume=True)([volume])
    assert_rounds(result, scipy_gaussian(volume, [1, 1, 1], border="constant", fill=200), SLACK)


def test_frames_never_mix():
    frames, pipeline = noise(3, 14, 23, 3), Pipeline(["gaussian:1"], "cpu")
    assert_same(pipeline([frames])[0], pipeline(list(frames)))


@pytest.mark.parametrize("border", BORDERS)
def test_sigma_and_size_per_axis(border):
    image = noise(25, 31, 4)
    [result] = Pipeline([f"gaussian:1.5,0.7:size=5x9:border={border}:fill=90"], "cpu")([image])
    assert_rounds(result, scipy_gaussian(image, [0.7, 1.5], [4, 2], border, 90), SLACK)


@pytest.mark.parametrize(("size", "sigma"), [(3, 0.8), (7, 1.4), (11, 2.0)])
def test_sigma_follows_from_size(size, sigma):
    image = noise(25, 31, 1)
    [result] = Pipeline([Gaussian(size=size)], "cpu")([image])
    assert_rounds(result, scipy_gaussian(image, [sigma] * 2, [size // 2] * 2), SLACK)


@pytest.mark.parametrize("step", ["gaussian:size=1", "gaussian:0.01"])
def test_no_spread_is_the_identity(step):
    assert_same(Pipeline([step], "cpu")(ragged()), ragged())


@pytest.mark.parametrize("sigma", [0.3, 1, 2.7, 20])
def test_flat_images_stay_flat_at_every_level(sigma):
    levels = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1)
    assert_same(Pipeline([Gaussian(sigma)], "cpu")([levels]), [levels])
