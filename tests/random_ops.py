"""Seeded random operations on ragged batches, and both devices' kernels, without the engine."""

from dataclasses import replace
from itertools import permutations
from typing import NamedTuple, get_args

import numpy as np

from pixmill.kernels import cpu, weights
from pixmill.kernels.geometry import Border
from pixmill.kernels.levels import FLOAT32, PIXEL_TYPES, UINT8
from pixmill.kernels.ops import (
    Alpha,
    Bands,
    ColorTable,
    Equalize,
    Extend,
    Form,
    Layout,
    Linear,
    Lookup,
    Recolor,
    Resample,
    Stencil,
    Stretch,
    Warp,
    Window,
    sometimes,
)
from pixmill.kernels.plan import plan
from pixmill.kernels.resampling import Method


class Job(NamedTuple):
    ops: list
    samples: list

    @property
    def form(self):
        return Form(
            np.array([sample.shape[:3] for sample in self.samples]),
            self.samples[0].shape[-1],
            self.samples[0].dtype,
        )

    def plan(self, wanted=None):
        return plan(self.ops, self.form, wanted)

    def by_formula(self):
        samples = self.samples
        for op in self.ops:
            samples = [op.formula(sample, row) for row, sample in enumerate(samples)]
        return samples

    def take(self, rows):
        return Job([op.take(rows) for op in self.ops], [self.samples[row] for row in rows])


def run_plan(passes, samples, device, origins=None):
    """Samples that are one array share their memory on the GPU too."""
    if device == "cpu":
        return cpu.run(passes, samples, origins)
    import cupy

    from pixmill.kernels.cuda.batch import Batch
    from pixmill.kernels.cuda.passes import run

    uploaded = {id(sample): cupy.asarray(np.ascontiguousarray(sample)) for sample in samples}
    results = run(passes, Batch.of([uploaded[id(sample)] for sample in samples], origins)).arrays()
    for sample in samples:
        assert uploaded[id(sample)].get().tobytes() == sample.tobytes(), "a kernel wrote into its source"
    return [result.get() for result in results]


def random_job(seed, makers=None, longest_side=24, most_ops=5, dtype=UINT8):
    """Only the last operation may give another layout."""
    rng = np.random.default_rng(seed)
    channels, depth = pick(rng, [1, 2, 3, 3, 4, 5]), pick(rng, [1, 4])
    sizes = rng.integers(1, (depth, longest_side, longest_side), (rng.integers(1, 4), 3), endpoint=True)
    low, high = pick(rng, [(0, 255), sorted(rng.integers(0, 256, 2))])
    job = Job([], [rng.integers(low, high, (*size, channels), np.uint8, endpoint=True) for size in sizes])
    if dtype != UINT8:
        job = Job([], [levels(rng, sample.shape, dtype) for sample in job.samples])
    form = job.form
    for left in reversed(range(rng.integers(1, most_ops + 1))):
        job.ops.append(pick(rng, makers or MAKERS)(rng, form, is_last=not left))
        form = job.ops[-1].result(form)
    return job


def random_deep_job(seed, **settings):
    """Of any type, and with the operations that change it."""
    return random_job(seed, DEEP_MAKERS, dtype=PIXEL_TYPES[seed % len(PIXEL_TYPES)], **settings)


def levels(rng, shape, dtype):
    """Over the type's whole range or a small one. Floats have a few NaN, infinities and negative zeros."""
    if dtype.kind != "f":
        low, high = pick(rng, [(np.iinfo(dtype).min, np.iinfo(dtype).max), (0, 9)])
        return rng.integers(low, high, shape, dtype, endpoint=True)
    values = rng.normal(0, pick(rng, [1, 300]), shape)
    odd = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0, 1e-42], shape)
    return np.where(rng.random(shape) < pick(rng, [0, 0.03]), odd, values).astype(dtype)


def shared_or_own(rng, form, *shape):
    return pick(rng, [shape, shape, (len(form.sizes), *shape)])


def window(rng, form, is_last):
    flip = rng.random(form.sizes.shape) < pick(rng, [0, 0.5])
    if pick(rng, [False, True]):
        start = rng.integers(0, form.sizes)
        return Window(start, rng.integers(start, form.sizes) + 1 - start, flip)
    margin = np.array([1, 5, 5])
    start, size = rng.integers(-margin, form.sizes + 1), rng.integers(1, form.sizes + margin + 1)
    return Window(start, size, flip, fill(rng, form))


