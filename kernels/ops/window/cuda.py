"""Padding. A crop or a flip needs no launch: it only sets the addresses and strides of a pass."""

from dataclasses import replace

import numpy as np

from ...cuda.batch import Grid
from ...cuda.copies import RESIDENT, ROWS
from ...cuda.work import JOB, Storing, Work
from ...geometry import Array, Region, X, Y, Z
from ...plan import Pass
from ..lookup.cuda import through


def pad(current: Pass, target: Grid, fill: Array, storing: Storing) -> None:
    """Fill the six boxes around the pixels."""
    rest = current.kept
    pixels = Region(rest.start, rest.start).where(current.is_blank[:, None], current.placed)
    boxes = []
    for axis in (Z, Y, X):
        along = np.arange(3) == axis
        boxes.append(Region(rest.start, pixels.start).where(along, rest))
        boxes.append(Region(pixels.stop, rest.stop).where(along, rest))
        rest = pixels.where(along, rest)
    blank = Work(np.zeros(len(rest.start), JOB), storing.channels, False, storing)
    blank = through(blank, fill[..., None].repeat(256, axis=-1))
    jobs = np.concatenate([blank.writing(target.at(box.start)).setting(size=box.size).jobs for box in boxes])
    replace(blank, jobs=jobs[jobs["size"].all(axis=1)]).launch("ops/window/pad.cu", ROWS, RESIDENT)
