"""An image file's alpha is not a colour."""

import numpy as np
import oracles
import pytest
from chains import Case, assert_same
from oracles import noise
from PIL import Image
from random_ops import run_plan


def run_on_picture(chain, picture, device):
    case = Case(tuple(chain.split()), [picture], "image")
    return run_plan(case.applied(alpha=True).plan, case.blocks, device)[0][0]


def test_equalize_and_filter_leave_it_alone(device):
    picture = noise(21, 34, 4) // 2
    colours = oracles.correlate(oracles.equalize(picture[..., :3]), [[0, 1, 0], [1, -4, 1], [0, 1, 0]])
    expected = np.dstack([oracles.to_uint8(colours), picture[..., 3]])
    assert_same([run_on_picture("equalize filter:laplace", picture, device)], [expected])
    assert_same(
        [run_on_picture("equalize filter:laplace:mode=valid", picture, device)], [expected[1:-1, 1:-1]]
    )


def test_blur_softens_it():
    picture = noise(21, 34, 2)
    assert_same([run_on_picture("blur:3", picture, "cpu")], [oracles.blur(picture, (3, 3))])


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
