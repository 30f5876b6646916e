"""Resizing, in three launches: the weights, and one pass along each axis."""

import numpy as np

from ...cuda.compiler import Program
from ...cuda.runtime import DeviceArray, allocate, launch, upload
from ...cuda.work import Share, Work
from ...geometry import Integers, X, Y
from ...resampling import RADII, Method, is_vertical_first
from . import Resample

ROWS, RESIDENT = 64, 4
_GROUP, _ENTRY_BYTES, _AXIS_THREADS = 4, 16, 256

AXIS = np.dtype([("table", "i8"), ("length", "i4"), ("target", "i4"), ("start", "i4"), ("outputs", "i4")])


def resample(op: Resample, work: Work, share: Share) -> None:
    target, loaded = op.size[share.rows], (share.of.loaded - share.of.load.view.start)[share.rows]
    length, start, size = (work.jobs[name].astype(np.int64) for name in ("bounds", "start", "size"))
    is_vertical = is_vertical_first(length, target)
    first_axis = np.arange(3) == np.where(is_vertical, Y, X)[:, None]
    second_axis = np.arange(3) == np.where(is_vertical, X, Y)[:, None]
    lines = (np.concatenate([each[first_axis], each[second_axis]]) for each in (length, target, start, size))
    tables, addresses = _footprints(op.method, *lines)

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
            PREMULTIPLIES=op.premultiply and half is first,
            UNPREMULTIPLIES=op.premultiply and half is second,
        )


def _footprints(
    method: Method, length: Integers, target: Integers, start: Integers, outputs: Integers
) -> tuple[DeviceArray, Integers]:
    """The tables of footprint.cuh, and the address of each."""
    most_taps = np.minimum(2 * RADII[method] * np.maximum(length / target, 1) + 2, length).astype(np.int64)
    spans = (1 + -(-most_taps // _GROUP)) * outputs * _ENTRY_BYTES
    tables = allocate(spans.sum())
    addresses = tables.data.ptr + spans.cumsum() - spans
    _memory, (axes,) = upload(np.rec.fromarrays([addresses, length, target, start, outputs], dtype=AXIS))
    program = Program.of("ops/resample/footprints.cu", METHOD=method.upper(), RADIUS=str(RADII[method]))
    launch(program, "footprints", len(spans), _AXIS_THREADS, axes)
    return tables, addresses
