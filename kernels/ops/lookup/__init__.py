from dataclasses import dataclass

import numpy as np

from ...geometry import Array, Region, Triples
from ..base import Form, InPlace


@dataclass(frozen=True, eq=False)
class Lookup(InPlace):
    """Replace each value by `table[channel, value]`. Rows beyond the last channel add channels."""

    table: Array

    def formula(self, sample: Array, row: int) -> Array:
        return np.moveaxis(look_up(self.table, np.moveaxis(sample, -1, 0)), 0, -1)

    def result(self, given: Form) -> Form:
        return given._replace(channels=len(self.table), dtype=self.table.dtype)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region


def look_up(table: Array, values: Array) -> Array:
    """`Lookup` on an array whose first axis is the channel."""
    return np.stack([row[values[min(channel, len(values) - 1)]] for channel, row in enumerate(table)])
