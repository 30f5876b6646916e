"""Fusing, and computing only a part, never change a byte."""

import numpy as np
import pytest
from chains import Case, assert_same, random_case
from oracles import noise
from random_ops import random_deep_job, random_job, run_plan

from pixmill.kernels.geometry import Region


@pytest.mark.parametrize("seed", range(5))
def test_random_chains_equal_the_cpu_step_by_step(device, seed):
    case = random_case(seed, longest_side=150)
    assert_same(case.fused(device), case.step_by_step("cpu"), case)


@pytest.mark.parametrize("first", range(100, 700, 50))
def test_many_random_chains(first):
    for seed in range(first, first + 50):
        case = random_case(seed)
        assert_same(case.fused("cpu"), case.step_by_step("cpu"), f"seed {seed}: {case}")


@pytest.mark.parametrize(
    "chain",
    [
        "resize:short=64 equalize blur:5 crop:56",
        "equalize blur:5 cmn:40:mirror=true:preset=imagenet:dtype=float16",
        "crop:50:at=3,1 equalize crop:41:pos=1 blur:5 crop:9:pos=0",
        "crop:99:outside=pad:fill=9 flip:xy cmn:120:outside=pad:fill=-1",
    ],
)
def test_usual_chains_equal_the_cpu_step_by_step(device, chain):
    case = Case(tuple(chain.split()), [noise(75, 100, 3) // 2, noise(131, 67, 3), noise(56, 56, 3)], "image")
    assert_same(case.fused(device), case.step_by_step("cpu"), case)


def run_on_parts(job, rng, device):
    """A random box of each result, computed from what the plan reads, and cut from the formulas' whole."""
    sizes = job.plan()[-1].store.size
    start = rng.integers(0, sizes)
    wanted = Region(start, rng.integers(start, sizes) + 1)
    passes = job.plan(wanted)
    reads, axes = passes[0].reads, passes[-1].store.axes
    parts = [sample[box(reads[row])].copy() for row, sample in enumerate(job.samples)]
    boxes = [(*box(wanted[row]), slice(None)) for row in range(len(parts))]
    cuts = [
        whole[tuple(cut[axis] for axis in axes)] for whole, cut in zip(job.by_formula(), boxes, strict=True)
    ]
    return run_plan(passes, parts, device, reads.start), cuts


def box(region):
    return tuple(map(slice, region.start, region.stop))


@pytest.mark.parametrize("seed", range(5))
def test_a_part_needs_only_what_the_plan_reads(device, seed):
    assert_same(*run_on_parts(random_job(seed, longest_side=150), np.random.default_rng(seed), device))


@pytest.mark.parametrize("first", range(1000, 1200, 50))
def test_many_random_parts(first):
    for seed in range(first, first + 50):
        assert_same(*run_on_parts(random_job(seed), np.random.default_rng(seed), "cpu"), f"seed {seed}")


@pytest.mark.parametrize("first", range(200, 340, 14))
def test_parts_of_every_type_equal_the_formulas(device, first):
    for seed in range(first, first + 14):
        assert_same(*run_on_parts(random_deep_job(seed), np.random.default_rng(seed), device), f"seed {seed}")
