"""The few kinds of work that every step lowers to. Each describes a whole ragged batch."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .geometry import Array, Border, Integers, Region, Triples, border_reach
from .resampling import RADII, Method
from .weights import Kernel

UINT8: np.dtype[Any] = np.dtype(np.uint8)


@dataclass(frozen=True, eq=False)
class Window:
    """Take the box of `size` at `start`, then reverse the axes flagged in `flip`.

    Only a window with a `fill`, one value per channel in the pixels' type, may reach outside.
    """

    start: Triples
    size: Triples
    flip: NDArray[np.bool_]
    fill: Array | None = None


@dataclass(frozen=True, eq=False)
class Lookup:
    """Replace each value by `table[channel, value]`. Rows beyond the last channel add channels."""

    table: Array


@dataclass(frozen=True)
class Layout:
    """Store the axes `(z, y, x, channel)` in this order. Nothing can follow."""

    axes: tuple[int, ...]


@dataclass(frozen=True)
class Equalize:
    """Flatten each channel's histogram, counted per plane or over the whole sample."""

    per_plane: bool
    keep_alpha: bool = False


@dataclass(frozen=True, eq=False)
class Stencil:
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


@dataclass(frozen=True, eq=False)
class Resample:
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


Stage: TypeAlias = Window | Lookup | Layout | Equalize | Stencil | Resample


@dataclass(frozen=True, eq=False)
class Reflection:
    """Replace the flagged columns of float32 points by `2 * center - value`."""

    columns: NDArray[np.bool_]
    center: NDArray[np.float32]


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
