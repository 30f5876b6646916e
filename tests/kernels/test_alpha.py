"""An image file's alpha is not a colour."""

import numpy as np
import oracles
import pytest
from chains import Case, assert_same
from oracles import noise
from PIL import Image
from random_ops import run_plan
from scipy import ndimage


def run_on_picture(chain, picture, device):
    case = Case(tuple(chain.split()), [picture], "image")
    return run_plan(case.applied(alpha=True).plan, case.blocks, device)[0][0]


def test_equalize_and_filter_leave_it_alone(device):
    picture = noise(21, 34, 4) // 2 + 1
    colours = oracles.correlate(oracles.equalize(picture[..., :3]), [[0, 1, 0], [1, -4, 1], [0, 1, 0]])
    expected = np.dstack([oracles.to_uint8(colours), picture[..., 3]])
    assert_same([run_on_picture("equalize filter:laplace", picture, device)], [expected])
    assert_same(
        [run_on_picture("equalize filter:laplace:mode=valid", picture, device)], [expected[1:-1, 1:-1]]
    )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("step", ["blur:5", "gaussian:2", "filter:sharpen", "resize:17x40:method=bicubic"])
def test_a_hidden_colour_never_shows(device, step, dtype):
    white = {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]
    logo = np.dstack([noise(30, 30, 3), np.zeros((30, 30))]) / 255
    logo[8:21, 8:21] = 0.8, 0.4, 0.2, 1
    result = run_on_picture(step, (logo * white).round(3).astype(dtype), device) / white
    assert np.abs(result[(result[..., 3] > 0.4) & (result[..., 3] <= 1), :3] - (0.8, 0.4, 0.2)).max() < 0.08


def test_blur_weighs_colours_by_it(device):
    picture = noise(21, 34, 2).astype(float)
    weighed, alpha = (
        ndimage.uniform_filter(each, 3, mode="mirror") for each in (picture.prod(2), picture[..., 1])
    )
    result = run_on_picture("blur:3", picture.astype(np.uint8), device)
    assert np.abs(result - np.dstack([weighed / alpha, alpha])).max() < 0.501


@pytest.mark.parametrize(("channels", "premultiplied"), [(2, "La"), (4, "RGBa")])
def test_resize_premultiplies_as_pillow_does(device, channels, premultiplied):
    pixels = noise(40, 34, channels)
    pixels[:9, :, -1], pixels[-9:, :, -1] = 0, 255
    picture = Image.fromarray(pixels)
    for width, height in [(21, 55), (33, 12)]:
        expected = oracles.resize_picture(picture.convert(premultiplied), width, height, "bicubic")
        result = run_on_picture(f"resize:{width}x{height}:method=bicubic", pixels, device)
        assert_same([result], [np.asarray(expected.convert(picture.mode))])
    assert_same([run_on_picture("resize:34x40:method=bicubic", pixels, device)], [pixels])


def test_nearest_does_not_premultiply():
    picture = noise(21, 34, 4)
    result = run_on_picture("resize:9:method=nearest", picture, "cpu")
    assert_same([result], [oracles.resize(picture, 9, 9, "nearest")])


def test_letterbox_pads_opaquely():
    assert run_on_picture("letterbox:8", noise(2, 8, 4), "cpu")[0, 0].tolist() == [114, 114, 114, 255]
