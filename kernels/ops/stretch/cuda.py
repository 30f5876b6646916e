"""Percentiles by radix selection, a byte of the values in each round, and then their line."""

import numpy as np

from ...cuda.runtime import launch, zeros
from ...cuda.work import Work
from ..linear.cuda import apply
from . import STEEPEST, Stretch

_FILE = "ops/stretch/stretch.cu"
_RANKS, _DIGITS, _ROWS = 4, 256, 128
_SELECTION_BYTES = 8 * (_RANKS * (_DIGITS + 2) + 2)


def stretch(op: Stretch, work: Work) -> None:
    work = work.by_plane()[0] if op.per_plane else work
    count, line = len(work.jobs), op.line
    if not count:
        return
    work = work.with_table(np.broadcast_to(line.terms.astype(np.float64), (count, *line.terms.shape)), axes=2)
    memory = zeros(count * _SELECTION_BYTES)
    counting = work.whole(op.per_plane).setting(weights=memory.data.ptr + _SELECTION_BYTES * np.arange(count))
    colours = work.channels - line.has_alpha
    nodata, shares = (
        np.float64(np.nan if line.nodata is None else line.nodata),
        np.array(op.percentiles) / 100,
    )
    for byte in map(np.int32, reversed(range(work.dtype.itemsize))):
        program = counting.launch_values(
            _FILE, nodata, byte, rows=_ROWS, entry="count", COLOURS=colours, STEEPEST=str(STEEPEST)
        )
        launch(program, "narrow", count, _RANKS, memory, byte, *shares)
    launch(program, "finish", count, 1, memory, work.jobs["table"][0])
    apply(line, work)
