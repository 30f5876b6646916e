"""An operation's formula defines it: its kernels, and all that it says of itself, agree with that."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import oracles
import pytest
from chains import BORDERS, METHODS, assert_same
from oracles import noise
from random_ops import (
    Job,
    equalize,
    extend,
    layout,
    lookup,
    random_job,
    resample,
    run_plan,
    stencil,
    warp,
    window,
)

from pixmill.engine import Pipeline
from pixmill.kernels import cpu, ops, weights
from pixmill.kernels.geometry import Region, X, Y, Z
from pixmill.kernels.ops import Equalize, Lookup, Reflection, Resample, Stencil, Window

KINDS = [window, lookup, layout, equalize, stencil, resample, warp, extend]


def singles(maker):
    return (random_job(seed, [maker], most_ops=1) for seed in range(40))


@pytest.mark.parametrize("first", range(0, 600, 150))
def test_fused_plans_equal_the_formulas_one_by_one(first):
    for seed in range(first, first + 150):
        job = random_job(seed)
        assert_same(run_plan(job.plan(), job.samples, "cpu"), job.by_formula(), f"seed {seed}")


@pytest.mark.parametrize("maker", KINDS)
def test_result_tells_what_the_formula_gives(maker):
    for job in singles(maker):
        form = job.ops[0].result(job.form)
        for size, result in zip(form.sizes, job.by_formula(), strict=True):
            assert result.shape == tuple((*size, form.channels)[axis] for axis in form.axes)
            assert result.dtype == form.dtype


@pytest.mark.parametrize("maker", KINDS)
def test_take_does_the_same_to_those_samples(maker):
    rng = np.random.default_rng(0)
    for job in singles(maker):
        rows, results = rng.integers(0, len(job.samples), 4), job.by_formula()
        taken, expected = job.take(rows), [results[row] for row in rows]
        assert_same(taken.by_formula(), expected)
        assert_same(run_plan(taken.plan(), taken.samples, "cpu"), expected)


def only_moving(op, channels):
    """The same geometry, with every result pixel a copy of one source pixel, or else 255."""
    match op:
        case Window(fill=np.ndarray()):
            return replace(op, fill=np.full(channels, 255, np.uint8))
        case Lookup():
            return Lookup(np.tile(np.arange(256, dtype=np.uint8), (channels, 1)))
        case Resample():
            return replace(op, method="nearest", premultiply=False)
        case Stencil():
            kernels = np.zeros((len(op.choice), *op.kernels[0].extent))
            kernels[np.arange(len(kernels)), *(op.anchor + op.shift).T] = 1
            ones = {"kernels": tuple(map(weights.fixed_point, kernels)), "choice": np.arange(len(kernels))}
            return replace(op, **ones, fill=np.zeros(channels, np.uint8), per_plane=False, keep_alpha=False)
    return op


@pytest.mark.parametrize("maker", [window, lookup, stencil, resample])
def test_picks_and_transform_tell_where_the_formula_puts_each_pixel(maker):
    for job in singles(maker):
        [op], sizes = job.ops, job.form.sizes
        for row, size in enumerate(sizes):
            positions = np.moveaxis(np.indices(size, np.uint8), 0, -1)
            came_from = only_moving(op, 3).formula(positions, row).astype(int)
            picks = [op.picks(row, axis, size[axis]) for axis in (Z, Y, X)]
            picked = np.stack(np.meshgrid(*picks, indexing="ij"), axis=-1)
            is_inside = ((picked >= 0) & (picked < size)).all(axis=-1)
            assert np.array_equal(came_from, np.where(is_inside[..., None], picked, 255))

            # The centre of each result pixel, taken back, lies in the pixel that it came from.
            z, y, x = np.nonzero(is_inside)
            back = np.linalg.solve(op.transform(sizes)[row], [x + 0.5, y + 0.5, z + 0.5, np.ones(len(x))])
            slack = 0.5 if maker is resample else 0
            assert (abs(back[:3].T - (came_from[is_inside][:, [X, Y, Z]] + 0.5)) <= slack + 1e-9).all()


@pytest.mark.parametrize("border", BORDERS)
def test_the_stencils_formula_is_scipys(border):
    kernel, anchor, fill = np.arange(-9, 15).reshape(2, 3, 4), np.array([[1, 0, 3]]), np.uint8([9, 200])
    for sample in noise(3, 9, 11, 2), noise(1, 2, 1, 2):
        size, kernels = np.array([sample.shape[:3]]), (weights.fixed_point(kernel, 64),)
        op = Stencil(kernels, np.array([0]), anchor, size, np.zeros_like(size), border, fill)
        expected = oracles.to_uint8(oracles.correlate(sample, kernel, anchor[0], border, fill) / 64)
        assert_same([op.formula(sample, 0)], [expected])


@pytest.mark.parametrize("method", METHODS)
def test_the_resamples_formula_is_pillows(method):
    picture = noise(31, 23, 3)
    for height, width in (7, 20), (50, 9), (31, 40):
        result = Resample(np.array([[1, height, width]]), method).formula(picture[None], 0)
        assert_same(result, [oracles.resize(picture, width, height, method)])


def test_equalizes_formula_is_opencvs():
    frames = noise(2, 19, 23, 3) // np.uint8([1, 9, 255])
    assert_same(Equalize(per_plane=True).formula(frames, 0), [oracles.equalize(frame) for frame in frames])
    assert_same(Equalize(per_plane=False).formula(frames, 0), oracles.equalize(frames))


def test_a_histogram_and_its_table_equalize():
    sample = noise(2, 19, 23, 4) // 3
    table = Equalize(per_plane=False, keep_alpha=True).table(cpu.histogram(sample), sample.dtype)
    [result] = Job([Lookup(table)], [sample]).by_formula()
    assert_same([result[..., :3], result[..., 3]], [oracles.equalize(sample[..., :3]), sample[..., 3]])


def test_a_reflection_mirrors_the_flagged_columns():
    op = Reflection(np.array([True, False]), np.float32([0.5, 9]))
    assert_same([cpu.reflect(np.float32([[0.25, 3], [2, 4]]), op)], [np.float32([[0.75, 3], [-1, 4]])])


@pytest.mark.parametrize("maker", [window, lookup, equalize, stencil, resample, warp, extend])
def test_nothing_outside_what_it_reads_changes_a_region(maker):
    rng = np.random.default_rng(0)
    for job in singles(maker):
        [op], sizes = job.ops, job.ops[0].result(job.form).sizes
        start = rng.integers(0, sizes)
        region = Region(start, rng.integers(start, sizes) + 1)
        reads = op.reads(region, job.form.sizes)
        for row, (sample, result) in enumerate(zip(job.samples, job.by_formula(), strict=True)):
            wanted, read = (tuple(map(slice, each.start[row], each.stop[row])) for each in (region, reads))
            spoiled = ~sample
            spoiled[read] = sample[read]
            assert_same([op.formula(spoiled, row)[wanted]], [result[wanted]])


def test_planning_loads_no_compiler_and_any_cpu_kernel_can_be_imported_first():
    script = """