def fill(rng, form):
    same = np.arange(form.channels).astype(form.dtype)
    return pick(rng, [same, levels(rng, shared_or_own(rng, form, form.channels), form.dtype)])


def has_levels(form):
    return form.dtype.kind != "f" and form.dtype.itemsize <= 2


def lookup(rng, form, is_last):
    if not has_levels(form):
        return linear(rng, form, is_last)
    dtype = pick(rng, PIXEL_TYPES) if is_last else form.dtype
    added = 0 if has_alpha(form) else pick(rng, [0, 0, 1])
    return Lookup(
        levels(rng, shared_or_own(rng, form, form.channels + added, 256**form.dtype.itemsize), dtype)
    )


def linear(rng, form, is_last):
    terms = rng.normal(0, 3, shared_or_own(rng, form, form.channels + pick(rng, [0, 0, 1]), 3))
    terms[..., 1] *= rng.random(terms.shape[:-1]) < 0.9
    return line(rng, form, terms)


def line(rng, form, terms):
    limits, nodata = pick(rng, [(-np.inf, np.inf), (0, 100)]), pick(rng, [None, 0, 3, np.nan])
    flags = pick(rng, [False, True]), has_alpha(form)
    return Linear(terms, pick(rng, PIXEL_TYPES), limits, nodata, pick(rng, [0, 100]), *flags)


def stretch(rng, form, is_last):
    percentiles = pick(rng, [(0, 100), (1, 99.8), (40, 50)])
    return Stretch(
        pick(rng, [False, True]), percentiles, line(rng, form, np.tile([0, 100.0, 1], (form.channels, 1)))
    )


def bands(rng, form, is_last):
    return Bands(tuple(rng.integers(0, form.channels, rng.integers(1, 6)).tolist()))


def alpha(rng, form, is_last):
    return Alpha(pick(rng, ["multiply", "divide", "hide"]), 255, pick(rng, [form.dtype, FLOAT32]))


def recolor(rng, form, is_last):
    if form.dtype.kind != "u":
        return window(rng, form, is_last)
    tables = [None, color_table(rng, form.dtype), color_table(rng, form.dtype)]
    return Recolor(tuple(pick(rng, tables) for _ in form.sizes))


