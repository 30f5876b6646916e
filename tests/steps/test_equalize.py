import numpy as np
import oracles
import pytest
from chains import assert_same, random_pixels
from oracles import noise, ragged

from pixmill.engine import Pipeline


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_gives_opencv_bytes(device, channels):
    rng = np.random.default_rng(channels)
    images = ragged(channels) + [random_pixels(rng, (*rng.integers(1, 24, 2), channels)) for _ in range(200)]
    assert_same(Pipeline(["equalize"], device)(images), list(map(oracles.equalize, images)))


def test_constant_channel_is_unchanged(device):
    image = noise(9, 9, 3)
    image[..., 1] = 77
    [result] = Pipeline(["equalize"], device)([image])
    assert (result[..., 1] == 77).all()
    assert (result[..., 0].min(), result[..., 0].max()) == (0, 255)


def test_the_product_is_float32(device):
    row = np.array([[3] + [50] * 7 + [90] * 7], np.uint8)
    assert Pipeline(["equalize"], device)([row])[0].tolist() == [[0] + [127] * 7 + [255] * 7]


def test_frames_have_their_own_tables_and_a_volume_has_one(device):
    stack = noise(4, 15, 22, 3) // np.array([1, 2, 5, 9], np.uint8).reshape(-1, 1, 1, 1)
    assert_same(Pipeline(["equalize"], device)([stack])[0], list(map(oracles.equalize, stack)))
    assert_same(Pipeline(["equalize"], device, volume=True)([stack]), [oracles.equalize(stack)])


def test_counts_beyond_sixteen_bits(device):
    image = noise(700, 901, 3) // 64
    assert_same(Pipeline(["equalize"], device)([image]), [oracles.equalize(image)])
