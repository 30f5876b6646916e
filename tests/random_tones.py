"""Seeded random operations that take a `PixelFormat`, as makers for `random_ops.random_job`."""

from typing import get_args

import numpy as np
from random_ops import (
    by_chance,
    equalize,
    fill,
    has_alpha,
    has_levels,
    layout,
    lookup,
    pick,
    random_job,
    resample,
    stencil,
    window,
)

from pixmill.kernels.geometry import Border, Region
from pixmill.kernels.levels import PIXEL_TYPES, UINT8, full_white
from pixmill.kernels.ops import Clahe, Color, Contrast, Erase, Invert, Noise, Rank, Stages, sometimes
from pixmill.kernels.pixel_format import PixelFormat


def pixel_format(rng, form):
    white = full_white(form.dtype)
    if pick(rng, [False, True]):
        white = pick(rng, [white, 100])
        nodata, alpha = pick(rng, [None, 0, 3, np.nan]), has_alpha(form) and pick(rng, [False, True])
        return PixelFormat(form.dtype, form.channels, white, nodata, alpha, form.channels - alpha == 3)
    return PixelFormat(form.dtype, form.channels, white, is_rgb=form.channels == 3)


def perhaps(rng, form, op):
    return pick(rng, [op, op, sometimes(op, rng.random(len(form.sizes)) < 0.5, form)])


def color(rng, form, is_last):
    format, count = pixel_format(rng, form), len(form.sizes)
    stages = Stages(*((rng.random(4) < 0.6) & [True, format.is_rgb, True, format.is_rgb]).tolist())
    op = Color.of(format, stages, rng.uniform(0.1, 2, (count, 4)), rng.uniform(-0.5, 0.5, count))
    return perhaps(rng, form, Contrast(pick(rng, [False, True]), op) if stages.contrast else op)


def invert(rng, form, is_last):
    return perhaps(rng, form, Invert.of(pixel_format(rng, form), len(form.sizes)))


def noise(rng, form, is_last):
    sigma, keys = rng.uniform(0, 40, len(form.sizes)), rng.integers(0, 2**64, len(form.sizes), np.uint64)
    return perhaps(rng, form, Noise.of(pixel_format(rng, form), sigma, keys))


def erase(rng, form, is_last):
    start = rng.integers(0, form.sizes)
    box = Region(start, rng.integers(start, form.sizes) + 1)
    return perhaps(rng, form, Erase.of(pixel_format(rng, form), box, fill(rng, form)))


def rank(rng, form, is_last):
    sides = pick(rng, [(3, 3), (5, 5), rng.integers(1, 8, 2).tolist(), rng.integers(1, 20, 2).tolist()])
    largest = np.array([pick(rng, [1, 1, 1, 2, 3]), *sides])
    extents = pick(rng, [largest, largest, rng.integers(1, largest + 1, form.sizes.shape)])
    kind, border = pick(rng, ["median", "median", "highest", "lowest"]), pick(rng, get_args(Border))
    op = Rank(kind, pixel_format(rng, form), extents, tuple(largest.tolist()), border, fill(rng, form))
    return perhaps(rng, form, op)


def clahe(rng, form, is_last):
    if not has_levels(form):
        return rank(rng, form, is_last)
    tiles = tuple(rng.integers(1, 9 if form.dtype.itemsize == 1 else 3, 2).tolist())
    clips = rng.uniform(0.5, pick(rng, [4, 4000]), len(form.sizes))
    return perhaps(rng, form, Clahe(pixel_format(rng, form), tiles, clips))


TONES = [color, color, invert, noise, erase, rank, rank, clahe]
NEIGHBOURS = [window, window, window, lookup, layout, equalize, stencil, resample, by_chance]


def random_tone_job(seed, **settings):
    """Every other one is on bytes, where they fuse."""
    dtype = PIXEL_TYPES[seed // 2 % len(PIXEL_TYPES)] if seed % 2 else UINT8
    return random_job(seed, [*TONES, *TONES, *NEIGHBOURS], dtype=dtype, **settings)
