from itertools import permutations

import numpy as np
import pytest
from chains import assert_same
from oracles import noise, ragged

from pixmill.engine import Normalize, Pipeline

IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def imagenet(image, dtype):
    return ((image / 255 - IMAGENET_MEAN) / IMAGENET_STD).astype(dtype).transpose(2, 0, 1)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_preset_gives_torchvision_tensors(device, dtype):
    results = Pipeline([f"normalize:preset=imagenet:dtype={dtype}"], device)(ragged())
    assert_same(results, [imagenet(image, dtype) for image in ragged()])


def test_unit_1_takes_torchvision_numbers():
    results = Pipeline([Normalize(IMAGENET_MEAN, IMAGENET_STD, unit=1)], "cpu")(ragged())
    assert_same(results, [imagenet(image, "float32") for image in ragged()])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("std=2:dtype=uint8", np.uint8([0, 0, 2, 2, 128])),
        ("mean=3:scale=2:shift=1:dtype=uint8", np.uint8([0, 0, 1, 5, 255])),
        ("mean=3:scale=50:dtype=int8", np.int8([-128, -100, 0, 100, 127])),
        ("scale=1000:dtype=float16", np.float16([0, 1000, 3000, 5000, np.inf])),
    ],
)
def test_types_round_to_even_and_saturate(device, arguments, expected):
    [result] = Pipeline([f"normalize:{arguments}"], device)([np.uint8([[0, 1, 3, 5, 255]])])
    assert_same([result], [expected[None, None]])


@pytest.mark.parametrize("letters", ["hwc", "fhwc", "dhwc"])
def test_every_layout(letters):
    sample = noise(*(2, 5, 7, 3)[-len(letters) :])
    for layout in map("".join, permutations(letters)):
        [result] = Pipeline([Normalize(layout=layout)], "cpu", volume="d" in letters)([sample])
        assert_same([result], [np.einsum(f"{letters}->{layout}", sample).astype(np.float32)], layout)
        assert result.flags.c_contiguous


@pytest.mark.parametrize(
    ("step", "volume", "order"),
    [
        ("normalize", False, (0, 3, 1, 2)),
        ("normalize", True, (3, 0, 1, 2)),
        ("cmn:layout=wchf", False, (2, 3, 1, 0)),
    ],
)
def test_layouts_of_stacks(device, step, volume, order):
    stack = noise(2, 5, 7, 3)
    assert_same(Pipeline([step], device, volume)([stack]), [stack.transpose(order).astype(np.float32)])


@pytest.mark.parametrize(("channels", "padded"), [(1, 1), (2, 2), (3, 4), (4, 4), (5, 8)])
def test_channels_are_padded_with_zero_to_a_power_of_two(channels, padded):
    image = noise(4, 6, channels)
    results = Pipeline(["normalize:shift=1:pad-channels=true:layout=hwc"], "cpu")([image])
    assert_same(results, [np.pad(image + np.float32(1), [(0, 0), (0, 0), (0, padded - channels)])])


def test_crop_mirror_normalize(device):
    images = [noise(40, 61, 3), noise(24, 33, 3)]
    results = Pipeline(["cmn:33x24:mirror=true:preset=imagenet:dtype=float16"], device)(images)
    assert_same(results, [imagenet(part[:, ::-1], "float16") for part in (images[0][8:32, 14:47], images[1])])


def test_padding_is_mirrored_but_not_normalized(device):
    step = "cmn:8x1:outside=pad:fill=-0.5:mirror=true:scale=10"
    [result] = Pipeline([step], device)([np.uint8([[1, 2, 3, 4, 5]])])
    assert result.tolist() == [[[-0.5, 50, 40, 30, 20, 10, -0.5, -0.5]]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("2x1:outside=pad:fill=7", [[7, 7, 7, 7], [1, 2, 3, 7]]),
        ("2x1:outside=pad:fill=4,5,6", [[4, 5, 6, 0], [1, 2, 3, 0]]),
        ("2x1:outside=pad:fill=4,5,6,300", [[4, 5, 6, 255], [1, 2, 3, 255]]),
        ("1x1:fill=7", [[1, 2, 3, 0]]),
    ],
)
def test_fill_of_an_added_channel(device, arguments, expected):
    step = f"cmn:{arguments}:pad-channels=true:layout=hwc:dtype=uint8"
    assert Pipeline([step], device)([np.uint8([[[1, 2, 3]]])])[0].tolist() == [expected]


def test_random_mirror_takes_about_half():
    batch = np.tile(np.uint8([[0, 1]]), (400, 1, 1))
    assert 170 < Pipeline(["cmn:mirror=random"], "cpu")(batch)[:, 0, 0, 0].sum() < 230
