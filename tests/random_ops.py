"""Seeded random operations on ragged batches, and both devices' kernels, without the engine."""

from itertools import permutations
from typing import NamedTuple, get_args

import numpy as np

from pixmill.kernels import cpu, weights
from pixmill.kernels.geometry import Border
from pixmill.kernels.ops import Equalize, Form, Layout, Lookup, Resample, Stencil, Window
from pixmill.kernels.plan import plan
from pixmill.kernels.resampling import Method


class Job(NamedTuple):
    ops: list
    samples: list

    @property
    def form(self):
        return Form(np.array([sample.shape[:3] for sample in self.samples]), self.samples[0].shape[-1])

    def plan(self, wanted=None):
        return plan(self.ops, self.form.sizes, self.form.channels, wanted)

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
        assert np.array_equal(uploaded[id(sample)].get(), sample), "a kernel wrote into its source"
    return [result.get() for result in results]


def random_job(seed, makers=None, longest_side=24, most_ops=5):
    """Only the last operation may give a type other than uint8, or another layout."""
    rng = np.random.default_rng(seed)
    channels, depth = pick(rng, [1, 2, 3, 3, 4, 5]), pick(rng, [1, 4])
    sizes = rng.integers(1, (depth, longest_side, longest_side), (rng.integers(1, 4), 3), endpoint=True)
    low, high = pick(rng, [(0, 255), sorted(rng.integers(0, 256, 2))])
    job = Job([], [rng.integers(low, high, (*size, channels), np.uint8, endpoint=True) for size in sizes])
    form = job.form
    for left in reversed(range(rng.integers(1, most_ops + 1))):
        job.ops.append(pick(rng, makers or MAKERS)(rng, form, is_last=not left))
        form = job.ops[-1].result(form)
    return job


def window(rng, form, is_last):
    flip = rng.random(form.sizes.shape) < pick(rng, [0, 0.5])
    if pick(rng, [False, True]):
        start = rng.integers(0, form.sizes)
        return Window(start, rng.integers(start, form.sizes) + 1 - start, flip)
    margin = np.array([1, 5, 5])
    start, size = rng.integers(-margin, form.sizes + 1), rng.integers(1, form.sizes + margin + 1)
    return Window(start, size, flip, np.arange(form.channels, dtype=np.uint8) + pick(rng, [7, 200]))


def lookup(rng, form, is_last):
    dtype = pick(rng, ["uint8", "int8", "float16", "float32"]) if is_last else "uint8"
    added = 0 if has_alpha(form) else pick(rng, [0, 0, 1])
    return Lookup(rng.integers(0, 256, (form.channels + added, 256)).astype(dtype))


def layout(rng, form, is_last):
    return Layout(pick(rng, list(permutations(range(4)))) if is_last else (0, 1, 2, 3))


def equalize(rng, form, is_last):
    return Equalize(pick(rng, [False, True]), has_alpha(form))


def stencil(rng, form, is_last):
    per_plane, is_float = pick(rng, [False, False, True]), is_last and pick(rng, [False, False, True])
    extent = np.array([1 if per_plane else pick(rng, [1, 1, 2, 3]), *rng.integers(1, 8, 2)])
    counts = form.sizes[:, 0] if per_plane else np.ones(len(form.sizes), np.int64)
    makers = [floating] if is_float else [box, whole, real, separable, floating]
    kernels = tuple(pick(rng, makers)(rng, extent) for _ in range(counts.sum()))
    anchor = rng.integers(0, extent, form.sizes.shape)
    size, shift = form.sizes, np.zeros_like(anchor)
    if (form.sizes >= extent).all() and pick(rng, [False, True]):  # only the windows that need no border
        anchor, size, shift = shift, form.sizes - extent + 1, anchor
    border, fill = pick(rng, get_args(Border)), rng.integers(0, 256, form.channels, np.uint8)
    dtype, choice = np.dtype("float32" if is_float else "uint8"), counts.cumsum() - counts
    keep_alpha = has_alpha(form) and pick(rng, [False, True])
    return Stencil(kernels, choice, anchor, size, shift, border, fill, per_plane, dtype, keep_alpha)


def box(rng, extent):
    return weights.box(extent.tolist())


def whole(rng, extent):
    return weights.fixed_point(rng.integers(-2, 5, extent), int(rng.integers(1, 2 * extent.prod() + 1)))


def real(rng, extent):
    return weights.fixed_point(rng.random(extent) * 2 / extent.prod())


def separable(rng, extent):
    lines = [rng.random(side) + 0.1 for side in extent]
    return weights.separable({axis: line / line.sum() for axis, line in enumerate(lines)})


def floating(rng, extent):
    return weights.floating(rng.normal(1, 3, extent) / extent.prod())


def resample(rng, form, is_last):
    size = np.where(rng.random(form.sizes.shape) < 0.2, form.sizes, rng.integers(1, 2 * form.sizes + 3))
    size[:, 0] = form.sizes[:, 0]
    return Resample(size, pick(rng, get_args(Method)), has_alpha(form) and pick(rng, [False, True]))


def has_alpha(form):
    return form.channels in (2, 4)


def pick(rng, options):
    return options[rng.integers(len(options))]


MAKERS = [window, window, lookup, layout, equalize, stencil, stencil, resample]
