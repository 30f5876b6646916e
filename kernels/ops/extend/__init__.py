from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from ...geometry import (
    Array,
    Border,
    Integers,
    Part,
    Region,
    Triples,
    X,
    Y,
    Z,
    border_indices,
    border_reach,
    extended,
)
from ..base import Form, Op, scaled_and_shifted

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Extend(Op):
    """Take the box of `size` at `start` from a sample that a border continues. A Window has a fill."""

    start: Triples
    size: Triples
    border: Border

    @property
    def keeps_levels(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        return extended(sample, Region(self.start, self.start + self.size)[row], self.border, None)

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size)

    def reads(self, region: Region, source_size: Triples) -> Region:
        wanted = region + self.start
        touching = Region(np.minimum(wanted.start, source_size - 1), np.maximum(wanted.stop, 1))
        return border_reach(touching, source_size, self.border)

    def transform(self, sizes: Triples) -> Array:
        return scaled_and_shifted(np.ones_like(sizes), -self.start)

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.asarray(np.arange(self.size[row, axis]) + self.start[row, axis])

    def take(self, rows: Integers) -> Self:
        return replace(self, start=self.start[rows], size=self.size[rows])

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """Whole rows are copied, and only the columns outside the sample are picked one by one."""
        wanted = region + self.start[row]
        planes, rows, columns = (
            border_indices(np.arange(wanted.start[axis], wanted.stop[axis]), size[axis], self.border)
            - source.origin[axis]
            for axis in (Z, Y, X)
        )
        first, stop = np.clip([-wanted.start[X], size[X] - wanted.start[X]], 0, len(columns)).tolist()
        left = wanted.start[X] + first - source.origin[X]
        out = np.empty((*region.size, source.pixels.shape[-1]), source.pixels.dtype)
        for plane, result in zip(planes, out, strict=True):
            pixels = source.pixels[plane]
            result[:, first:stop] = pixels[rows, left : left + stop - first]
            for margin in slice(first), slice(stop, None):
                result[:, margin] = pixels.take(columns[margin], axis=1)[rows]
        return out

    def on_gpu(self, work: "Work", share: "Share") -> None:
        border, start = get_args(Border).index(self.border), work.jobs["start"] + self.start[share.rows]
        work.setting(border=border, start=start).launch_values("ops/extend/extend.cu")
