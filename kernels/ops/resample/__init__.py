from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ...geometry import Array, Integers, Part, Region, Triples, X, Y, Z
from ...levels import UINT8, real_type, store
from ...resampling import HALF, PRECISION, RADII, Method, footprints, is_vertical_first, real_footprints
from ..base import Form, Op, scaled_and_shifted

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Resample(Op):
    """Resize each plane, or `along_depth` a volume.

    Planes of uint8 are rounded after each pass, and `premultiply` weights their colours by the last channel
    while their size changes. All else is in real arithmetic, along z, y and x in turn, where under
    `skips_nan` the pixel under a result's middle stands in for each NaN.
    """

    size: Triples
    method: Method
    premultiply: bool = False
    along_depth: bool = False
    skips_nan: bool = False

    @property
    def has_byte_kernel(self) -> bool:
        return not self.along_depth

    @property
    def keeps_levels(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        if sample.dtype == UINT8 and self.has_byte_kernel:
            return self._on_bytes(sample, row)
        values = sample.astype(real_type(sample.dtype))
        for axis in (Z, Y, X) if self.along_depth else (Y, X):
            taps = real_footprints(values.shape[axis], int(self.size[row, axis]), self.method)
            lines = np.moveaxis(values, axis, -1)
            total = np.zeros((*lines.shape[:-1], len(taps.first)), values.dtype)
            for i, weights in enumerate(taps.weights.astype(values.dtype).T):
                found = lines.take(taps.first + i, axis=-1, mode="clip")
                if self.skips_nan:
                    found = np.where(np.isnan(found), lines[..., taps.centre], found)
                with np.errstate(all="ignore"):
                    np.add(total, weights * found, out=total, where=i < taps.count)
            values = np.moveaxis(total, -1, axis)
        return store(values, sample.dtype)

    def _on_bytes(self, sample: Array, row: int) -> Array:
        size, target = np.array(sample.shape[:3]), self.size[row]
        premultiply = self.premultiply and (size != target).any()
        if premultiply:
            sample = premultiplied(sample)
        for axis in (Y, X) if is_vertical_first(size, target) else (X, Y):
            taps = footprints(int(size[axis]), int(target[axis]), self.method)
            lines = np.moveaxis(sample, axis, -1)
            outputs = zip(taps.first, taps.count, taps.weights, strict=True)
            sums = [lines[..., first : first + count] @ weights[:count] for first, count, weights in outputs]
            sample = store((np.stack(sums, axis) + HALF) >> PRECISION, UINT8)
        return unpremultiplied(sample) if premultiply else sample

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

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        if source.pixels.dtype == UINT8 and self.has_byte_kernel:
            from .cpu import resample
        else:
            from .reals_cpu import resample
        return resample(self, source, size, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        if share.of.is_on_bytes:
            from .cuda import resample
        else:
            from .reals_cuda import resample
        target, loaded = self.size[share.rows], (share.of.loaded - share.of.load.view.start)[share.rows]
        resample(self, work, target, loaded)


def premultiplied(pixels: Array) -> Array:
    out = pixels.copy()
    out[..., :-1] = (pixels[..., :-1].astype(np.uint16) * pixels[..., -1:] + 127) // 255
    return out


def unpremultiplied(pixels: Array) -> Array:
    alpha = np.where(pixels[..., -1:] == 0, 255, pixels[..., -1:])
    pixels[..., :-1] = np.minimum(pixels[..., :-1].astype(np.uint16) * 255 // alpha, 255)
    return pixels
