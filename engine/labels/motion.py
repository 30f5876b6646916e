"""What a chain does to the positions in one sample: every geometric stage, folded into one transform."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from ...kernels.geometry import FILL, Array, Integers, X, Y, Z
from ...kernels.resampling import footprints
from ...kernels.stages import Resample, Stencil, Window
from ..chain import Lowered


class Axis(NamedTuple):
    """Position `v` goes to `scale * v + shift`. Pixel `i` spans `i` to `i + 1`: a mirror is `after - v`."""

    before: int
    after: int
    scale: float
    shift: float
    low: float
    high: float
    """From `low` to `high`, the result shows the input. The rest is padding."""

    def resized(self, length: int) -> "Axis":
        before, after, scale, shift, low, high = self
        return Axis(before, length, *(value * length / after for value in (scale, shift, low, high)))

    def cut(self, start: int, length: int, is_reversed: int) -> "Axis":
        shift, low, high = self.shift - start, max(self.low - start, 0), min(self.high - start, length)
        if is_reversed:
            return Axis(self.before, length, -self.scale, length - shift, length - high, length - low)
        return Axis(self.before, length, self.scale, shift, low, high)


Move: TypeAlias = int | tuple[int, int, int]
"""A resize to that length, or a cut: its start, its length and whether it is reversed."""


class Motion(NamedTuple):
    size: list[int]
    moves: list[tuple[Move, ...]]
    """For each of `(z, y, x)`."""
    y: Axis
    x: Axis

    @property
    def is_mirror(self) -> bool:
        """Whether left and right change places. Two flips make a half turn, which is no mirror."""
        return self.x.scale * self.y.scale < 0

    def sources(self, axis: int) -> Integers:
        """The input pixel that each result pixel takes by nearest neighbour, or FILL."""
        return _sources(self.size[axis], tuple(self.moves[axis])).copy()

    def carry(self, values: Array, fill: int = 0) -> Array:
        """Move `[D, H, W, ...]` values as the pixels move, without ever mixing two."""
        for axis in (Z, X, Y):  # columns are the slow part, and rows are often added
            sources = self.sources(axis)
            values = values.take(sources, axis, mode="clip")  # the quickest mode
            values[(slice(None),) * axis + (sources == FILL,)] = fill
        return values


def motions(lowered: Lowered, sizes: list[list[int]]) -> list[Motion]:
    """`sizes` are the samples' in their files, which a draft decode does not have."""
    columns: list[Sequence[Move]] = []
    for stage in lowered.stages:
        match stage:
            case Window():
                columns.append(_cuts(stage.start, stage.size, stage.flip))
            case Stencil():
                columns.append(_cuts(stage.shift, stage.size, np.zeros_like(stage.size)))
            case Resample():
                columns.append(stage.size.ravel().tolist())
    axes = list(zip(*columns, strict=True)) or [()] * (3 * len(sizes))
    by_sample = (axes[start : start + 3] for start in range(0, len(axes), 3))
    return [
        Motion(size, moves, _fold(size[Y], moves[Y]), _fold(size[X], moves[X]))
        for size, moves in zip(sizes, by_sample, strict=True)
    ]


def _cuts(*fields: Array) -> list[Move]:
    return list(zip(*(each.ravel().tolist() for each in fields), strict=True))


@lru_cache(maxsize=4096)
def _fold(length: int, moves: tuple[Move, ...]) -> Axis:
    axis = Axis(length, length, 1, 0, 0, length)
    for move in moves:
        axis = axis.resized(move) if isinstance(move, int) else axis.cut(*move)
    return axis


@lru_cache(maxsize=256)
def _sources(length: int, moves: tuple[Move, ...]) -> Integers:
    taken = np.arange(length)
    for move in moves:
        if isinstance(move, int):
            taken = taken[footprints(len(taken), move, "nearest").first]
            continue
        start, length, is_reversed = move
        places = np.arange(start, start + length)[:: -1 if is_reversed else 1]
        taken = np.where((places >= 0) & (places < len(taken)), taken.take(places, mode="clip"), FILL)
    return taken
