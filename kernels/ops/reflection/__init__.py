from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Integers, Region, Triples
from ..base import Form, InPlace, of_rows


@dataclass(frozen=True, eq=False)
class Reflection(InPlace):
    """Replace the flagged columns of float32 points by `2 * center - value`."""

    columns: NDArray[np.bool_]
    """`[C]`, or `[N, C]` for each sample's own."""
    center: NDArray[np.float32]

    def formula(self, sample: Array, row: int) -> Array:
        return np.where(of_rows(self.columns, row, axes=1), 2 * self.center - sample, sample)

    def on_stack(self, stack: Array) -> Array:
        """The formula for `[N, points, C]`."""
        return np.where(self.columns[..., None, :], 2 * self.center - stack, stack)

    def only_for(self, chosen: NDArray[np.bool_], given: Form) -> Self:
        return replace(self, columns=self.columns & chosen[:, None])

    def take(self, rows: Integers) -> Self:
        return replace(self, columns=of_rows(self.columns, rows, axes=1))

    def result(self, given: Form) -> Form:
        return given

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region
