from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Integers, Region, Triples, extended
from ..base import Form, Op, of_rows, scaled_and_shifted


@dataclass(frozen=True, eq=False)
class Window(Op):
    """Take the box of `size` at `start`, then reverse the axes flagged in `flip`.

    Only a window with a `fill`, one value per channel in the pixels' type, may reach outside. With a
    second axis in front, each sample has its own.
    """

    start: Triples
    size: Triples
    flip: NDArray[np.bool_]
    fill: Array | None = None

    @property
    def keeps_levels(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        box = Region(self.start, self.start + self.size)[row]
        fill = None if self.fill is None else of_rows(self.fill, row, axes=1)
        return np.flip(extended(sample, box, "constant", fill), tuple(np.flatnonzero(self.flip[row])))

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return (region.mirrored(self.flip, self.size) + self.start) & Region.whole(source_size)

    def transform(self, sizes: Triples) -> Array:
        shifts = np.where(self.flip, self.start + self.size, -self.start)
        return scaled_and_shifted(np.where(self.flip, -1, 1), shifts)

    def picks(self, row: int, axis: int, length: int) -> Integers:
        picks = np.arange(self.size[row, axis]) + self.start[row, axis]
        return np.asarray(picks[::-1] if self.flip[row, axis] else picks)

    def only_for(self, chosen: NDArray[np.bool_], given: Form) -> "Window":
        return Window(self.start * chosen[:, None], self.size, self.flip & chosen[:, None], self.fill)

    def take(self, rows: Integers) -> "Window":
        fill = None if self.fill is None else of_rows(self.fill, rows, axes=1)
        return Window(self.start[rows], self.size[rows], self.flip[rows], fill)
