"""The operations that take a pixel format: their kernels give their formulas' bytes, and retouches fuse."""

import numpy as np
import pytest
from chains import Case, assert_same
from oracles import noise
from random_ops import run_plan
from random_tones import random_tone_job
from test_fusing import run_on_parts
from test_plan import corners, plan_of

from pixmill.kernels.ops import Clahe, Contrast, Rank, Resample


@pytest.mark.parametrize("seed", range(24))
def test_parts_equal_the_formulas(device, seed):
    job = random_tone_job(seed, most_ops=3)
    job = job.take(np.random.default_rng(seed).integers(0, len(job.samples), 4))
    assert_same(*run_on_parts(job, np.random.default_rng(seed), device))


@pytest.mark.parametrize(
    ("chain", "operations"),
    [
        ("crop:80 flip color:hue=0.1 invert:p=0.5 noise:3 erase crop:50 normalize", [None]),
        ("resize:64 flip:p=0.5 gray:p=0.2 erase:p=0.25 normalize", [Resample]),
        ("equalize median:3 noise:3", [Rank]),
        ("resize:64 color:contrast=0.6..1.4:hue=0.1 erase normalize", [Resample, Contrast]),
        ("equalize clahe invert", [None, Clahe]),
        ("letterbox:64 color:hue=0.1 invert", [Resample]),
        ("letterbox:64 noise:3", [Resample, None]),
        ("invert crop:70 color:brightness=0.6..1.4:gamma=2 resize:64 gray", [Resample]),
        ("color:hue=0.1 median:3", [None, Rank]),
    ],
)
def test_retouches_need_no_pass_of_their_own(chain, operations):
    assert [each.operation and type(each.operation) for each in plan_of(chain)] == operations


@pytest.mark.parametrize(
    "step", ["color:brightness=0.9:contrast=1.1", "color:brightness=1.1:hue=0.1", "noise:900", "rotate:10"]
)
def test_uint16_is_computed_in_float32(step):
    """In float64, about one value in a thousand would round the other way."""
    sample = np.random.default_rng(0).integers(0, 2**16, (1, 150, 150, 3), np.uint16)
    batch = Case((step,), [sample], "frames").applied()
    assert_same(run_plan(batch.plan, [sample], "cpu"), [batch.ops[0].formula(sample, 0)])


def test_only_the_needed_region_is_computed():
    [only] = plan_of("median:5 noise:3 crop:20:at=50,40")
    assert (corners(only.computed), corners(only.loaded)) == ((40, 50, 60, 70), (38, 48, 62, 72))


@pytest.mark.parametrize(
    "chain",
    [
        "crop:140x70:at=3,1 flip:x noise:9 flip:y erase flip:xy:p=0.5 noise:2 crop:135x66:at=4,3",
        "blur:3 erase:fill=9 crop:200:outside=pad:fill=5 invert normalize:mean=9",
        "equalize color:contrast=2 crop:30 noise:3",
        "crop:200:outside=pad:fill=5,80,200 flip color:hue=-0.3..0.3:p=0.7 crop:220:outside=pad invert",
        "letterbox:160 color:saturation=0..2 normalize:mean=9",
        "crop:99x60 color:brightness=0.6..1.4:gamma=0.5..2 invert:p=0.5 blur:5:border=constant:fill=9 gray",
        "color:gamma=0.5..2 rotate:20 invert",
        "invert resize:50",
        "invert median:3",
        "invert equalize blur:3",
    ],
)
def test_a_fused_retouch_sees_the_picture_of_its_place_in_the_chain(device, chain):
    case = Case(tuple(chain.split()), [noise(2, 75, 150, 3) // 2, noise(3, 71, 143, 3)], "frames")
    assert_same(case.fused(device), case.step_by_step("cpu"), case)
