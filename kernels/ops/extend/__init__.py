from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from ...geometry import Array, Border, Integers, Part, Region, Triples, Z, border_reach, extended
from ..base import Form, Op, Unwrapped, scaled_and_shifted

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

    def unwrapped(self, given: Form) -> Unwrapped | None:
        before, added = -int(self.start[0, Z]), int(self.size[0, Z] - given.sizes[0, Z])
        if self.border != "wrap" or not added:
            return None
        return Unwrapped(before, added - before, (replace(self, start=self.start * (0, 1, 1)),))

    def transform(self, sizes: Triples) -> Array:
        return scaled_and_shifted(np.ones_like(sizes), -self.start)

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.asarray(np.arange(self.size[row, axis]) + self.start[row, axis])

    def take(self, rows: Integers) -> Self:
        return replace(self, start=self.start[rows], size=self.size[rows])

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import extend

        return extend(source, size, region + self.start[row], self.border)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        border, start = get_args(Border).index(self.border), work.jobs["start"] + self.start[share.rows]
        work.setting(border=border, start=start).launch_values("ops/extend/extend.cu")
