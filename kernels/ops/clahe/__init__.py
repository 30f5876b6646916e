from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ...geometry import Array, Integers, Part, Region, Triples
from ...levels import store
from ...pixel_format import PixelFormat
from ..base import Form, InPlace

if TYPE_CHECKING:
    from ...cuda.work import Share, Work

LUMA_BITS, LUMA_WEIGHTS = 14, np.array([4899, 9617, 1868])
"""BT.601, as OpenCV rounds it for YCrCb."""
STEP_BITS = 48
"""Of the fraction of a tile that one pixel is."""


@dataclass(frozen=True, eq=False)
class Clahe(InPlace):
    """Contrast-limited adaptive histogram equalization of each plane, on integers of 8 or 16 bits.

    Red, green and blue all gain what their luma does. Any other colour is done alone.
    """

    format: PixelFormat
    tiles: tuple[int, int]
    """Down and across."""
    clips: Array
    """For each sample, the highest bin as a multiple of the mean one."""

    @property
    def levels(self) -> int:
        low, high = self.format.limits
        return int(high - low) + 1

    @property
    def set_size(self) -> int:
        """The colours that share a histogram."""
        return 3 if self.format.is_rgb else 1

    @property
    def weight_bits(self) -> int:
        """Of a tile's weight along one axis: so many keep the error below a sixteenth of a level."""
        return 8 * self.format.dtype.itemsize + 4

    @property
    def has_byte_kernel(self) -> bool:
        format = self.format
        is_plain = self.levels == 256 and not format.may_be_missing and format.colours == self.set_size
        return format.fits_tile and is_plain

    @property
    def measures(self) -> bool:
        return True

    def tile_sizes(self, planes: Integers) -> Integers:
        """As in OpenCV, which pads both axes unless the tiles divide both."""
        return np.asarray(planes // self.tiles + (planes % self.tiles).any(axis=-1, keepdims=True))

    def neighbours(self, axis: int, positions: Integers, side: int) -> tuple[Integers, Integers, Integers]:
        """The tiles whose centres lie before and after each position, and the second one's weight."""
        bits, last = self.weight_bits, self.tiles[axis] - 1
        places = ((positions * steps(side) >> STEP_BITS - bits - 1) + 1 >> 1) - (1 << bits - 1)
        before, weights = np.divmod(places.clip(0, last << bits), 1 << bits)
        return before, np.minimum(before + 1, last), weights

    def formula(self, sample: Array, row: int) -> Array:
        format, (depth, height, width, _) = self.format, sample.shape
        low, high = format.limits
        sets = sample[..., : format.colours].reshape(depth, height, width, -1, self.set_size).astype(np.int64)
        levels: Array = np.minimum(sets, int(high)) - int(low)
        lumas = levels @ LUMA_WEIGHTS + (1 << LUMA_BITS - 1) >> LUMA_BITS if format.is_rgb else levels[..., 0]
        is_seen = np.asarray(~format.is_unseen(sample).reshape(sets.shape).any(axis=-1))
        gains = np.zeros_like(lumas)
        for z, colour in np.ndindex(depth, lumas.shape[-1]):
            plane = np.s_[z, ..., colour]
            gains[plane] = self._equalized(lumas[plane], is_seen[plane], self.clips[row]) - lumas[plane]
        colours = np.where(is_seen[..., None], (levels + low + gains[..., None]).clip(low, high), sets)
        result = sample.copy()
        result[..., : format.colours] = store(colours, sample.dtype).reshape(depth, height, width, -1)
        return format.protect(result, sample)

    def _equalized(self, plane: Array, is_seen: Array, clip: float) -> Array:
        size, (down, across) = self.tile_sizes(np.array(plane.shape)), self.tiles
        margins = [(0, extra) for extra in size * self.tiles - plane.shape]
        padded = np.pad(np.where(is_seen, plane, -1), margins, "reflect").reshape(
            down, size[0], across, size[1]
        )
        tiles = padded.swapaxes(1, 2).reshape(down * across, -1)
        tables = np.stack([self._table(tile[tile >= 0], clip) for tile in tiles]).reshape(down, across, -1)
        above, below, lower = (each[:, None] for each in self.neighbours(0, np.arange(len(plane)), size[0]))
        left, right, further = self.neighbours(1, np.arange(plane.shape[1]), size[1])
        one = 1 << self.weight_bits
        first, second = (
            tables[line, left, plane] * (one - further) + tables[line, right, plane] * further
            for line in (above, below)
        )
        return np.asarray((first * (one - lower) + second * lower + one * one // 2) // (one * one))

    def _table(self, values: Array, clip: float) -> Array:
        """What is clipped is spread evenly, and the remainder over every so many bins."""
        levels = self.levels
        if not len(values):
            return np.arange(levels)
        counts = np.minimum(np.bincount(values, minlength=levels), max(int(clip * len(values) / levels), 1))
        each, left = divmod(len(values) - counts.sum(), levels)
        counts[:: levels // max(left, 1)][:left] += 1
        scale = np.float32(levels - 1) / np.float32(len(values))
        return np.asarray(np.rint((counts + each).cumsum().astype(np.float32) * scale), np.int64)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region.where([True, False, False], Region.whole(source_size))

    def result(self, given: Form) -> Form:
        return given

    def take(self, rows: Integers) -> Self:
        return replace(self, clips=self.clips[rows])

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import equalized

        return equalized(self, source, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import equalize

        equalize(self, work, share.rows)


def steps(sides: Integers | int) -> Integers:
    """A pixel's share of a tile with such a side, rounded up."""
    return np.asarray(-(-(1 << STEP_BITS) // sides))
