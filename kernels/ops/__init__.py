"""The few kinds of work that every step lowers to. Each describes a whole ragged batch."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..geometry import Array, Border, Integers, Region, Triples, border_reach
from ..resampling import RADII, Method, footprints
from ..weights import Kernel
from .base import INTERLEAVED, UINT8, Form, InPlace, Op, scaled_and_shifted

__all__ = [
    "INTERLEAVED",
    "UINT8",
    "Equalize",
    "Form",
    "Layout",
    "Lookup",
    "Mixing",
    "Op",
    "Reflection",
    "Resample",
    "Stencil",
    "Window",
    "look_up",
    "store",
]


@dataclass(frozen=True, eq=False)
class Window(Op):
    """Take the box of `size` at `start`, then reverse the axes flagged in `flip`.

    Only a window with a `fill`, one value per channel in the pixels' type, may reach outside.
    """

    start: Triples
    size: Triples
    flip: NDArray[np.bool_]
    fill: Array | None = None

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return (region.mirrored(self.flip, self.size) + self.start) & Region.whole(source_size)

    def transform(self, sizes: Triples) -> Array:
        shifts = np.where(self.flip, self.start + self.size, -self.start)
        return scaled_and_shifted(np.where(self.flip, -1, 1), shifts)

    def picks(self, row: int, axis: int, length: int) -> Integers:
        picks = np.arange(self.size[row, axis]) + self.start[row, axis]
        return np.asarray(picks[::-1] if self.flip[row, axis] else picks)

    def take(self, rows: Integers) -> Self:
        return replace(self, start=self.start[rows], size=self.size[rows], flip=self.flip[rows])


@dataclass(frozen=True, eq=False)
class Lookup(InPlace):
    """Replace each value by `table[channel, value]`. Rows beyond the last channel add channels."""

    table: Array

    def result(self, given: Form) -> Form:
        return given._replace(channels=len(self.table), dtype=self.table.dtype)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region


@dataclass(frozen=True)
class Layout(InPlace):
    """Store the axes `(z, y, x, channel)` in this order. Nothing can follow."""

    axes: tuple[int, ...]

    def result(self, given: Form) -> Form:
        return given._replace(axes=self.axes)

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region


@dataclass(frozen=True)
class Equalize(InPlace):
    """Flatten each channel's histogram, counted per plane or over the whole sample."""

    per_plane: bool
    keep_alpha: bool = False

    def result(self, given: Form) -> Form:
        return given

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region.where([self.per_plane, False, False], Region.whole(source_size))


@dataclass(frozen=True, eq=False)
class Stencil(Op):
    """`out[p] = sum(kernel[k] * source[p - anchor + k])`, for each `p` below `size`.

    A sample takes `kernels[choice]`, or with `per_plane` its plane z takes `kernels[choice + z]`.
    Output `p` stands for the source pixel `p + shift`, whose alpha it takes under `keep_alpha`.
    """

    kernels: tuple[Kernel, ...]
    choice: Integers
    anchor: Triples
    size: Triples
    shift: Triples
    border: Border
    fill: NDArray[np.uint8]
    per_plane: bool = False
    dtype: np.dtype[Any] = UINT8
    keep_alpha: bool = False

    def reads(self, region: Region, source_size: Triples) -> Region:
        extents = np.array([kernel.extent for kernel in self.kernels])[self.choice]
        wanted = Region(region.start, region.stop + extents - 1) - self.anchor
        return border_reach(wanted, source_size, self.border)

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size, dtype=self.dtype)

    def transform(self, sizes: Triples) -> Array:
        return scaled_and_shifted(np.ones_like(sizes), -self.shift)

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.asarray(np.arange(self.size[row, axis]) + self.shift[row, axis])

    def take(self, rows: Integers) -> Self:
        columns = {name: getattr(self, name)[rows] for name in ("choice", "anchor", "size", "shift")}
        return replace(self, **columns)


@dataclass(frozen=True, eq=False)
class Resample(Op):
    """Resize each plane. `premultiply` weights colours by the last channel while their size changes."""

    size: Triples
    method: Method
    premultiply: bool = False

    def reads(self, region: Region, source_size: Triples) -> Region:
        step = source_size / self.size
        reach = RADII[self.method] * np.maximum(step, 1) + 1
        start = np.floor((region.start + 0.5) * step - reach).astype(np.int64)
        stop = np.ceil((region.stop - 0.5) * step + reach).astype(np.int64)
        return region.where(source_size == self.size, Region(start, stop) & Region.whole(source_size))

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size)

    def transform(self, sizes: Triples) -> Array:
        return scaled_and_shifted(self.size / sizes, np.zeros_like(sizes))

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return footprints(length, int(self.size[row, axis]), "nearest").first.astype(np.int64)

    def take(self, rows: Integers) -> Self:
        return replace(self, size=self.size[rows])


@dataclass(frozen=True, eq=False)
class Reflection(InPlace):
    """Replace the flagged columns of float32 points by `2 * center - value`."""

    columns: NDArray[np.bool_]
    center: NDArray[np.float32]

    def result(self, given: Form) -> Form:
        return given

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region


class Mixing(NamedTuple):
    """One way between RGB and Y, Cb and Cr."""

    weights: tuple[float, ...]
    """Three rows of three. Chroma is a sum of eight samples."""
    black: int


def store(values: Array, dtype: np.dtype[Any]) -> Array:
    """Convert real values: integers round to nearest with ties to even, and saturate."""
    if dtype.kind != "f":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def look_up(table: Array, values: Array) -> Array:
    """`Lookup` on a small array whose first axis is the channel."""
    return np.stack([row[values[min(channel, len(values) - 1)]] for channel, row in enumerate(table)])
