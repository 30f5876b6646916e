import numpy as np
import oracles
import PIL
import pytest
from chains import METHODS, assert_same
from oracles import noise, ragged
from PIL import Image

from pixmill.engine import Pipeline, Resize


@pytest.mark.parametrize("method", METHODS)
def test_gives_pillow_bytes(device, method):
    images = [*ragged(), noise(300, 25, 3), noise(19, 90, 3), noise(50, 29, 3), noise(19, 29, 3)]
    results = Pipeline([f"resize:29x19:method={method}"], device)(images)
    assert_same(results, [oracles.resize(image, 29, 19, method) for image in images])


def test_shrinking_a_lot(device):
    images = [noise(900, 1500, 1), noise(3000, 7, 1)]
    assert_same(Pipeline(["resize:5x3"], device)(images), [oracles.resize(image, 5, 3) for image in images])


def test_frames_are_resized_alone(device):
    frames = noise(3, 20, 30, 4)
    [result] = Pipeline(["resize:41x13"], device)([frames])
    assert_same(result, [oracles.resize(frame, 41, 13) for frame in frames])


@pytest.mark.parametrize("method", METHODS)
def test_random_sizes(method):
    rng = np.random.default_rng(0)
    for _ in range(80):
        image, size = noise(*rng.integers(1, 150, 2), rng.integers(1, 6)), rng.integers(1, 150, 2).tolist()
        results = Pipeline([Resize(size, method=method)], "cpu")([image])
        assert_same(results, [oracles.resize(image, *size, method)], f"{image.shape} to {size}")


@pytest.mark.skipif(int(PIL.__version__.split(".")[0]) < 13, reason="earlier versions go horizontal first")
def test_order_of_the_passes_is_pillow_13s():
    image = noise(60, 40, 3)
    for size in [(35, 49), (35, 50), (35, 51), (50, 59), (50, 70), (10, 10)]:
        expected = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))
        assert_same(Pipeline([Resize(size)], "cpu")([image]), [expected], size)


@pytest.mark.parametrize(
    ("step", "shape", "expected"),
    [
        ("resize:short=256", (375, 500), (256, 341)),
        ("resize:short=7", (30, 20), (10, 7)),
        ("resize:long=100", (375, 500), (75, 100)),
        ("resize:long=10", (2, 300), (1, 10)),
        ("resize:short=256:upscale=false", (30, 20), (30, 20)),
        ("resize:25:upscale=false", (30, 20), (25, 20)),
    ],
)
def test_target_sizes(step, shape, expected):
    assert Pipeline([step], "cpu")([noise(*shape)])[0].shape == expected


def test_letterbox_scales_to_fit_and_pads_evenly(device):
    wide, tall = noise(33, 80, 3), noise(20, 7, 3)
    expected = np.full((2, 30, 40, 3), 114, np.uint8)
    expected[0, 7:23] = oracles.resize(wide, 40, 16)
    expected[1, :, 15:25] = oracles.resize(tall, 10, 30)
    assert_same(Pipeline(["letterbox:40x30"], device)([wide, tall]), expected)


def test_letterbox_puts_the_odd_pixel_last():
    [result] = Pipeline(["letterbox:4x1:fill=9"], "cpu")([np.uint8([[1]])])
    assert result.tolist() == [[9, 1, 9, 9]]
