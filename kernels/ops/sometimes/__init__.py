from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Integers, Part, Region, Triples
from ...levels import DType, store
from ..bands import Bands
from ..base import Form, Op
from ..linear import Linear

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Sometimes(Op):
    """`op` on the chosen samples. It keeps sizes and channels; the others only take its result's type."""

    op: Op
    chosen: NDArray[np.bool_]
    dtype: DType

    @property
    def keeps_levels(self) -> bool:
        return self.op.keeps_levels

    @property
    def picked_channels(self) -> tuple[int, ...] | None:
        return self.op.picked_channels

    @property
    def has_byte_kernel(self) -> bool:
        return self.op.has_byte_kernel

    @property
    def measures(self) -> bool:
        return self.op.measures

    @property
    def varies_by_plane(self) -> bool:
        return self.op.varies_by_plane

    def formula(self, sample: Array, row: int) -> Array:
        return self.op.formula(sample, row) if self.chosen[row] else self._passed(sample)

    def _passed(self, pixels: Array) -> Array:
        if pixels.dtype == self.dtype:
            return pixels
        with np.errstate(invalid="ignore"):
            return store(pixels + np.float64(0), self.dtype)  # as Linear does, which turns -0 into 0

    def result(self, given: Form) -> Form:
        return self.op.result(given)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return self.op.reads(region, source_size).where(self.chosen[:, None], region)

    def transform(self, sizes: Triples) -> Array:
        return np.where(self.chosen[:, None, None], self.op.transform(sizes), np.eye(4))

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return self.op.picks(row, axis, length) if self.chosen[row] else np.arange(length)

    def take(self, rows: Integers) -> "Sometimes":
        return Sometimes(self.op.take(rows), self.chosen[rows], self.dtype)

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        return self.op.on_cpu(source, size, region, row) if self.chosen[row] else self._passed(source[region])

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from ...cuda.copies import copy

        chosen = self.chosen[share.rows]
        if chosen.any():
            self.op.on_gpu(work[chosen], share._replace(rows=share.rows[chosen]))
        if chosen.all():
            return
        others, their_share = work[~chosen], share._replace(rows=share.rows[~chosen])
        if work.dtype != self.dtype:
            Linear.conversion(work.channels, self.dtype).on_gpu(others, their_share)
        elif share.of.is_on_bytes:
            copy(others)
        else:
            Bands(tuple(share.channels)).on_gpu(others, their_share)


def sometimes(op: Op, chosen: NDArray[np.bool_], given: Form) -> Op:
    return op.only_for(chosen, given) or Sometimes(op, chosen, op.result(given).dtype)


def done_to(ops: Iterable[Op], row: int) -> list[Op]:
    """Those that one sample goes through."""
    done = (op for op in ops if not isinstance(op, Sometimes) or op.chosen[row])
    return [op.op if isinstance(op, Sometimes) else op for op in done]