import importlib, sys
import pixmill.kernels.ops, pixmill.kernels.plan
assert not {"numba", "llvmlite", "cupy", "cuda"} & set(sys.modules)
for op in sys.argv[1:]:
    for name in [name for name in sys.modules if name.startswith("pixmill")]:
        del sys.modules[name]
    importlib.import_module(f"pixmill.kernels.ops.{op}.cpu")"""
    names = [file.parent.name for file in Path(ops.__file__).parent.glob("*/cpu.py")]
    assert names
    subprocess.run([sys.executable, "-c", script, *names], check=True)


@pytest.mark.parametrize("extent", [(3, 3), (5, 6), (7, 9), (16, 16), (15, 31), (127, 129), (150, 151)])
def test_a_box_on_sixteen_bits_is_exact(device, extent):
    sample = np.random.default_rng(extent).integers(60_000, 65_536, (160, 200, 1), np.uint16)
    margins = [(side // 2, side - 1 - side // 2) for side in extent]
    table = np.pad(np.pad(sample[..., 0].astype(np.int64), margins, "reflect").cumsum(0).cumsum(1), (1, 0))
    height, width = extent
    sums = (
        table[height:, width:] - table[:-height, width:] - table[height:, :-width] + table[:-height, :-width]
    )
    [result] = Pipeline(f"blur:{width}x{height}", device)([sample])
    assert np.array_equal(result[..., 0], np.rint(sums / (height * width)))
