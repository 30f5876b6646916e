"""Run a plan on the GPU: each pass takes a few launches for the whole batch, whatever its sizes."""

import numpy as np

from ..geometry import X
from ..ops import Bands, of_rows
from ..ops.equalize.cuda import equalized, histograms
from ..ops.lookup.cuda import through
from ..ops.reflection.cuda import reflect
from ..ops.retouch.cuda import retouched, toned
from ..ops.window.cuda import pad
from ..plan import Pass, Plan
from .batch import ALIGNMENT, Batch, Grid
from .channels import channel_groups, narrowed
from .copies import copy
from .work import JOB, Share, Storing, Work

__all__ = ["histograms", "reflect", "run"]

_CHANNEL = 3


def run(plan: Plan, batch: Batch, alignment: int = ALIGNMENT) -> Batch:
    """Queue `plan` on the current stream. Each result begins at a multiple of `alignment` bytes."""
    for current in plan:
        result = Batch.empty(current.shapes, current.dtype, current.store.axes, current.kept.start, alignment)
        for group in channel_groups(current.channels):
            target = result.grid.at_channel(group.start)
            if current.store.fill is not None:
                pad(current, target, current.store.fill[..., group], _storing(current, group))
            if current.is_on_bytes:
                _compute(current, narrowed(batch, current.reads, group), target, group)
        if not current.is_on_bytes:
            _compute(current, batch, result.grid, range(current.channels))
        batch = result
    return batch


def _compute(current: Pass, source: Batch, target: Grid, group: range) -> None:
    shown = np.flatnonzero(~current.is_blank)
    view, computed, grid = current.load.view[shown], current.computed[shown], source.grid[shown]
    target = target[shown].at(current.placed.start[shown]).mirrored(current.store.flip[shown], computed.size)
    channels = int(source.shapes[0, _CHANNEL])
    work = Work(np.zeros(len(shown), JOB), channels, False, _storing(current, group), source.dtype)
    work = work.reading(grid.at(view.start)).writing(target)
    work = work.setting(bounds=view.size, start=computed.start, size=computed.size)
    if current.store.retouches:
        work = retouched(work, current.store.retouches, current.computed, shown)
    if current.store.table is not None:
        work = through(work, of_rows(current.store.table, shown, axes=2)[..., group, :])
    if current.load.equalize:
        work = equalized(current.load.equalize, work, grid, current.counted[shown], view)
    if current.load.retouches:
        work = toned(work, current.load.retouches, shown)
    if current.operation or not current.is_on_bytes:
        (current.operation or Bands(tuple(group))).on_gpu(work, Share(current, shown, group))
    else:
        copy(work)


def _storing(current: Pass, group: range) -> Storing:
    axes, layout = current.store.axes, "SCATTERED"
    if axes[-2:] == (X, _CHANNEL) and len(group) == current.channels:
        layout = "INTERLEAVED"
    elif axes[-1] == X:
        layout = "PLANAR"
    return Storing(len(group), current.dtype, layout=layout)
