"""Run a plan on the GPU: each pass takes a few launches for the whole batch, whatever its sizes."""

from dataclasses import replace

import numpy as np

from ..geometry import Integers, Region, X, Y, Z
from ..ops import Resample, Stencil, store
from ..plan import Pass, Plan
from . import copies
from .batch import ALIGNMENT, Batch, Grid
from .channels import channel_groups, narrowed
from .equalize import equalized, histograms
from .points import reflect
from .resample import resample
from .stencil import correlate
from .work import JOB, Storing, Work

__all__ = ["histograms", "reflect", "run"]

_CHANNEL = 3


def run(plan: Plan, batch: Batch, alignment: int = ALIGNMENT) -> Batch:
    """Queue `plan` on the current stream. Each result begins at a multiple of `alignment` bytes."""
    for current in plan:
        result = Batch.empty(current.shapes, current.dtype, current.store.axes, current.kept.start, alignment)
        for group in channel_groups(current.channels):
            target = result.grid.at_channel(group.start)
            if current.store.fill is not None:
                _pad(current, target, group)
            _compute(current, narrowed(batch, current.reads, group), target, group)
        batch = result
    return batch


def _compute(current: Pass, source: Batch, target: Grid, group: range) -> None:
    shown = np.flatnonzero(~current.is_blank)
    view, computed, grid = current.load.view[shown], current.computed[shown], source.grid[shown]
    target = target[shown].at(current.placed.start[shown]).mirrored(current.store.flip[shown], computed.size)
    channels = int(source.shapes[0, _CHANNEL])
    work = Work(np.zeros(len(shown), JOB), channels, False, _storing(current, group))
    work = work.reading(grid.at(view.start)).writing(target)
    work = work.setting(bounds=view.size, start=computed.start, size=computed.size)
    if current.store.table is not None:
        work = copies.through(work, current.store.table[group])
    if current.load.equalize:
        work = equalized(work, grid, current.counted[shown], view, current.load.equalize)

    match current.operation:
        case None:
            copies.copy(work)
        case Resample() as stage:
            resample(work, stage, stage.size[shown], current.loaded[shown] - view.start)
        case Stencil() as stage:
            fill = stage.fill.take(np.arange(group.start, group.start + channels), mode="clip")
            correlate(work, stage, shown, fill)
            if stage.keep_alpha:
                _restore_alpha(work, current, shown)


def _restore_alpha(work: Work, current: Pass, shown: Integers) -> None:
    """Overwrite the filtered alpha by the source's."""
    stage, table, jobs, alpha = current.operation, current.store.table, work.jobs, work.channels - 1
    assert isinstance(stage, Stencil)
    work = work.setting(
        source=jobs["source"] + alpha,
        target=jobs["target"] + alpha * jobs["target_strides"][:, _CHANNEL],
        start=jobs["start"] + stage.shift[shown],
    )
    work = replace(
        work, channels=1, equalizes=False, storing=Storing(1, current.dtype.itemsize, layout="SCATTERED")
    )
    levels = store(np.arange(256)[None], current.dtype) if table is None else table[alpha : alpha + 1]
    copies.gather(copies.through(work, levels), alpha + 1, 0)


def _pad(current: Pass, target: Grid, group: range) -> None:
    """Fill the six boxes around the pixels."""
    assert current.store.fill is not None
    rest = current.kept
    pixels = Region(rest.start, rest.start).where(current.is_blank[:, None], current.placed)
    boxes = []
    for axis in (Z, Y, X):
        along = np.arange(3) == axis
        boxes.append(Region(rest.start, pixels.start).where(along, rest))
        boxes.append(Region(pixels.stop, rest.stop).where(along, rest))
        rest = pixels.where(along, rest)
    blank = Work(np.zeros(len(rest.start), JOB), len(group), False, _storing(current, group))
    jobs = np.concatenate([blank.writing(target.at(box.start)).setting(size=box.size).jobs for box in boxes])
    copies.pad(replace(blank, jobs=jobs[jobs["size"].all(axis=1)]), current.store.fill[group])


def _storing(current: Pass, group: range) -> Storing:
    axes, layout = current.store.axes, "SCATTERED"
    if axes[-2:] == (X, _CHANNEL) and len(group) == current.channels:
        layout = "INTERLEAVED"
    elif axes[-1] == X:
        layout = "PLANAR"
    return Storing(len(group), current.dtype.itemsize, layout=layout)
