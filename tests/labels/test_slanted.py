"""Labels in a picture that a warp has slanted."""

from collections import Counter

import numpy as np
import pytest
from labels.sets import motion_of

from pixmill.engine import PixmillError
from pixmill.engine.labels.objects import Mover, Object
from pixmill.engine.labels.shapes import Polygon, Rectangle

ROOT = 2**0.5


def moved(given, *steps):
    return Mover(motion_of(steps, 100, 100), Counter(), 0).move(given)


def test_a_box_is_drawn_around_its_turned_polygon_or_else_its_turned_corners():
    box, diamond = Rectangle(40, 40, 20, 20), Polygon([50, 60, 50, 40], [40, 50, 60, 50])
    assert moved(Object(box), "rotate:45").box.width == pytest.approx(20 * ROOT)
    assert moved(Object(box, [diamond]), "rotate:45").box.width == pytest.approx(10 * ROOT)


def test_an_oriented_box_turns_and_keeps_its_sides():
    box = moved(Object(Rectangle(70, 45, 20, 10, angle=100)), "rotate:90").box
    assert box == pytest.approx((40, 15, 20, 10, 10))


def test_what_a_crop_has_cut_does_not_return_in_a_turned_corner():
    steps = "crop:20", "rotate:45:expand=true"
    given = Object(polygons=[Polygon([0, 100, 100, 0], [0, 0, 50, 50])], area=5000)
    assert moved(given, *steps).area == pytest.approx(200)
    inside, outside = moved(Object(keypoints=[(41, 50, 2), (39, 50, 2)]), *steps).keypoints
    assert inside and not outside


def test_corners_that_one_turn_has_cut_stay_cut_after_the_turn_back():
    assert moved(Object(Rectangle(0, 0, 10, 10)), "rotate:45", "rotate:-45") is None


@pytest.mark.parametrize("border", ["reflect101", "reflect1001", "wrap"])
def test_no_border_shows_an_object_without_its_label(border):
    given = Object(Rectangle(0, 0, 10, 10))
    with pytest.raises(PixmillError, match=f"border={border} would show its objects again"):
        moved(given, f"pad:120:border={border}")
    assert moved(given, f"pad:100:border={border}", "pad:120:border=clamp").box == (10, 10, 10, 10, 0)


def test_a_mirrored_border_repeats_a_mask():
    motion, mask = motion_of(["pad:5x1:border=reflect101"], 3, 1), np.uint8([[[1, 2, 3]]])
    assert motion.carry(mask).tolist() == [[[2, 1, 2, 3, 2]]]
    assert motion.carry(mask, repeats=False).tolist() == [[[0, 1, 2, 3, 0]]]
