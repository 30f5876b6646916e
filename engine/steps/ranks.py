"""What median, dilate and erode share."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...kernels.geometry import Border, Z
from ...kernels.ops.rank import Pick, Rank
from ..batch import Batch
from ..errors import PixmillError
from .base import Unmoving, argument, fill_for, zyx
from .ranges import SeveralVarying, differs, terms
from .stencils import BORDER_MEANING, FILL_MEANING, WINDOW
from .values import BORDER, NUMBERS, Numbers, all_values


@dataclass(frozen=True, eq=False)
class Ranking(Unmoving):
    pick: ClassVar[Pick]
    most_taps: ClassVar[int]

    size: SeveralVarying = argument(WINDOW, "The window. A range between odd ends draws odd sides.")
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: Numbers = argument(NUMBERS, FILL_MEANING, default=(0,))

    def check(self) -> None:
        if len({len(sides) for sides in all_values(self.size)}) > 1:
            raise PixmillError("size must have as many sides for each sample")
        if math.prod(self._largest) > self.most_taps:
            sides = "x".join(map(str, self._largest[::-1])).removesuffix("x1")
            raise PixmillError(f"a window of {sides} is too large: the limit is {self.most_taps:,} pixels")

    @cached_property
    def _largest(self) -> tuple[int, int, int]:
        ends = [zyx([high for _, high, _ in terms(sides)], 1) for sides in all_values(self.size)]
        depth, height, width = np.max([(1, 1, 1), *ends], axis=0).tolist()
        return depth, height, width

    @property
    def needs_volume(self) -> bool:
        return self._largest[Z] > 1

    def apply(self, batch: Batch) -> Batch:
        extents = np.array(self._largest)
        if differs(self.size):
            extents = np.column_stack(zyx(list(self.drawn(batch, "size").T), np.ones(len(batch), np.int64)))
        fill = fill_for(batch, self.fill, alpha=batch.full_white)
        return batch.then(Rank(self.pick, batch.pixel_format, extents, self._largest, self.border, fill))
