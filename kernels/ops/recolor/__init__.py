from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ...geometry import Array, Integers, Part, Region, Triples
from ...levels import UINT8
from ..base import Form, Pointwise

if TYPE_CHECKING:
    from ...cuda.work import Share, Work

LIGHT_BITS = 24
"""Linear light is in fixed point, with white at `1 << LIGHT_BITS`."""
STEP_BITS = 10
"""An encoding has an entry for every `1 << STEP_BITS` of light."""
SPARE_BITS = 6
"""A uint8 result does not need the lowest bits of light. Curves that leave them at 0 are added faster."""
CELL_BITS = 16
"""Of a position in a grid, those that say where in its cell it is."""


@dataclass(frozen=True, eq=False)
class ColorTable:
    """From one RGB space to another, through the linear light of the second.

    Light is clipped only after it is interpolated, so the edge of the gamut is as accurate as the rest.
    """

    curves: Array
    """int32, for each channel and level. Without a grid, the light that it adds: `[3, levels, 3]`.
    With one, its position along that channel's axis, short of the last node: `[3, levels]`."""
    grid: Array | None
    """int32 `[N, N, N, 3]`: the light at each node."""
    encoding: Array
    """The uint8 or uint16 result at each step of light, up to one step past white."""

    def convert(self, rgb: Array) -> Array:
        found = np.stack([curve[rgb[..., channel]] for channel, curve in enumerate(self.curves)])
        light = found.sum(axis=0) if self.grid is None else _interpolate(self.grid, found)
        light = light.clip(0, 1 << LIGHT_BITS)
        half = 1 << STEP_BITS - 1
        if self.encoding.dtype == UINT8:
            return np.asarray(self.encoding[light + half >> STEP_BITS])
        step, rest = np.divmod(light, 1 << STEP_BITS)
        low, high = self.encoding[step].astype(np.int64), self.encoding[step + 1]
        return np.asarray(low + ((high - low) * rest + half >> STEP_BITS), self.encoding.dtype)


def _interpolate(grid: Array, positions: Array) -> Array:
    """Tetrahedral: from the cell's first corner to its last, along the axis of the largest fraction first."""
    corner, fractions = np.divmod(positions.astype(np.int64), 1 << CELL_BITS)
    light = grid[tuple(corner)].astype(np.int64) << CELL_BITS
    for axis in np.argsort(-fractions, axis=0):
        is_along = np.equal.outer(range(3), axis)
        rise = grid[tuple(corner + is_along)] - grid[tuple(corner)]
        light += rise * (fractions * is_along).sum(axis=0)[..., None]
        corner += is_along
    return np.asarray(light >> CELL_BITS)


@dataclass(frozen=True, eq=False)
class Recolor(Pointwise):
    """Take grey, or the first three channels, through a table. Alpha and further bands stay as they are."""

    tables: tuple[ColorTable | None, ...]
    """For each row; None leaves it alone. They give the type that they take."""

    @property
    def keeps_levels(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        result = sample.copy()
        if table := self.tables[row]:
            if sample.shape[-1] < 3:
                result[..., 0] = table.convert(sample[..., [0, 0, 0]])[..., 0]
            else:
                result[..., :3] = table.convert(sample)
        return result

    def result(self, given: Form) -> Form:
        return given

    def take(self, rows: Integers) -> Self:
        return replace(self, tables=tuple(self.tables[row] for row in rows.tolist()))

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import recolor

        table = self.tables[row]
        return recolor(source[region], table) if table else source[region]

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import recolor

        recolor(self, work, share)
