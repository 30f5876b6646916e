"""How many passes a chain takes, and which pixels each of them touches."""

import numpy as np
import pytest
from chains import BORDERS, Case

from pixmill.kernels.geometry import FILL, Region, border_indices, border_reach
from pixmill.kernels.ops import Resample, Stencil


def plan_of(chain, shapes=((100, 200, 3),), kind="image"):
    return Case(tuple(chain.split()), [np.empty(shape, np.uint8) for shape in shapes], kind).applied().plan


def corners(region, sample=0):
    """`(top, left, bottom, right)`"""
    return (*region.start[sample, 1:].tolist(), *region.stop[sample, 1:].tolist())


@pytest.mark.parametrize(
    ("chain", "operations"),
    [
        ("", [None]),
        ("crop:50 flip crop:60:outside=pad normalize", [None]),
        ("equalize cmn:50", [None]),
        ("crop:80 equalize blur:5 flip cmn:64:dtype=float16", [Stencil]),
        ("equalize letterbox:64 normalize", [Resample]),
        ("resize:short=256 equalize blur:5 crop:224", [Resample, Stencil]),
        ("blur:3 blur:3", [Stencil, Stencil]),
        ("blur:3 equalize", [Stencil, None]),
        ("equalize equalize", [None, None]),
        ("flip blur:4", [None, Stencil]),
        ("crop:300:outside=pad blur:3", [None, Stencil]),
        ("crop:300:outside=pad:fill=1 crop:400:outside=pad:fill=2", [None, None]),
    ],
)
def test_passes(chain, operations):
    assert [each.operation and type(each.operation) for each in plan_of(chain)] == operations


def test_a_crop_shrinks_every_pass_before_it():
    first, second = plan_of("blur:5 blur:3x7 crop:20x10:at=50,40")
    assert corners(second.computed) == (40, 50, 50, 70)
    assert corners(first.kept) == corners(second.reads) == (37, 49, 53, 71)
    assert corners(first.reads) == (35, 47, 55, 73)


def test_each_sample_has_its_own_region():
    [only] = plan_of("blur:3 crop:10", [(100, 200, 3), (10, 12, 3)])
    assert [corners(only.reads, sample) for sample in (0, 1)] == [(44, 94, 56, 106), (0, 0, 10, 12)]


def test_a_crop_before_a_blur_is_its_border():
    [only] = plan_of("crop:20x10:at=50,40 blur:9")
    assert corners(only.reads) == (40, 50, 50, 70)


def test_a_flip_moves_the_region():
    [only] = plan_of("flip:x crop:20x10:at=0,0")
    assert corners(only.reads) == (0, 180, 10, 200)


def test_wrap_reaches_the_far_side():
    [only] = plan_of("blur:3:border=wrap crop:10:at=0,50")
    assert corners(only.reads) == (49, 0, 61, 200)


def test_equalize_counts_everything_but_maps_only_the_crop():
    [only] = plan_of("equalize crop:10:at=5,5")
    assert (corners(only.counted), corners(only.loaded)) == ((0, 0, 100, 200), (5, 5, 15, 15))


@pytest.mark.parametrize(("kind", "planes"), [("frames", (3, 5)), ("volume", (0, 9))])
def test_equalize_reads_only_the_frames_that_are_kept(kind, planes):
    [only] = plan_of("equalize crop:4x4x2:at=0,0,3", [(9, 8, 8, 1)], kind)
    assert (only.reads.start[0, 0], only.reads.stop[0, 0]) == planes


def test_resize_reads_little_more_than_the_crop():
    [only] = plan_of("resize:100x50 crop:10:at=40,20")
    assert np.abs(np.subtract(corners(only.reads), (39, 79, 61, 101))).max() <= 1


def test_nothing_is_read_for_padding_alone():
    first, second = plan_of("blur:3 blur:3 crop:10:at=500,0:outside=pad")
    assert second.is_blank.all() and first.reads.is_empty.all()


def test_shapes_are_in_the_stored_layout():
    [only] = plan_of("cmn:20x10:pad-channels=true:dtype=float16")
    assert (only.shapes.tolist(), only.dtype) == ([[1, 4, 10, 20]], np.float16)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("length", [1, 2, 5])
def test_reach_holds_every_pixel_that_a_border_shows(border, length):
    for start in range(-12, length):
        for stop in range(max(start, 0) + 1, length + 12):
            shown = border_indices(np.arange(start, stop), length, border)
            reach = border_reach(Region(np.array([start]), np.array([stop])), np.array([length]), border)
            assert set(shown.tolist()) - {FILL} <= set(range(reach.start[0], reach.stop[0]))
            assert reach.start[0] >= 0 and reach.stop[0] <= length
