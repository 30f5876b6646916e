from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Border, Integers, Part, Region, Triples, X, Y, Z, border_reach, extended
from ...weights import Kernel
from ..base import UINT8, Form, Op, scaled_and_shifted, store

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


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

    @property
    def mixes_planes(self) -> bool:
        return any(kernel.extent[Z] > 1 for kernel in self.kernels)

    def formula(self, sample: Array, row: int) -> Array:
        depth, height, width = self.size[row]
        out = np.empty((depth, height, width, sample.shape[-1]), self.dtype)
        for z in range(depth):
            kernel = self.kernels[self.choice[row] + z if self.per_plane else self.choice[row]]
            start = (z, 0, 0) - self.anchor[row]
            stop = start + np.add((1, height, width), kernel.extent) - 1
            values = extended(sample, Region(start, stop), self.border, self.fill)
            for taps in kernel.passes:
                windows = np.lib.stride_tricks.sliding_window_view(values, taps.weights.shape, (Z, Y, X))
                total = sum(weight * windows[..., *k] for k, weight in np.ndenumerate(taps.weights))
                values = np.asarray(total) if taps.is_float else np.rint(total / taps.divisor)
            out[z] = store(values[0], self.dtype)
        if self.keep_alpha:
            out[..., -1] = Part(sample, -self.shift[row])[Region.whole(self.size[row])][..., -1]
        return out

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

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import correlate

        return correlate(self, source, size, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import correlate

        correlate(self, work, share)
