from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Region, Triples
from ..base import Form, InPlace


@dataclass(frozen=True, eq=False)
class Reflection(InPlace):
    """Replace the flagged columns of float32 points by `2 * center - value`."""

    columns: NDArray[np.bool_]
    center: NDArray[np.float32]

    def formula(self, sample: Array, row: int) -> Array:
        return np.where(self.columns, 2 * self.center - sample, sample)

    def result(self, given: Form) -> Form:
        return given

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region
