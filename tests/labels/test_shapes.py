import copy
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labels.sets import motion_of
from PIL import Image

from pixmill.engine import Pipeline
from pixmill.engine.labels.objects import Mover, Object, Objects
from pixmill.engine.labels.pairing import Bridge, best_bridges
from pixmill.engine.labels.shapes import Box, Polygon, Rectangle

VIEW = Box(0, 0, 100, 50)


def moved(given, motion, min_visible=0):
    return Mover(motion, Counter(), min_visible).move(given)


def turn(degrees, scale=1):
    """About the picture's centre, by OpenCV."""
    matrix = cv2.getRotationMatrix2D((50, 25), degrees, scale)
    return motion_of("")._replace(matrix=[*matrix.tolist(), [0, 0, 1]]), matrix


@given(st.floats(-40, 140), st.floats(-40, 90), st.floats(2, 150), st.floats(2, 80), st.floats(0, 180))
def test_a_clipped_oriented_box_has_the_area_that_opencv_finds(x, y, width, height, angle):
    corners = cv2.boxPoints(((x, y), (width, height), angle))
    area, _ = cv2.intersectConvexConvex(corners, np.float32([[0, 0], [100, 0], [100, 50], [0, 50]]))
    whole = Polygon.through(corners.tolist())
    clipped = whole.within(VIEW)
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
    given = Object(keypoints=[(x, y, 2) for x, y in points.tolist()])
    assert np.array_equal(np.array(moved(given, motion_of("flip:xy")).keypoints)[:, :2], flipped)


def test_what_a_crop_cut_does_not_come_back_in_padding():
    motion = motion_of("crop:20x50:at=0,0 crop:100x50:at=0,0:outside=pad")
    assert moved(Object(keypoints=[(10, 10, 2), (30, 10, 2)]), motion).keypoints == [(10, 10, 2), None]


@given(st.floats(-180, 180), st.floats(0.3, 1))
def test_a_turned_box_is_drawn_around_its_corners_or_its_polygon(degrees, scale):
    motion, matrix = turn(degrees + 1e-3, scale)
    box, diamond = Rectangle(35, 15, 30, 20), Polygon([35, 50, 65, 50], [25, 15, 25, 35])
    for each, outline in ((Object(box), box.corners), (Object(box, [diamond]), diamond)):
        points = cv2.transform(np.array([outline.points], float), matrix)[0]
        assert moved(each, motion).box == pytest.approx([*points.min(axis=0), *np.ptp(points, axis=0), 0])
    result = moved(Object(polygons=[diamond], area=300, keypoints=[(35, 25, 2)]), motion)
    assert np.allclose(result.polygons[0].points, points)
    assert [*result.keypoints[0], result.area] == pytest.approx([*points[0], 2, 300 * scale**2])


@given(st.floats(1, 359), st.floats(-180, 180), st.sampled_from([(30, 10), (10, 30)]))
def test_a_box_with_an_angle_keeps_its_shape_in_a_turn(angle, degrees, size):
    motion, matrix = turn(degrees)
    left, top, width, height, after = moved(
        Object(Rectangle(50 - size[0] / 2, 20 - size[1] / 2, *size, angle)), motion
    ).box
    wanted = cv2.transform(cv2.boxPoints(((50, 20), size, angle))[None], matrix)[0]
    got = cv2.boxPoints(((left + width / 2, top + height / 2), (width, height), after))
    assert np.allclose(got, wanted, atol=1e-3)


@pytest.mark.parametrize("kind", ["box", "polygon"])
@pytest.mark.parametrize(
    ("left", "steps", "min_visible", "is_kept"),
    [
        (47, "crop:50:pos=0", 0.1, False),
        (46, "crop:50:pos=0", 0.1, True),
        (47, "crop:50:pos=0", 0, True),
        (-38, "crop:50:pos=0", 1, True),
        (-20, "crop:3x50:at=0,0", 0.1, True),
        (-20, "crop:1x50:at=0,0", 0.1, False),
    ],
)
def test_a_sliver_is_judged_by_what_the_input_showed(kind, left, steps, min_visible, is_kept):
    box = Rectangle(left, 10, 40, 20)
    given = Object(box) if kind == "box" else Object(polygons=[box.corners])
    assert bool(moved(given, motion_of(f"{steps} resize:77x31"), min_visible)) == is_kept


@pytest.mark.parametrize("degrees", [0, 25])
def test_a_tile_passes_over_the_objects_of_other_tiles_and_changes_none(degrees):
    rng = np.random.default_rng(0)
    boxes = [Rectangle(*rng.uniform(-5, [95, 45]), *rng.uniform(1, 20, 2)) for _ in range(100)]
    objects = [Object(box, [box.corners], keypoints=[(box.left, box.top, 2)]) for box in boxes]
    before, tally = copy.deepcopy(objects), Counter()
    motion = turn(degrees)[0]._replace(view=[20, 10, 45, 30])
    mover = Mover(motion._replace(tile="_20_10"), tally, 0.1)
    near = mover.near(Objects(objects))
    in_tile = [mover.move(each) if number in near else None for number, each in enumerate(objects)]
    assert in_tile == [moved(each, motion, 0.1) for each in objects] and objects == before
    assert tally["kept"] == len(list(filter(None, in_tile))) > 10
    assert tally["dropped"] < in_tile.count(None) / 2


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