def color_table(rng, dtype):
    """Light reaches past black and white, sometimes further than the CPU's packed sums do."""
    count, white, side = 256**dtype.itemsize, 1 << 24, pick(rng, [None, None, 2, 5])
    encoding = rng.integers(0, count, (1 << 14) + 2, dtype)
    if side:
        grid = rng.integers(-white, 2 * white, (side, side, side, 3), np.int32)
        positions = rng.integers(0, side - 1 << 16, (3, count), np.int32) & pick(rng, [-1, -1 << 14])
        return ColorTable(positions, grid, encoding)
    shares = rng.integers(-white // 3, white // 2, (3, count, 3), np.int32) * pick(rng, [1, 1, 4])
    return ColorTable(shares & pick(rng, [-1, -64, -64]), None, encoding)


def layout(rng, form, is_last):
    return Layout(pick(rng, list(permutations(range(4)))) if is_last else (0, 1, 2, 3))


def equalize(rng, form, is_last):
    if not has_levels(form):
        return stretch(rng, form, is_last)
    white, nodata = pick(rng, [(None, None), (None, None), (100, None), (None, 0), (100, 3)])
    return Equalize(pick(rng, [False, True]), has_alpha(form), white, nodata)


def stencil(rng, form, is_last):
    per_plane, is_float = pick(rng, [False, False, True]), is_last and pick(rng, [False, False, True])
    extent = np.array([1 if per_plane else pick(rng, [1, 1, 2, 3]), *rng.integers(1, 8, 2)])
    counts = form.sizes[:, 0] if per_plane else np.ones(len(form.sizes), np.int64)
    makers = [floating] if is_float else [box, whole, real, separable, floating]
    if form.dtype != UINT8:
        makers = [box, whole, dense_reals, separable_reals]
    kernels = tuple(pick(rng, makers)(rng, extent) for _ in range(counts.sum()))
    anchor = rng.integers(0, extent, form.sizes.shape)
    size, shift = form.sizes, np.zeros_like(anchor)
    if (form.sizes >= extent).all() and pick(rng, [False, True]):  # only the windows that need no border
        anchor, size, shift = shift, form.sizes - extent + 1, anchor
    dtype, choice = np.dtype("float32") if is_float else form.dtype, counts.cumsum() - counts
    keep_alpha, skips_nan = (form.dtype.kind == "f" and pick(rng, [False, False, True]) for _ in range(2))
    border = pick(rng, get_args(Border)), fill(rng, form)
    return Stencil(kernels, choice, anchor, size, shift, *border, per_plane, dtype, keep_alpha, skips_nan)


def box(rng, extent):
    return weights.box(extent.tolist())


def whole(rng, extent):
    return weights.fixed_point(rng.integers(-2, 5, extent), int(rng.integers(1, 2 * extent.prod() + 1)))


def real(rng, extent):
    return weights.fixed_point(rng.random(extent) * 2 / extent.prod())


def separable(rng, extent):
    lines = [rng.random(side) + 0.1 for side in extent]
    return weights.separable({axis: line / line.sum() for axis, line in enumerate(lines)})


def dense_reals(rng, extent):
    return weights.for_reals(rng.normal(1, 3, extent), extent.prod())


def separable_reals(rng, extent):
    return weights.separable_reals({axis: rng.dirichlet(np.ones(side)) for axis, side in enumerate(extent)})


def floating(rng, extent):
    return weights.floating(rng.normal(1, 3, extent) / extent.prod())


def resample(rng, form, is_last):
    size = np.where(rng.random(form.sizes.shape) < 0.2, form.sizes, rng.integers(1, 2 * form.sizes + 3))
    method, along_depth = pick(rng, get_args(Method)), pick(rng, [False, False, True])
    if not along_depth:
        size[:, 0] = form.sizes[:, 0]
    premultiply = form.dtype == UINT8 and not along_depth and has_alpha(form) and pick(rng, [False, True])
    return Resample(
        size, method, premultiply, along_depth, form.dtype.kind == "f" and pick(rng, [False, True])
    )


def warp(rng, form, is_last):
    """Slanted, or on whole pixels. Much of a result is fill, and sometimes all."""
    count, size = len(form.sizes), form.sizes.copy()
    linear = rng.normal(0, 0.4, (count, 2, 2)) + pick(rng, [np.eye(2), [[0, 1], [-1, 0]]])
    if pick(rng, [False, False, True]):
        linear = np.tile(pick(rng, [np.eye(2), [[0, 1], [-1, 0]]]), (count, 1, 1))
    size[:, 1:] = pick(rng, [size[:, 1:], rng.integers(1, 2 * size[:, 1:] + 2)])
    centred = (size[:, :0:-1] - (linear * form.sizes[:, None, :0:-1]).sum(axis=2)) / 2
    shift = centred + rng.integers(-9, 9, (count, 2)) * pick(rng, [0, 0.3, 1])
    may_mix = form.dtype == UINT8 or form.channels in (1, 3)  # each kind takes a second to compile
    method = pick(rng, ["bilinear", "bilinear", "nearest"]) if may_mix else "nearest"
    op = Warp.of(np.dstack([linear, shift]), size, method, fill(rng, form))
    return replace(op, skips_nan=form.dtype.kind == "f" and pick(rng, [False, True]))


def extend(rng, form, is_last):
    margin = np.array([2, 30, 30])
    start = rng.integers(-margin, form.sizes + margin)
    return Extend(start, rng.integers(1, form.sizes + margin), pick(rng, get_args(Border)[:-1]))


def by_chance(rng, form, is_last):
    """Any operation that keeps sizes and channels."""
    while True:
        op = pick(rng, [lookup, linear, equalize, stencil, alpha, window, warp])(rng, form, is_last=False)
        sizes, channels, *_ = op.result(form)
        if np.array_equal(sizes, form.sizes) and channels == form.channels:
            return sometimes(op, rng.random(len(sizes)) < 0.5, form)


def has_alpha(form):
    return form.channels in (2, 4)


def pick(rng, options):
    return options[rng.integers(len(options))]


MAKERS = [warp, extend, window, window, lookup, layout, equalize, stencil, stencil, resample]
DEEP_MAKERS = [*MAKERS, stencil, resample, linear, stretch, bands, alpha, recolor, by_chance]
