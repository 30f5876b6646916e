import numpy as np
import pytest
from chains import assert_same
from oracles import noise, ragged

from pixmill.engine import Crop, Pipeline


def start_of(step, length, device="cpu"):
    return int(Pipeline([step], device)([np.arange(length, dtype=np.uint8)[None]])[0][0, 0])


def test_takes_the_middle(device):
    images = [noise(10, 20, 3), noise(4, 6, 3), noise(57, 131, 3)]
    expected = [images[0][3:7, 7:13], images[1], images[2][27:31, 63:69]]
    assert_same(Pipeline(["crop:6x4"], device)(images), expected)


@pytest.mark.parametrize(
    ("rounding", "starts"), [("round", [1, 2, 3, 4]), ("truncate", [0, 1, 2, 3]), ("even", [0, 2, 2, 4])]
)
def test_rounding_of_an_odd_margin(rounding, starts):
    assert [start_of(Crop((4, 1), rounding=rounding), 4 + spare) for spare in (1, 3, 5, 7)] == starts


@pytest.mark.parametrize(("pos", "start"), [(0, 0), (0.7, 3), (1, 5)])
def test_position_is_a_float32(pos, start):
    assert start_of(Crop((4, 1), pos), 9) == start


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("outside=pad", [9, 9, 1, 2, 3, 4, 5, 9]),
        ("outside=pad:rounding=truncate", [9, 1, 2, 3, 4, 5, 9, 9]),
        ("outside=pad:rounding=even", [9, 1, 2, 3, 4, 5, 9, 9]),
        ("outside=pad:at=3,0", [4, 5, 9, 9, 9, 9, 9, 9]),
        ("outside=pad:at=-20,0", [9] * 8),
        ("outside=trim", [1, 2, 3, 4, 5]),
        ("outside=trim:at=-6,0", [1, 2]),
    ],
)
def test_window_larger_than_the_input(device, arguments, expected):
    [result] = Pipeline([f"crop:8x1:fill=9:{arguments}"], device)([np.uint8([[1, 2, 3, 4, 5]])])
    assert result.tolist() == [expected]


def test_padding_per_channel(device):
    images, expected = ragged(), []
    for image in images:
        canvas = np.full((100, 150, 3), (1, 255, 0), np.uint8)
        canvas[2 : 2 + image.shape[0], 5 : 5 + image.shape[1]] = image
        expected.append(canvas[:40, :33])
    assert_same(Pipeline(["crop:33x40:at=-5,-2:outside=pad:fill=1,300,-4"], device)(images), expected)


@pytest.mark.parametrize("volume", [False, True])
def test_depth_crops_slices_or_time(device, volume):
    stack = noise(6, 8, 10, 3)
    assert_same(Pipeline(["crop:4x2x3:at=1,5,2"], device, volume)([stack]), [stack[2:5, 5:7, 1:5]])
    assert_same(Pipeline(["crop:4x2:at=1,5"], device, volume)([stack]), [stack[:, 5:7, 1:5]])


def test_depth_is_ignored_on_images():
    image = noise(8, 10, 3)
    assert_same(Pipeline(["crop:4x2x3:at=1,5,2"], "cpu")([image]), [image[5:7, 1:5]])


def test_random_position_reaches_every_corner():
    batch = np.tile(np.arange(16, dtype=np.uint8).reshape(4, 4), (200, 1, 1))
    corners = Pipeline(["crop:2:pos=random"], "cpu")(batch)[:, 0, 0]
    assert set(corners.tolist()) == {0, 1, 2, 4, 5, 6, 8, 9, 10}
