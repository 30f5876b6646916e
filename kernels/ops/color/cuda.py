"""Contrast in two launches: the sums, and the change. Any other `Color` is a retouch like the rest."""

from dataclasses import replace

from ...cuda.copies import RESIDENT, ROWS
from ...cuda.work import Storing, Work, window
from ...geometry import Integers
from ..retouch.cuda import retouch, struct, with_terms
from . import Contrast

SUMMED_ROWS = 128


def contrast(op: Contrast, work: Work, rows: Integers) -> None:
    if op.per_plane:
        work, owners = work.by_plane()
        rows = rows[owners]
    work, color = with_terms(op.color, work, rows), struct(op.color)
    summing = replace(work.whole(op.per_plane), storing=Storing(work.channels, work.dtype))
    summing.launch_values("ops/color/sums.cu", rows=SUMMED_ROWS, RETOUCH=color)
    if op.has_byte_kernel:
        work.launch("ops/color/contrast.cu", ROWS, RESIDENT, RETOUCH=color, **window(1, 1, 1))
    else:
        retouch(op.color, work)
