from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...geometry import Array, Part, Region, Triples
from ...pixel_format import PixelFormat
from ..retouch import Retouch, records


@dataclass(frozen=True, eq=False)
class Erase(Retouch):
    """Paint a box of each sample."""

    @classmethod
    def of(cls, format: PixelFormat, box: Region, fill: Array) -> Self:
        """`fill` is `[C]` or `[N, C]`, in the pixels' type."""
        start, stop = box.start.astype(np.int32), box.stop.astype(np.int32)
        return cls(format, records(format, len(start), start=start, stop=stop, fill=np.atleast_2d(fill)))

    @property
    def keeps_levels(self) -> bool:
        return True

    def changed(self, sample: Array, terms: Any) -> Array:
        result = sample.copy()
        result[tuple(map(slice, terms["start"], terms["stop"]))] = terms["fill"]
        return result

    def changed_on_cpu(self, pixels: Array, corner: Triples, terms: Array) -> Array:
        result = Part(pixels.copy(), corner)
        box = result[Region(terms["start"][0], terms["stop"][0]) & result.region]
        box[...] = np.full_like(box[:1, :1], terms["fill"][0])  # a row at a time
        return result.pixels
