"""What a chain does to the positions in one sample: every geometric stage, folded into one transform."""

from dataclasses import dataclass
from typing import NamedTuple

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

    def cut(self, start: int, length: int, is_reversed: bool = False) -> "Axis":
        shift, low, high = self.shift - start, max(self.low - start, 0), min(self.high - start, length)
        if is_reversed:
            return Axis(self.before, length, -self.scale, length - shift, length - high, length - low)
        return Axis(self.before, length, self.scale, shift, low, high)


class Cut(NamedTuple):
    start: int
    length: int
    is_reversed: bool = False


@dataclass(frozen=True)
class Motion:
    """For each of `(z, y, x)`, its length and what is done to it: a cut, or a resize to some length."""

    size: list[int]
    moves: tuple[list[Cut | int], ...]
    y: Axis
    x: Axis

    @classmethod
    def of(cls, lowered: Lowered, index: int, size: list[int]) -> "Motion":
        """`size` is the sample's in its file, which a draft decode does not have."""
        moves: tuple[list[Cut | int], ...] = [], [], []
        for stage in lowered.stages:
            made: list[Cut] | list[int]
            match stage:
                case Window():
                    made = list(
                        map(Cut, *(each[index].tolist() for each in (stage.start, stage.size, stage.flip)))
                    )
                case Stencil():
                    made = list(map(Cut, stage.shift[index].tolist(), stage.size[index].tolist()))
                case Resample():
                    made = stage.size[index].tolist()
                case _:
                    continue
            for axis, move in zip(moves, made, strict=True):
                axis.append(move)
        return cls(size, moves, _fold(size[Y], moves[Y]), _fold(size[X], moves[X]))

    @property
    def is_mirror(self) -> bool:
        """Whether left and right change places. Two flips make a half turn, which is no mirror."""
        return self.x.scale * self.y.scale < 0

    def sources(self, axis: int) -> Integers:
        """The input pixel that each result pixel takes by nearest neighbour, or FILL."""
        taken = np.arange(self.size[axis])
        for move in self.moves[axis]:
            if isinstance(move, int):
                taken = taken[footprints(len(taken), move, "nearest").first]
                continue
            places = np.arange(move.start, move.start + move.length)[:: -1 if move.is_reversed else 1]
            taken = np.where((places >= 0) & (places < len(taken)), taken.take(places, mode="clip"), FILL)
        return taken

    def carry(self, values: Array, fill: int = 0) -> Array:
        """Move `[D, H, W, ...]` values as the pixels move, without ever mixing two."""
        for axis in (Z, Y, X):
            sources = self.sources(axis)
            values = values.take(sources, axis)
            values[(slice(None),) * axis + (sources == FILL,)] = fill
        return values


def _fold(length: int, moves: list[Cut | int]) -> Axis:
    axis = Axis(length, length, 1, 0, 0, length)
    for move in moves:
        axis = axis.resized(move) if isinstance(move, int) else axis.cut(*move)
    return axis
