from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from ...geometry import Array, Border, Integers, Part, Region, Triples, X, Y, Z, border_reach, extended
from ...keys import keys_of, values_of
from ...levels import UINT8
from ...pixel_format import PixelFormat
from ..base import Form, InPlace, Unwrapped, of_rows
from ..window import Window

if TYPE_CHECKING:
    from ...cuda.work import Share, Work

Pick: TypeAlias = Literal["median", "highest", "lowest"]

NETWORK_TAPS = 49
"""The median of so many values is found by a sorting network, and that of more a bit at a time."""
WIDEST_ON_BYTES = {"median": 7, "highest": 33, "lowest": 33}
"""The side of a window that still fits a thread's registers, or a warp's."""


@dataclass(frozen=True, eq=False)
class Rank(InPlace):
    """Replace each colour by one of those in a window, which begins `extent // 2` before it.

    Colours that are unseen take no part, and stay, as alpha does. Of two medians, the higher is taken.
    """

    pick: Pick
    format: PixelFormat
    extents: Triples
    """`[3]`, or `[N, 3]` for each sample's own."""
    largest: tuple[int, int, int]
    """That the extents can be. Kernels are compiled for this."""
    border: Border
    fill: Array
    """`[C]` or `[N, C]`, in the pixels' type."""

    @property
    def is_fixed(self) -> bool:
        return self.extents.ndim == 1

    @property
    def keeps_levels(self) -> bool:
        return True

    @property
    def has_byte_kernel(self) -> bool:
        format, is_flat = self.format, self.largest[Z] == 1
        is_plain = format.dtype == UINT8 and not format.has_alpha and not format.may_be_missing
        return is_plain and self.is_fixed and is_flat and max(self.largest) <= WIDEST_ON_BYTES[self.pick]

    def formula(self, sample: Array, row: int) -> Array:
        format, extent = self.format, of_rows(self.extents, row, axes=1)
        reach = self._reach(Region.whole(np.array(sample.shape[:3])), extent)
        pixels = extended(sample, reach, self.border, of_rows(self.fill, row, axes=1))
        keys = keys_of(pixels[..., : format.colours]).astype(np.int64)
        keys[format.is_unseen(pixels)] = last = 1 << 32
        windows = np.lib.stride_tricks.sliding_window_view(keys, tuple(extent), (Z, Y, X))
        ordered = np.sort(windows.reshape(*windows.shape[:4], -1))
        seen = (ordered < last).sum(axis=-1, keepdims=True)
        places = {"median": seen // 2, "highest": seen - 1, "lowest": 0 * seen}[self.pick]
        picked = np.take_along_axis(ordered, places, axis=-1)[..., 0].astype(f"u{sample.itemsize}")
        result = sample.copy()
        np.copyto(
            result[..., : format.colours], values_of(picked, sample.dtype), where=~format.is_unseen(sample)
        )
        return result

    def reads(self, region: Region, source_size: Triples) -> Region:
        return border_reach(self._reach(region, self.extents), source_size, self.border)

    @staticmethod
    def _reach(region: Region, extents: Triples) -> Region:
        return Region(region.start, region.stop + extents - 1) - extents // 2

    def unwrapped(self, given: Form) -> Unwrapped | None:
        if self.border != "wrap" or self.largest[Z] == 1:
            return None
        reach = self.largest[Z] // 2
        middle = Window(np.array([[reach, 0, 0]]), given.sizes, np.zeros((1, 3), bool))
        return Unwrapped(reach, reach, (self, middle))

    def result(self, given: Form) -> Form:
        return given

    def take(self, rows: Integers) -> Self:
        return replace(
            self, extents=of_rows(self.extents, rows, axes=1), fill=of_rows(self.fill, rows, axes=1)
        )

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import ranked

        return ranked(self, source, size, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import rank

        rank(self, work, share)
