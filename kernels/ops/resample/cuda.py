"""Resizing uint8, in three launches: the weights, and one pass along each axis."""

import numpy as np

from ...cuda.work import Work
from ...geometry import Region, Triples, X, Y
from ...resampling import is_vertical_first
from . import Resample
from .tables import tables_of

ROWS, RESIDENT = 64, 4


def resample(op: Resample, work: Work, target: Triples, loaded: Region) -> None:
    length, start, size = (work.jobs[name].astype(np.int64) for name in ("bounds", "start", "size"))
    is_vertical = is_vertical_first(length, target)
    first_axis = np.arange(3) == np.where(is_vertical, Y, X)[:, None]
    second_axis = np.arange(3) == np.where(is_vertical, X, Y)[:, None]
    lines = (np.concatenate([each[first_axis], each[second_axis]]) for each in (length, target, start, size))
    tables, addresses = tables_of(op.method, np.dtype(np.int32), *lines)

    has_alpha = op.premultiply & (length != target).any(axis=1)
    first, second = work.setting(tables, has_alpha=has_alpha).split(np.where(second_axis, loaded.size, size))
    # Along a resized axis, the footprints say where to read, counting from the source's own beginning.
    first = first.setting(start=np.where(first_axis, 0, loaded.start), is_vertical=is_vertical)
    second = second.setting(start=np.where(second_axis, -loaded.start, 0), is_vertical=~is_vertical)
    for half, weights in zip((first, second), addresses.reshape(2, -1), strict=True):
        half.setting(weights=weights).launch(
            "ops/resample/resample.cu",
            ROWS,
            RESIDENT,
            Weight="int",
            PREMULTIPLIES=op.premultiply and half is first,
            UNPREMULTIPLIES=op.premultiply and half is second,
        )
