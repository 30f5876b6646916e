"""Boxes and borders, for a whole batch at a time.

Every sample is `[depth, height, width, channels]`: an image has a depth of 1, and frames lie along it.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[np.int64]
Triples: TypeAlias = NDArray[np.int64]
"""One `(z, y, x)` row per sample."""

Z, Y, X = range(3)

Border: TypeAlias = Literal["reflect101", "reflect1001", "clamp", "wrap", "constant"]
FILL = -1
"""The index that a constant border gives to positions outside the image."""


@dataclass(frozen=True, eq=False)
class Region:
    """One box per sample, from `start` up to but not including `stop`."""

    start: Triples
    stop: Triples

    @classmethod
    def whole(cls, size: Triples) -> Self:
        return cls(np.zeros_like(size), size)

    @property
    def size(self) -> Triples:
        return self.stop - self.start

    @property
    def is_empty(self) -> NDArray[np.bool_]:
        return np.asarray((self.stop <= self.start).any(axis=-1))

    def __getitem__(self, samples: Any) -> "Region":
        return Region(self.start[samples], self.stop[samples])

    def __add__(self, offset: Triples) -> "Region":
        return Region(self.start + offset, self.stop + offset)

    def __sub__(self, offset: Triples) -> "Region":
        return Region(self.start - offset, self.stop - offset)

    def __and__(self, other: "Region") -> "Region":
        start = np.maximum(self.start, other.start)
        return Region(start, np.maximum(start, np.minimum(self.stop, other.stop)))

    def where(self, keep: Any, other: "Region") -> "Region":
        """This region where `keep` holds, and `other` elsewhere."""
        return Region(np.where(keep, self.start, other.start), np.where(keep, self.stop, other.stop))

    def mirrored(self, flip: NDArray[np.bool_], size: Triples) -> "Region":
        """The same pixels, once the flagged axes of an image of `size` are reversed."""
        return Region(size - self.stop, size - self.start).where(flip, self)


@dataclass(frozen=True)
class Part:
    """The part of one sample that is in memory: its pixels from `origin` on."""

    pixels: Array
    origin: Array

    @property
    def region(self) -> Region:
        return Region(self.origin, self.origin + self.pixels.shape[:3])

    def __getitem__(self, region: Region) -> Array:
        (front, top, left), (back, bottom, right) = region.start.tolist(), region.stop.tolist()
        z, y, x = self.origin.tolist()
        return self.pixels[front - z : back - z, top - y : bottom - y, left - x : right - x]


def border_indices(positions: Integers, length: int, border: Border) -> Integers:
    """The pixel that stands at each position of an axis, however far outside the image it lies."""
    match border:
        case "reflect101":
            period = max(2 * length - 2, 1)
            return np.minimum(positions % period, -positions % period)
        case "reflect1001":
            return np.minimum(positions % (2 * length), (-1 - positions) % (2 * length))
        case "clamp":
            return np.minimum(np.maximum(positions, 0), length - 1)
        case "wrap":
            return positions % length
        case "constant":
            return np.where((positions >= 0) & (positions < length), positions, FILL)


def border_reach(wanted: Region, size: Triples, border: Border) -> Region:
    """A box around the pixels that `border` shows in `wanted`, which overlaps the image."""
    image = Region.whole(size)
    match border:
        case "clamp" | "constant":
            return wanted & image
        case "wrap":
            return wanted.where((wanted.start >= 0) & (wanted.stop <= size), image)
        case "reflect101" | "reflect1001":
            start = np.minimum(wanted.start, 2 * size - 1 - wanted.stop)
            return Region(start, np.maximum(wanted.stop, 1 - wanted.start)) & image


def extended(sample: Array, region: Region, border: Border, fill: Array | None) -> Array:
    """`region` of a sample that `border` continues without end."""
    for axis in (Z, Y, X):
        shown = border_indices(np.arange(region.start[axis], region.stop[axis]), sample.shape[axis], border)
        sample = sample.take(shown, axis)
        if FILL in shown:
            np.moveaxis(sample, axis, 0)[shown == FILL] = fill
    return sample
