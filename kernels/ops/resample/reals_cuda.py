"""Resizing in real arithmetic: both passes of a plane in one launch, where their footprints fit a tile."""

import numpy as np

from ...cuda.work import Work
from ...geometry import Region, Triples, X, Y, Z
from ...levels import real_type
from . import Resample
from .tables import most_taps, tables_of

ROWS, SPAN_BYTES = 4, 6144
"""Of the source's rows that a block of planes.cu holds, once they are mixed."""


def resample(op: Resample, work: Work, target: Triples, loaded: Region) -> None:
    length, start, size = (work.jobs[name].astype(np.int64) for name in ("bounds", "start", "size"))
    real, axes = real_type(work.dtype), [Z, Y, X] if op.along_depth else [Y, X]
    lines = (each[:, axes].T.ravel() for each in (length, target, start, size))
    tables, addresses = tables_of(op.method, real, *lines)
    weights = dict(zip(axes, addresses.reshape(len(axes), -1), strict=True))
    # Along a resized axis, the footprints say where to read, counting from the source's own beginning.
    work, held = work.setting(tables), loaded.size
    if op.along_depth:
        held[:, Z] = size[:, Z]
        first, work = work.split(held, real)
        _one_axis(op, Z, first.setting(weights=weights[Z], start=loaded.start * [0, 1, 1]))
        work = work.setting(start=-loaded.start * [0, 1, 1])
    else:
        work = work.setting(start=loaded.start * [1, 0, 0])

    span = SPAN_BYTES // real.itemsize
    room = span // work.channels - most_taps(op.method, length[:, X], target[:, X])
    fits = (room >= 0) & (not op.skips_nan)
    most_pixels = 1 + np.maximum(room, 0) * target[:, X] // length[:, X]
    pixels = -(-size[:, X] // -(-size[:, X] // most_pixels))
    work = work.setting(weights=weights[X], table=weights[Y])
    if fits.any():
        columns = pixels[fits] * work.channels
        work[fits].launch_values("ops/resample/planes.cu", rows=ROWS, columns=columns, SPAN=span)
    if not fits.all():
        work, left, held = (
            work[~fits],
            loaded.start[~fits] * [0, 0, 1],
            np.where([1, 1, 0], size, held)[~fits],
        )
        first, second = work.split(held, real)
        _one_axis(op, Y, first.setting(weights=work.jobs["table"], start=work.jobs["start"] + left))
        _one_axis(op, X, second.setting(start=-left))


def _one_axis(op: Resample, axis: int, work: Work) -> None:
    work.launch_values("ops/resample/axis.cu", AXIS=axis, SKIPS_NAN=op.skips_nan)
