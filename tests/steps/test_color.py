"""color, gray and invert, against Pillow, OpenCV and plain arithmetic."""

import cv2
import numpy as np
import pytest
from chains import assert_same
from oracles import TYPES, noise, typed_noise
from PIL import Image, ImageEnhance

from pixmill.engine import Color, PerSample, Pipeline, PixmillError

IMAGE = np.concatenate([noise(20, 141, 3), noise(20, 141, 3) // 4 + 150, noise(3, 141, 1).repeat(3, axis=2)])


def assert_near(result, wanted, levels):
    np.testing.assert_allclose(result.astype(float), np.asarray(wanted, float), atol=levels, rtol=0)


def jittered(shares, brightness=1, contrast=1, saturation=1, gamma=1, hue=0):
    """The definitions in float64, with OpenCV's HSV."""

    def blended(other, factor):
        return np.clip(factor * shares + (1 - factor) * other, 0, 1)

    luma = [[0.299], [0.587], [0.114]]
    shares = blended(0, brightness)
    shares = blended((shares @ luma).mean(), contrast)
    shares = blended(shares @ luma, saturation) ** gamma
    hsv = cv2.cvtColor(shares.astype(np.float32), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * hue) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


@pytest.mark.parametrize(
    ("name", "enhancer"), [("brightness", "Brightness"), ("contrast", "Contrast"), ("saturation", "Color")]
)
def test_factors_are_pillows(device, name, enhancer):
    factors = [0, 0.6, 1, 1.3, 2]
    results = Pipeline([Color(**{name: PerSample(factors)})], device)([IMAGE] * len(factors))
    for factor, result in zip(factors, results, strict=True):
        assert_near(result, getattr(ImageEnhance, enhancer)(Image.fromarray(IMAGE)).enhance(factor), 1)
    assert_same([results[2]], [IMAGE])


@pytest.mark.parametrize(
    ("name", "values"), [("hue", np.linspace(-0.5, 0.5, 21)), ("gamma", [0.2, 0.8, 2.2, 9])]
)
def test_hue_and_gamma(device, name, values):
    results = Pipeline([Color(**{name: PerSample(values)})], device)([IMAGE] * len(values))
    for value, result in zip(values, results, strict=True):
        assert_near(result, 255 * jittered(IMAGE / 255, **{name: value}), 0.501)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535)])
def test_all_five_in_their_order(device, dtype, white):
    values = {"brightness": 1.2, "contrast": 0.7, "saturation": 1.4, "gamma": 1.5, "hue": -0.1}
    [result] = Pipeline([Color(**values)], device)([IMAGE.astype(dtype) * (white // 255)])
    assert_near(result, white * jittered(IMAGE / 255, **values), 0.5 + white * 2e-6)


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
def test_signed_values_and_floats_are_scaled_about_zero_and_not_clamped(device, dtype):
    heights = typed_noise("float32", 9, 20).astype(dtype) * 10
    [result] = Pipeline("color:brightness=2:contrast=0.5", device)([heights])
    assert_near(result, heights + heights.mean(dtype=float), 1e-3 if dtype == "float32" else 0.501)


def test_gamma_on_floats_keeps_signs_and_what_is_not_finite(device):
    values = np.float32([[0, 1e-20, 0.25, 1, 900, -4, np.inf, np.nan]])
    [result] = Pipeline("color:gamma=0.5", device)([values])
    np.testing.assert_allclose(result, np.sign(values) * np.sqrt(abs(values)), rtol=3e-6)


def test_contrast_is_about_each_frames_mean_or_the_volumes(device):
    stack = np.uint8([10, 30, 100, 200]).reshape(2, 1, 2, 1)
    for volume, means in (False, [20, 20, 150, 150]), (True, [85] * 4):
        assert Pipeline("color:contrast=0", device, volume)([stack])[0].ravel().tolist() == means


def test_gray_is_opencvs_in_every_channel(device):
    [result] = Pipeline("gray", device)([IMAGE])
    assert_near(result[..., 0], cv2.cvtColor(IMAGE, cv2.COLOR_RGB2GRAY), 1)
    assert result.shape == IMAGE.shape and (result == result[..., :1]).all()


def test_grey_has_no_saturation_or_hue_and_other_bands_are_refused():
    assert_same(Pipeline("gray color:saturation=2:hue=0.3", "cpu")([noise(5, 6)]), [noise(5, 6)])
    with pytest.raises(PixmillError, match=r"gray: needs RGB or grey.*5 bands"):
        Pipeline("gray", "cpu")([noise(5, 6, 5)])


@pytest.mark.parametrize("dtype", TYPES)
def test_invert(device, dtype):
    image = typed_noise(dtype, 9, 20, 3)
    assert_same(Pipeline("invert", device)([image]), [1 - image if image.dtype.kind == "f" else ~image])


@pytest.mark.parametrize(
    "step", ["color:brightness=2", "color:contrast=2", "gray", "invert", "noise:9", "erase"]
)
def test_samples_that_p_leaves_out_keep_their_bytes(device, step):
    results = Pipeline(f"{step}:p=0.5", device)([IMAGE] * 40)
    assert 10 < sum(np.array_equal(result, IMAGE) for result in results) < 30


@pytest.mark.parametrize("argument", ["brightness=-1", "hue=0..0.6", "gamma=0"])
def test_a_bad_value_is_refused_by_name(argument):
    with pytest.raises(PixmillError, match=f"color: {argument.split('=')[0]} must be a number from"):
        Pipeline(f"color:{argument}", "cpu")
