from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Integers, Part, Region, Triples
from ...levels import UINT8
from ..base import Form, Pointwise, of_rows

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Lookup(Pointwise):
    """Replace each integer of 8 or 16 bits by `table[channel, value - lowest]`.

    Rows beyond the last channel add channels. With a third axis in front, each sample has its own table.
    """

    table: Array

    def formula(self, sample: Array, row: int) -> Array:
        table = of_rows(self.table, row, axes=2)
        levels = sample.reshape(-1, sample.shape[-1]).T.astype(np.int32) - np.iinfo(sample.dtype).min
        return look_up(table, levels).T.reshape(*sample.shape[:-1], len(table))

    def result(self, given: Form) -> Form:
        return given._replace(channels=self.table.shape[-2], dtype=self.table.dtype)

    def only_for(self, chosen: NDArray[np.bool_], given: Form) -> Self | None:
        if not given.dtype == self.table.dtype == UINT8:
            return None  # a table for each sample would be large
        return replace(self, table=np.where(chosen[:, None, None], self.table, np.arange(256, dtype=UINT8)))

    def take(self, rows: Integers) -> Self:
        return replace(self, table=of_rows(self.table, rows, axes=2))

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from . import cpu

        table = of_rows(self.table, row, axes=2)
        out = np.empty((*region.size, len(table)), table.dtype)
        cpu.look_up(source[region], table, out)
        return out

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import look_up

        look_up(work.with_table(of_rows(self.table, share.rows, axes=2), axes=2))


def look_up(table: Array, values: Array) -> Array:
    """`Lookup` on `[C, K]` values. Either may have an axis of samples in front."""
    values = values.take(np.arange(table.shape[-2]), axis=-2, mode="clip")
    if table.ndim != values.ndim:
        table, values = (each.reshape(-1, *each.shape[-2:]) for each in (table, values))
    return np.take_along_axis(table, values, axis=-1)
