import cv2
import numpy as np
import pytest
from chains import BORDERS, assert_same, random_kernel
from oracles import SCIPY_MODES, assert_rounds, correlate, noise, ragged, to_uint8
from scipy import ndimage

from pixmill.engine import Filter, PerSample, Pipeline

DENSE_SLACK = 1 / 32
SEPARABLE_SLACK = 1 / 8
BINOMIAL = np.array([1, 6, 15, 20, 15, 6, 1])


def weights(*extent, seed=0):
    """Neither separable nor exact, of both signs, and summing to about 1."""
    values = np.random.default_rng([seed, *extent]).uniform(-0.4, 1, extent)
    return (values / np.abs(values).sum() * 1.3).astype(np.float32)


def test_sharpen_gives_opencv_bytes(device):
    images, kernel = ragged(), np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
    assert_same(Pipeline(["filter:sharpen"], device)(images), [cv2.filter2D(im, -1, kernel) for im in images])


def test_sobel_kernels_are_opencv_derivatives():
    image = noise(20, 30)
    for name, order in {"sobel-x": (1, 0), "sobel-y": (0, 1)}.items():
        results = Pipeline([f"filter:{name}:dtype=float32"], "cpu")([image])
        assert_same(results, [cv2.Sobel(image, cv2.CV_32F, *order)])


@pytest.mark.parametrize(("side", "channels"), [(3, 1), (5, 3), (11, 4)])
def test_real_weights_are_within_rounding_of_scipy(device, side, channels):
    images, kernel = ragged(channels), weights(side, side)
    for image, result in zip(images, Pipeline([Filter(kernel)], device)(images), strict=True):
        exact = ndimage.correlate(image.astype(float), kernel[..., None].astype(float), mode="mirror")
        assert_rounds(result, exact, DENSE_SLACK)


@pytest.mark.parametrize("border", BORDERS)
def test_borders_and_anchors_are_scipys(border):
    image, kernel = noise(9, 14), np.arange(12).reshape(3, 4) - 3
    results = Pipeline([Filter(kernel, (3, 0), border, 77, dtype="float32")], "cpu")([image])
    mode = SCIPY_MODES[border]
    assert_same(results, [ndimage.correlate(image, kernel, np.float32, mode, cval=77, origin=(-1, 1))])


def test_normalized_whole_numbers_are_exact(device):
    images, kernel = ragged(5), np.array([[1, 2, 0, 1], [3, -1, 4, 2]])
    step = Filter(kernel, anchor=(0, 1), border="constant", fill=(1, 2, 3, 250, 9), normalize=True)
    sums = [correlate(image, kernel, (1, 0), "constant", step.fill) for image in images]
    assert_same(Pipeline([step], device)(images), [to_uint8(total / 12) for total in sums])


def test_separable_whole_numbers_are_exact(device):
    images, kernel = ragged(), np.outer(BINOMIAL, BINOMIAL)
    results = Pipeline([Filter(kernel, normalize=True)], device)(images)
    assert_same(results, [to_uint8(correlate(image, kernel) / 4096) for image in images])


def test_separable_reals(device):
    images, kernel = ragged(2), np.outer(weights(9), weights(12))
    for image, result in zip(images, Pipeline([Filter(kernel, border="wrap")], device)(images), strict=True):
        assert_rounds(result, correlate(image, kernel, border="wrap"), SEPARABLE_SLACK)


def test_float32_adds_its_products_in_order_and_is_not_clamped(device):
    image, kernel = noise(23, 41, 3), weights(3, 4) * np.float32(-9)
    total = np.zeros((21, 38, 3), np.float32)
    for (j, i), weight in np.ndenumerate(kernel):
        total += weight * image[j : j + 21, i : i + 38]
    assert total.min() < -255
    assert_same(Pipeline([Filter(kernel, mode="valid", dtype="float32")], device)([image]), [total])


def test_valid_mode_ignores_anchor_and_border(device):
    images, kernel = [noise(2, 3, 3), noise(30, 47, 3)], np.array([[1, -1, 0], [0, 2, -1]])
    results = Pipeline([Filter(kernel, (2, 1), "wrap", mode="valid")], device)(images)
    assert_same(results, [to_uint8(correlate(image, kernel, (0, 0)))[:-1, :-2] for image in images])


def test_volume(device):
    volumes, kernel = [noise(7, 18, 35, 1), noise(1, 2, 3, 1)], weights(3, 3, 3)
    for volume, result in zip(volumes, Pipeline([Filter(kernel)], device, True)(volumes), strict=True):
        assert_rounds(result, correlate(volume, kernel), DENSE_SLACK)


def test_each_sample_has_its_own_kernel_and_anchor(device):
    images = [noise(20, 31, 3), noise(8, 8, 3), noise(33, 12, 3)]
    kernels, anchors = [weights(3, 3), weights(1, 1), weights(45, 40)], [(2, 0), (0, 0), (7, 44)]
    results = Pipeline([Filter(PerSample(kernels), PerSample(anchors), "clamp")], device)(images)
    for image, kernel, anchor, result in zip(images, kernels, anchors, results, strict=True):
        assert_rounds(result, correlate(image, kernel, anchor[::-1], "clamp"), DENSE_SLACK)


def test_each_frame_has_its_own_kernel(device):
    frames, kernels = noise(3, 17, 22, 3), weights(3, 3, 3) * 3
    [result] = Pipeline([Filter(kernels, per_frame=True)], device)([frames])
    assert_rounds(result, np.stack(list(map(correlate, frames, kernels))), DENSE_SLACK)


def test_weights_too_large_for_integers_saturate(device):
    image, kernel = noise(12, 19, 1), np.array([[-1e12, 1e12]])
    assert_same(Pipeline([Filter(kernel)], device)([image]), [to_uint8(correlate(image, kernel))])


def test_zero_kernel_gives_black():
    assert not Pipeline([Filter(np.zeros((7, 7)))], "cpu")([noise(9, 9)])[0].any()


@pytest.mark.parametrize("seed", range(120))
def test_random_kernels(seed):
    rng = np.random.default_rng(seed)
    axes, channels, border = 2 + (seed % 4 == 0), rng.integers(1, 6), BORDERS[seed % 5]
    extent = rng.integers(1, 14 if axes == 2 else 6, axes)
    kernel, anchor, fill = random_kernel(rng, extent), rng.integers(0, extent), rng.integers(0, 256, channels)
    sample = noise(*rng.integers(1, 30 if axes == 2 else 12, axes), channels)
    [result] = Pipeline([Filter(kernel, anchor[::-1], border, fill)], "cpu", volume=axes == 3)([sample])
    assert_rounds(result, correlate(sample, kernel, anchor, border, fill), SEPARABLE_SLACK)


def test_tall_image_has_no_seams():
    image, kernel = noise(700, 900, 3), weights(5, 5)
    [result] = Pipeline([Filter(kernel)], "cpu")([image])
    assert_rounds(result, cv2.filter2D(image.astype(float), -1, kernel.astype(float)), DENSE_SLACK)
