"""Random-crop, pad, bucket, and the forms of resize and letterbox that keep the aspect ratio."""

import math
import random

import numpy as np
import oracles
import pytest
from chains import assert_same
from oracles import noise, typed_noise
from scipy import stats

from pixmill.engine import Pipeline
from pixmill.engine.batch import Batch, Rows, sample_seeds
from pixmill.engine.chain import Chain
from pixmill.kernels.ops import Form


def planned(step, width, height, count=1):
    rows = Rows.of(sample_seeds(0, map(str, range(count))))
    return Chain([step]).apply(Batch.of("image", Form(np.tile([1, height, width], (count, 1)), 3), rows))


def torchvisions_window(width, height, rng):
    """By RandomResizedCrop's documented rule."""
    for _ in range(10):
        area, ratio = width * height * rng.uniform(0.08, 1), math.exp(rng.uniform(-1, 1) * math.log(4 / 3))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < w <= width and 0 < h <= height:
            return rng.randint(0, width - w), rng.randint(0, height - h), w, h
    w, h = min(width, round(height * 4 / 3)), min(height, round(width * 4 / 3))
    return (width - w) // 2, (height - h) // 2, w, h


@pytest.mark.parametrize("size", [(500, 375), (90, 700), (2000, 20)])
def test_random_crop_draws_torchvisions_windows(size):
    drawn, rng = planned("random-crop:8", *size, count=3000).draws[0].columns, random.Random(0)
    expected = np.array([torchvisions_window(*size, rng) for _ in range(3000)])
    for ours, theirs in zip(np.hstack([drawn["at"], drawn["size"]]).T, expected.T, strict=True):
        assert stats.ks_2samp(ours, theirs, method="asymp").statistic < 0.05


def test_random_crop_resizes_its_window_as_pillow_does(device):
    picture = noise(60, 90, 3)
    [result] = Pipeline(["random-crop:20x10:ratio=1:scale=1:method=bicubic"], device)([picture])
    assert_same([result], [oracles.resize(picture[:, 15:75], 20, 10, "bicubic")])


NUMPY_MODES = {
    "reflect101": "reflect",
    "reflect1001": "symmetric",
    "clamp": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("border", NUMPY_MODES)
def test_pad_is_numpys(device, border, dtype):
    volume = typed_noise(dtype, 2, 5, 30, 3)
    [result] = Pipeline([f"pad:multiple=7x18x3:border={border}"], device, volume=True)([volume])
    assert_same([result], [np.pad(volume, [(0, 1), (6, 7), (2, 3), (0, 0)], NUMPY_MODES[border])])


def test_pad_places_the_input_and_never_cuts():
    [result] = Pipeline(["pad:6:pos=0,1:fill=7"], "cpu")([picture := noise(4, 9)])
    assert_same([result], [np.pad(picture, [(2, 0), (0, 0)], constant_values=7)])
    corners = planned("pad:5:pos=random", 4, 3, count=100).draws[0].columns["at"]
    assert set(map(tuple, corners.tolist())) == set(np.ndindex(2, 3))


@pytest.mark.parametrize(
    ("step", "given", "expected"),
    [
        ("resize:fit=400x300", (123, 456), (81, 300)),
        ("resize:fit=400x300", (40, 10), (400, 100)),
        ("resize:fit=400x300:upscale=false", (40, 10), (40, 10)),
        ("resize:cover=400x300", (123, 456), (400, 1482)),
        ("resize:cover=400x300", (999, 100), (2997, 300)),
        ("resize:width=100", (300, 200), (100, 67)),
        ("resize:height=1", (3, 200), (1, 1)),
        ("resize:50%", (160, 121), (80, 61)),
        ("bucket:512", (1600, 400), (1024, 256)),
        ("bucket:1024", (3000, 2000), (1216, 832)),
        ("bucket:1024", (1080, 1920), (768, 1344)),
        ("bucket:1000:step=8", (30, 30), (1000, 1000)),
        ("bucket:128", (9000, 1), (256, 64)),
    ],
)
def test_sizes(step, given, expected):
    assert tuple(planned(step, *given).sizes[0, :0:-1]) == expected


def test_a_range_of_lengths_keeps_the_aspect():
    assert set(map(tuple, planned("resize:short=4..6", 20, 10, 50).sizes[:, 1:].tolist())) == {
        (4, 8),
        (5, 10),
        (6, 12),
    }


def test_a_bucket_is_the_centre_of_the_resized_picture(device):
    [result] = Pipeline(["bucket:32:step=16"], device)([picture := noise(40, 50, 3)])
    assert_same([result], [oracles.resize(picture, 40, 32, "bilinear")[:, 4:36]])


def test_letterbox_without_upscale_only_pads_a_small_input(device):
    small, large = noise(4, 6, 3), noise(30, 20, 3)
    expected = (
        np.pad(small, [(3, 3), (2, 2), (0, 0)], constant_values=114),
        *Pipeline("letterbox:10", "cpu")([large]),
    )
    assert_same(Pipeline("letterbox:10:upscale=false", device)([small, large]), expected)
