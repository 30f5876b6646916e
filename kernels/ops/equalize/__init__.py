from dataclasses import dataclass

import numpy as np

from ...geometry import Array, Region, Triples
from ..base import UINT8, Form, InPlace, store
from ..lookup import Lookup


@dataclass(frozen=True)
class Equalize(InPlace):
    """Flatten each channel's histogram, counted per plane or over the whole sample."""

    per_plane: bool
    keep_alpha: bool = False

    def formula(self, sample: Array, row: int) -> Array:
        def flattened(pixels: Array) -> Array:
            counts = [np.bincount(channel.ravel(), minlength=256) for channel in np.moveaxis(pixels, -1, 0)]
            return Lookup(equalizing_table(np.stack(counts), self.keep_alpha)).formula(pixels, row)

        return np.stack([flattened(plane) for plane in sample]) if self.per_plane else flattened(sample)

    def result(self, given: Form) -> Form:
        return given

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region.where([self.per_plane, False, False], Region.whole(source_size))


def equalizing_table(counts: Array, keep_alpha: bool) -> Array:
    """The table for a `[C, 256]` histogram. A channel of one level stays as it is."""
    table = np.tile(np.arange(256, dtype=np.uint8), (len(counts), 1))
    for channel, cdf in enumerate((counts[:-1] if keep_alpha else counts).cumsum(axis=1)):
        above_darkest = cdf - cdf[cdf > 0][0]
        if above_darkest[-1]:
            scale = np.float32(255) / np.float32(above_darkest[-1])
            table[channel] = store(above_darkest.astype(np.float32) * scale, UINT8)
    return table
