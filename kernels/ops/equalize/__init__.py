from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...geometry import Array
from ...levels import UINT8, DType, beside, store
from ..base import Form, Measuring, Parts
from ..lookup import Lookup

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True)
class Equalize(Measuring):
    """Flatten each channel's histogram, of integers of 8 or 16 bits. A channel of one level stays."""

    per_plane: bool
    keep_alpha: bool = False
    white: int | None = None
    """The highest level of the result, if not the type's."""
    nodata: float | None = None
    """A level that is not counted, and stays."""

    def measured(self, pixels: Array) -> Lookup:
        channels = pixels.reshape(-1, pixels.shape[-1]).T.astype(np.int32) - np.iinfo(pixels.dtype).min
        counts = np.stack([np.bincount(each, minlength=256**pixels.itemsize) for each in channels])
        return Lookup(self.table(counts, pixels.dtype))

    def measured_in(self, parts: Parts) -> Lookup:
        from ...cpu.counting import histogram

        counts = None
        for part in parts():
            counts = histogram(part) if counts is None else counts + histogram(part)
        assert counts is not None
        return Lookup(self.table(counts, part.dtype))

    def table(self, counts: Array, dtype: DType) -> Array:
        """For a histogram with a row for each channel."""
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
        levels = np.arange(lowest, highest + 1)
        table, real = (
            np.tile(levels.astype(dtype), (len(counts), 1)),
            np.float32 if dtype == UINT8 else np.float64,
        )
        for channel, found in enumerate(counts[:-1] if self.keep_alpha else counts):
            cdf = np.where(levels == self.nodata, 0, found).cumsum()
            above_darkest = np.maximum(cdf - cdf[(cdf > 0).argmax()], 0)
            if above_darkest[-1]:
                scale = real((self.white or highest) - lowest) / real(above_darkest[-1])
                flat = store(np.rint(above_darkest.astype(real) * scale) + lowest, dtype)
                if self.nodata is not None:
                    flat = np.where(flat == self.nodata, beside(self.nodata, dtype), flat)
                table[channel] = np.where(levels == self.nodata, levels, flat)
        return table

    def result(self, given: Form) -> Form:
        return given

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import equalize

        equalize(self, work)
