import numpy as np
import pytest
from chains import assert_same
from oracles import noise, ragged

from pixmill.engine import Pipeline


@pytest.mark.parametrize(("step", "axes"), [("flip", 1), ("flip:y", 0), ("flip:x,y", (0, 1))])
def test_images(device, step, axes):
    assert_same(Pipeline([step], device)(ragged()), [np.flip(image, axes) for image in ragged()])


def test_volume_slices(device):
    volume = noise(4, 5, 6, 3)
    assert_same(Pipeline(["flip:xz"], device, volume=True)([volume]), [volume[::-1, :, ::-1]])


@pytest.mark.parametrize(("p", "fewest", "most"), [(0, 0, 0), (0.25, 75, 125), (1, 400, 400)])
def test_probability(p, fewest, most):
    batch = np.tile(np.array([[0, 1]], np.uint8), (400, 1, 1))
    assert fewest <= Pipeline([f"flip:p={p}"], "cpu")(batch)[:, 0, 0].sum() <= most


def test_frames_are_flipped_together():
    clips = np.tile(np.array([[[0], [1]]], np.uint8), (40, 6, 1, 1, 1))
    flipped_frames = Pipeline(["flip:p=0.5"], "cpu")(clips)[:, :, 0, 0, 0].sum(axis=1)
    assert set(flipped_frames.tolist()) == {0, 6}


@pytest.mark.parametrize(
    ("step", "point", "expected"),
    [
        ("coord-flip", [0.25], [0.75]),
        ("coord-flip", [0.25, 0.125, 3], [0.75, 0.125, 3]),
        ("coord-flip:y=true", [0.25, 3], [0.75, -2]),
        ("coord-flip:x=false:z=true", [0.25, 3], [0.25, 3]),
        ("coord-flip:y=true:z=true:center=320,240", [20, 40, 0], [620, 440, 1]),
        ("coord-flip:center=10,20:layout=yx", [1, 2], [1, 18]),
        ("coord-flip:z=true:center=1,2,3:layout=zyx", [0, 0, 0], [6, 0, 2]),
    ],
)
def test_points(device, step, point, expected):
    assert_same(Pipeline([step], device)([np.float32([point])]), [np.float32([expected])])


def test_points_are_mirrored_in_float32(device):
    points = np.random.default_rng(0).normal(size=(1000, 2)).astype(np.float32)
    results = Pipeline(["coord-flip:y=true:center=0.1,0.7"], device)([points, points[:0]])
    assert_same(results, [2 * np.float32([0.1, 0.7]) - points, points[:0]])
