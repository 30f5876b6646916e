import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labels.sets import motion_of
from PIL import Image

from pixmill.engine import Pipeline
from pixmill.engine.labels.pairing import Bridge, best_bridges
from pixmill.engine.labels.shapes import Box, Mover, Polygon

VIEW = Box(0, 0, 100, 50)


@given(st.floats(-40, 140), st.floats(-40, 90), st.floats(2, 150), st.floats(2, 80), st.floats(0, 180))
def test_a_clipped_oriented_box_has_the_area_that_opencv_finds(x, y, width, height, angle):
    corners = cv2.boxPoints(((x, y), (width, height), angle))
    area, _ = cv2.intersectConvexConvex(corners, np.float32([[0, 0], [100, 0], [100, 50], [0, 50]]))
    whole = Polygon.through(corners.tolist())
    clipped = whole.within(VIEW)
    assert whole.is_parallelogram
    assert (clipped.area if clipped else 0) == pytest.approx(area, abs=0.1)
    if clipped:
        quad = clipped.with_four_corners()
        assert len(quad.points) == 4 and VIEW.holds(quad.bounds)
        assert 0.5 * clipped.area <= quad.area <= clipped.area + 1e-6


def test_a_concave_polygon_that_only_surrounds_the_picture_is_dropped():
    hook = Polygon.through([(-20, -20), (120, -20), (120, -5), (-5, -5), (-5, 70), (-20, 70)])
    assert hook.within(VIEW) is None


def test_the_bounds_of_a_clipped_polygon_hold_no_line_along_the_edge():
    hook = Polygon.through(
        [(-20, -20), (60, -20), (60, 10), (50, 10), (50, -5), (-5, -5), (-5, 70), (-20, 70)]
    )
    assert hook.within(VIEW).bounds == Box(50, 0, 60, 10)


def test_a_mirror_follows_the_rule_of_coord_flip():
    points = np.float32([[0, 0], [12.25, 7.5], [100, 50]])
    (flipped,) = Pipeline(["coord-flip:y=true:center=50,25"], device="cpu")([points])
    assert [Mover(motion_of("flip:xy")).point(*point) for point in points.tolist()] == list(
        map(tuple, flipped.tolist())
    )


def test_what_a_crop_cut_does_not_come_back_in_padding():
    mover = Mover(motion_of("crop:20x50:at=0,0 crop:100x50:at=0,0:outside=pad"))
    assert (mover.view, mover.point(30, 10)) == (Box(0, 0, 20, 50), None)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 90))
def test_values_are_carried_as_pillow_resizes_by_nearest_neighbour(width, height, side):
    values = np.arange(5000, dtype=np.int32).reshape(50, 100)
    wanted = (
        Image.fromarray(values).resize((width, height), Image.NEAREST).resize((side, side), Image.NEAREST)
    )
    carried = motion_of(f"resize:{width}x{height} equalize resize:{side}:method=lanczos").carry(values[None])
    assert np.array_equal(carried[0], wanted)


def test_paths_are_paired_by_the_folders_that_fit_the_most():
    those = ["train/1.jpg", "val/1.jpg", "val/2.jpg"]
    assert best_bridges(["/old/1.jpg", "/old/2.jpg"], those) == [Bridge("/old/", "val/")]
    assert best_bridges(["1.jpg"], those) == [Bridge("", "val/"), Bridge("", "train/")]
    assert best_bridges(["3.jpg"], those) == []
