"""What the values of a pixel mean, for the operations that treat white, alpha and no-data themselves."""

import math
from typing import NamedTuple

import numpy as np

from .geometry import Array
from .levels import UINT8, DType, beside, real_type, store

LUMA = (299, 587, 114)
"""The thousandths of red, green and blue in grey, from BT.601."""
FLOAT_LIMIT = 2.0**100
"""Floats are not clamped to black and white, but kept so far from overflowing."""


class PixelFormat(NamedTuple):
    dtype: DType
    channels: int
    white: float
    nodata: float | None = None
    has_alpha: bool = False
    is_rgb: bool = False
    """Whether the colours are red, green and blue, once or in several sets."""

    @property
    def real(self) -> DType:
        return real_type(self.dtype)

    @property
    def colours(self) -> int:
        return self.channels - self.has_alpha

    @property
    def limits(self) -> tuple[float, float]:
        """Of the levels that a result may have."""
        if self.dtype.kind == "f":
            return -FLOAT_LIMIT, FLOAT_LIMIT
        return int(np.iinfo(self.dtype).min), self.white

    @property
    def missing_level(self) -> float:
        """No-data, or NaN where no level of the type equals it."""
        if self.nodata is None or float(store(np.array([self.nodata]), self.dtype)[0]) != self.nodata:
            return math.nan
        return self.nodata

    @property
    def has_missing_level(self) -> bool:
        return not math.isnan(self.missing_level)

    @property
    def may_be_missing(self) -> bool:
        return self.dtype.kind == "f" or self.has_missing_level

    @property
    def fits_tile(self) -> bool:
        """Whether a GPU's kernels for bytes have whole pixels of it."""
        return self.dtype == UINT8 and self.channels <= 4

    def is_missing(self, values: Array) -> Array:
        missing = values != values
        if self.has_missing_level:
            missing |= values == self.dtype.type(self.missing_level)
        return np.asarray(missing)

    def is_unseen(self, pixels: Array) -> Array:
        """The colours that say nothing of the picture: those that are missing or wholly transparent."""
        unseen = self.is_missing(pixels[..., : self.colours])
        return np.asarray(unseen | ~(pixels[..., -1:] > 0)) if self.has_alpha else unseen

    def protect(self, result: Array, source: Array) -> Array:
        """Put back alpha and what was missing, and keep all else off the level of no-data."""
        if self.has_missing_level:
            result[result == self.dtype.type(self.missing_level)] = beside(self.missing_level, self.dtype)
        if self.may_be_missing and (missing := self.is_missing(source)).any():
            np.copyto(result, source, where=missing)
        if self.has_alpha:
            result[..., -1] = source[..., -1]
        return result

    def records(self, count: int, **columns: Array) -> Array:
        """C structs: pixel_format.cuh's, and then these fields, which have a row for each or one for all."""
        nodata = self.missing_level
        displaced = beside(nodata, self.dtype) if self.has_missing_level else nodata
        columns = {"format": np.array([[self.white, *self.limits, nodata, displaced]], self.real), **columns}
        fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
        records = np.zeros(count, np.dtype(fields, align=True))
        for name, column in columns.items():
            records[name] = column
        return records
