import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ...geometry import Array, Integers, Part, Region, Triples
from ...levels import DType, beside, is_missing, store
from ..base import Form, Pointwise, of_rows
from ..lookup import Lookup

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Linear(Pointwise):
    """`(v - offset) * gain + shift` in float64, clamped to `limits` and stored as `dtype`.

    `terms` is `[C, 3]`, or `[N, C, 3]` for each sample's own. A gain of 0 gives the shift whatever `v` is,
    and terms beyond the last channel add channels.
    """

    terms: Array
    dtype: DType
    limits: tuple[float, float] = (-math.inf, math.inf)
    nodata: float | None = None
    """That value of the source, and NaN with it, becomes `blank`."""
    blank: float = 0
    reserves_blank: bool = False
    """Whether nothing else may become `blank`, since it is the result's no-data."""
    has_alpha: bool = False
    """Whether the last channel is transparency, which is never missing."""

    @classmethod
    def conversion(cls, channels: int, dtype: DType) -> Self:
        return cls(np.tile([0.0, 1.0, 0.0], (channels, 1)), dtype)

    @property
    def keeps_levels(self) -> bool:
        return bool((self.terms == (0, 1, 0)).all())

    def formula(self, sample: Array, row: int) -> Array:
        offset, gain, shift = of_rows(self.terms, row, axes=2).T
        sample = sample.take(np.arange(len(gain)), axis=-1, mode="clip")
        with np.errstate(all="ignore"):
            values = np.where(gain == 0, 0, (sample - offset) * gain) + shift
        result = store(np.clip(values, *self.limits), self.dtype)
        if self.nodata is not None:
            colours = np.s_[..., :-1] if self.has_alpha else np.s_[...]
            measured = result[colours]
            if self.reserves_blank:
                measured[measured == np.float64(self.blank)] = beside(self.blank, self.dtype)
            measured[(is_missing(sample, self.nodata) & (gain != 0))[colours]] = self.blank
        return result

    def result(self, given: Form) -> Form:
        return given._replace(channels=self.terms.shape[-2], dtype=self.dtype)

    def take(self, rows: Integers) -> Self:
        return replace(self, terms=of_rows(self.terms, rows, axes=2))

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """Where there are more pixels than levels, it is quicker to compute each level once."""
        dtype = source.pixels.dtype
        if dtype.kind == "f" or 256**dtype.itemsize > region.size.prod():
            return super().on_cpu(source, size, region, row)
        levels = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, dtype=dtype)
        table = np.ascontiguousarray(self.formula(levels[:, None], row).T)
        return Lookup(table).on_cpu(source, size, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import apply

        apply(self, work.with_table(of_rows(self.terms, share.rows, axes=2).astype(np.float64), axes=2))
