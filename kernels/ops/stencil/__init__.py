from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...geometry import Array, Border, Integers, Part, Region, Triples, X, Y, Z, border_reach, extended
from ...levels import UINT8, DType, store
from ...weights import Kernel, Taps
from ..base import Form, Op, Unwrapped, of_rows, scaled_and_shifted

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Stencil(Op):
    """`out[p] = sum(kernel[k] * source[p - anchor + k])`, for each `p` below `size`.

    A sample takes `kernels[choice]`, or with `per_plane` its plane z takes `kernels[choice + z]`.
    Output `p` stands for the source pixel `p + shift`, its centre. On a source of floats, `keep_alpha` takes
    the centre's last channel, and under `skips_nan` the centre stands in for each NaN, pass by pass.
    """

    kernels: tuple[Kernel, ...]
    choice: Integers
    anchor: Triples
    size: Triples
    shift: Triples
    border: Border
    fill: Array
    """`[C]` or `[N, C]`, in the source's type."""
    per_plane: bool = False
    dtype: DType = UINT8
    keep_alpha: bool = False
    skips_nan: bool = False
    is_drawn: bool = False
    """Whether the next batch has other kernels of this extent, which a GPU's program must serve too."""

    @property
    def mixes_planes(self) -> bool:
        return any(kernel.extent[Z] > 1 for kernel in self.kernels)

    @property
    def has_byte_kernel(self) -> bool:
        return True

    @property
    def keeps_levels(self) -> bool:
        return all(kernel.is_average for kernel in self.kernels)

    def formula(self, sample: Array, row: int) -> Array:
        depth, height, width = self.size[row]
        out = np.empty((depth, height, width, sample.shape[-1]), self.dtype)
        for z in range(depth):
            kernel = self.kernels[self.choice[row] + z if self.per_plane else self.choice[row]]
            start = (z, 0, 0) - self.anchor[row]
            stop = start + np.add((1, height, width), kernel.extent) - 1
            values = extended(sample, Region(start, stop), self.border, of_rows(self.fill, row, axes=1))
            for taps in kernel.passes:
                if sample.dtype == UINT8:
                    total = sum(weight * tap for weight, tap in _products(taps, values))
                    values = np.asarray(total) if taps.is_float else np.rint(total / taps.divisor)
                else:
                    values = self._real_pass(taps, values.astype(kernel.real_type(sample.dtype)), row)
            out[z] = store(values[0], self.dtype)
        return out

    def _real_pass(self, taps: Taps, values: Array, row: int) -> Array:
        products, real = list(_products(taps, values)), values.dtype.type
        middle = np.minimum(self.anchor[row] + self.shift[row], np.array(taps.weights.shape) - 1)
        _, centre = products[int(np.ravel_multi_index(tuple(middle), taps.weights.shape))]
        total = np.zeros_like(centre)
        with np.errstate(all="ignore"):
            for weight, tap in products:
                total += real(weight) * (np.where(np.isnan(tap), centre, tap) if self.skips_nan else tap)
        total /= real(taps.divisor)
        if self.keep_alpha:
            total[..., -1] = centre[..., -1]
        return total

    def reads(self, region: Region, source_size: Triples) -> Region:
        extents = np.array([kernel.extent for kernel in self.kernels])[self.choice]
        wanted = Region(region.start, region.stop + extents - 1) - self.anchor
        return border_reach(wanted, source_size, self.border)

    def unwrapped(self, given: Form) -> Unwrapped | None:
        depth, before = self.kernels[self.choice[0]].extent[Z], int(self.anchor[0, Z])
        if self.border != "wrap" or depth == 1 or self.size[0, Z] != given.sizes[0, Z]:
            return None
        lead = before, 0, 0
        return Unwrapped(
            before, depth - 1 - before, (replace(self, anchor=self.anchor - lead, shift=self.shift + lead),)
        )

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size, dtype=self.dtype)

    def transform(self, sizes: Triples) -> Array:
        return scaled_and_shifted(np.ones_like(sizes), -self.shift)

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.asarray(np.arange(self.size[row, axis]) + self.shift[row, axis])

    def take(self, rows: Integers) -> Self:
        columns = {name: getattr(self, name)[rows] for name in ("choice", "anchor", "size", "shift")}
        return replace(self, **columns, fill=of_rows(self.fill, rows, axes=1))

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import correlate

        return correlate(self, source, size, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import correlate

        correlate(self, work, share)


def _products(taps: Taps, values: Array) -> Iterator[tuple[Any, Array]]:
    """Each weight, with the values that it multiplies."""
    windows = np.lib.stride_tricks.sliding_window_view(values, taps.weights.shape, (Z, Y, X))
    return ((weight, windows[..., *k]) for k, weight in np.ndenumerate(taps.weights))
