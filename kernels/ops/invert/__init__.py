from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ...geometry import Array, Triples
from ...levels import store
from ...pixel_format import PixelFormat
from ..retouch import Retouch, records


@dataclass(frozen=True, eq=False)
class Invert(Retouch):
    """Black and white change places. Black is an integer type's lowest level, and 0 for floats."""

    @classmethod
    def of(cls, format: PixelFormat, count: int) -> Self:
        return cls(format, records(format, count))

    @property
    def depends_on(self) -> Literal["value"]:
        return "value"

    def changed(self, sample: Array, terms: Any) -> Array:
        format, values = self.format, sample.astype(self.format.real)
        black, white = format.limits
        inverse = (
            format.white - values if sample.dtype.kind == "f" else np.maximum(black + white - values, black)
        )
        return format.protect(store(inverse, sample.dtype), sample)

    def changed_on_cpu(self, pixels: Array, corner: Triples, terms: Array) -> Array:
        format = self.format
        if pixels.dtype.kind == "f":
            inverse = np.subtract(format.white, pixels, dtype=format.real).astype(pixels.dtype, copy=False)
        elif format.white == np.iinfo(pixels.dtype).max:
            inverse = ~pixels
        else:
            inverse = int(sum(format.limits)) - np.minimum(pixels, int(format.white))
        return format.protect(inverse, pixels)
