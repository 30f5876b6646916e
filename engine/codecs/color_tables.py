"""Baking a conversion to sRGB into the table that `Recolor` applies."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops.recolor import CELL_BITS, LIGHT_BITS, SPARE_BITS, STEP_BITS, ColorTable

ToLight: TypeAlias = Callable[[Array], Array]
"""From `[..., 3]` signals in 0..1 to linear sRGB, which lies outside 0..1 beyond the gamut."""

_MOST_LIGHT = 32
"""Times white: three such values add up within int32."""


class Levels(NamedTuple):
    """uint8 or uint16 samples, and the one that is white."""

    dtype: np.dtype[Any]
    white: int

    @classmethod
    def of(cls, dtype: Any, white: int | None = None) -> "Levels":
        return cls(np.dtype(dtype), min(white or 65535, int(np.iinfo(dtype).max)))

    def signals(self) -> Array:
        return np.minimum(np.arange(256**self.dtype.itemsize) / self.white, 1)


def recolored(pixels: Array, table: ColorTable) -> Array:
    """`[..., C]` grey or RGB through a table, on the CPU. It releases the interpreter lock."""
    from ...kernels.ops.recolor.cpu import recolor

    return recolor(pixels, table)


def additive_table(shares: Array, wanted: Levels) -> ColorTable:
    """Where a colour's light is the sum of `shares[channel, level]`, as with curves and a matrix."""
    spare = SPARE_BITS if wanted.dtype == np.uint8 else 0
    return ColorTable(_fixed(shares) >> spare << spare, None, _encoding(wanted))


def grid_table(nodes: Array, positions: Array, light: ToLight, wanted: Levels) -> ColorTable:
    """Samples `light` at `nodes` on each axis. `positions` place each level among them, such as 2.5."""
    grid = light(np.stack(np.meshgrid(nodes, nodes, nodes, indexing="ij"), axis=-1))
    curve = np.minimum(np.rint(positions * (1 << CELL_BITS)), (len(nodes) - 1 << CELL_BITS) - 1)
    return ColorTable(np.tile(curve.astype(np.int32), (3, 1)), _fixed(grid), _encoding(wanted))


def srgb_signal(light: Array) -> Array:
    """IEC 61966-2-1's curve, which goes on past black and white."""
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * np.abs(light) ** (1 / 2.4) - 0.055)


def srgb_light(signal: Array) -> Array:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _fixed(light: Array) -> Array:
    bounded = np.nan_to_num(light).clip(-_MOST_LIGHT, _MOST_LIGHT)
    return np.ascontiguousarray(np.rint(bounded * (1 << LIGHT_BITS)), np.int32)


@lru_cache(maxsize=8)
def _encoding(levels: Levels) -> Array:
    steps = 1 << LIGHT_BITS - STEP_BITS
    light = np.minimum(np.arange(steps + 2) / steps, 1)
    return np.asarray(np.rint(srgb_signal(light) * levels.white), levels.dtype)
