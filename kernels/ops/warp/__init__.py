from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Integers, Part, Region, Triples, X, Y, Z
from ...levels import UINT8, DType, real_type, store
from ..base import Form, Op, of_rows

if TYPE_CHECKING:
    from ...cuda.work import Share, Work

Sampling: TypeAlias = Literal["bilinear", "nearest"]

POSITION_BITS = 32
"""Of a source position's fraction. As whole numbers, positions are the same however they are summed."""
MAX_POSITION = 2**30
BYTE_BITS, REAL_BITS = 12, 24
"""How many of those bits weigh the neighbours. Two weights and a byte just fill 32 bits."""
_STILL = np.eye(2, 3, dtype=np.int64)
_STILL_BACK = (_STILL << POSITION_BITS).tolist()


@dataclass(frozen=True, eq=False)
class Warp(Op):
    """An affine transform of each plane, which lies on a ground of `fill`.

    `bilinear` mixes four pixels, first along x. Under `skips_nan` the nearest one stands in for each NaN.
    """

    matrix: Array
    """`[N, 2, 3]`, from `(x, y, 1)` in the source to the result. Pixel `i` spans `i` to `i + 1`."""
    back: Integers
    """`[N, 2, 3]`, from a result's `(column, row, 1)` to the source's column and row, in fixed point."""
    size: Triples
    method: Sampling
    fill: Array
    """`[C]` or `[N, C]`, in the pixels' type."""
    skips_nan: bool = False

    @classmethod
    def of(cls, matrix: Array, size: Triples, method: Sampling, fill: Array) -> Self:
        """Raises OverflowError if a result's pixel would come from further out than MAX_POSITION."""
        (a, b, x), (c, d, y) = matrix.transpose(1, 2, 0)
        back = np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / (a * d - b * c)
        back[:, 2] += (back[:, 0] + back[:, 1] - 1) / 2  # from corners to middles
        if (
            abs(back[:, 0]) * size[:, X] + abs(back[:, 1]) * size[:, Y] + abs(back[:, 2])
        ).max() > MAX_POSITION:
            raise OverflowError
        fixed = np.rint(back.transpose(2, 0, 1) * 2.0**POSITION_BITS).astype(np.int64, order="C")
        return cls(matrix, fixed, size, method, fill)

    @property
    def has_byte_kernel(self) -> bool:
        return True

    @property
    def keeps_levels(self) -> bool:
        return True

    def fraction_bits(self, dtype: DType) -> int:
        return 0 if self.method == "nearest" else BYTE_BITS if dtype == UINT8 else REAL_BITS

    def terms(self, rows: Integers | int, dtype: DType) -> Integers:
        """`back`, with the half that makes cutting a position to `fraction_bits` round it."""
        half = 1 << POSITION_BITS - 1 - self.fraction_bits(dtype)
        return np.asarray(self.back[rows] + (0, 0, half))

    def formula(self, sample: Array, row: int) -> Array:
        bits, fill = self.fraction_bits(sample.dtype), of_rows(self.fill, row, axes=1)
        down, across = np.indices(self.size[row, Y:].tolist())
        positions = np.tensordot(self.terms(row, sample.dtype), [across, down, np.ones_like(down)], 1)
        (x, y), fractions = np.divmod(positions >> POSITION_BITS - bits, 1 << bits)

        def pixels(x: Array, y: Array) -> Array:
            is_inside = (x >= 0) & (x < sample.shape[X]) & (y >= 0) & (y < sample.shape[Y])
            return np.where(is_inside[..., None], sample[:, y * is_inside, x * is_inside], fill)

        if self.method == "nearest":
            return pixels(x, y)
        corners = [pixels(x + right, y + below) for below in (0, 1) for right in (0, 1)]
        if sample.dtype == UINT8:
            return _mixed_bytes(corners, *fractions[..., None])
        if self.skips_nan:
            nearest = pixels(*((x, y) + (fractions >> bits - 1)))
            corners = [np.where(np.isnan(each), nearest, each) for each in corners]
        real = real_type(sample.dtype)
        a, b, c, d = (each.astype(real) for each in corners)
        right, below = (fractions[..., None] / 2**bits).astype(real)
        return store(_between(_between(a, b, right), _between(c, d, right), below), sample.dtype)

    def result(self, given: Form) -> Form:
        return given._replace(sizes=self.size)

    def reads(self, region: Region, source_size: Triples) -> Region:
        """At least one pixel, even where all is fill."""
        first, last = (self.back[..., :2] * each[:, None, :Z:-1] for each in (region.start, region.stop - 1))
        low = np.minimum(first, last).sum(axis=2) + self.back[..., 2]
        high = np.maximum(first, last).sum(axis=2) + self.back[..., 2] + (1 << POSITION_BITS - BYTE_BITS)
        start, stop, planes = region.start.copy(), region.stop.copy(), source_size[:, Y:]
        start[:, Y:] = np.minimum(np.maximum(low[:, ::-1] >> POSITION_BITS, 0), planes - 1)
        stop[:, Y:] = np.minimum(np.maximum((high[:, ::-1] >> POSITION_BITS) + 2, start[:, Y:] + 1), planes)
        return Region(start, stop)

    def transform(self, sizes: Triples) -> Array:
        matrices = np.tile(np.eye(4), (len(sizes), 1, 1))
        matrices[:, :2, [0, 1, 3]] = self.matrix
        return matrices

    def picks(self, row: int, axis: int, length: int) -> Integers:
        if axis != Z:
            raise TypeError("a warp moves rows and columns together")
        return np.arange(length)

    def take(self, rows: Integers) -> Self:
        columns = {name: getattr(self, name)[rows] for name in ("matrix", "back", "size")}
        return replace(self, **columns, fill=of_rows(self.fill, rows, axes=1))

    def only_for(self, chosen: NDArray[np.bool_], given: Form) -> Self:
        is_chosen = chosen[:, None, None]
        return replace(
            self,
            matrix=np.where(is_chosen, self.matrix, _STILL),
            back=np.where(is_chosen, self.back, _STILL_BACK),
            size=np.where(chosen[:, None], self.size, given.sizes),
        )

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        from .cpu import warp

        is_still = self.back[row].tolist() == _STILL_BACK and (size == self.size[row]).all()
        if is_still and source.pixels.dtype.kind != "f":  # floats still get the one NaN
            return source[region]
        return warp(self, source, region, row)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import warp

        warp(self, work, share)


def _mixed_bytes(corners: list[Array], right: Array, below: Array) -> Array:
    (a, b, c, d), one = corners, 1 << BYTE_BITS
    total: Array = (a * (one - right) + b * right) * (one - below) + (c * (one - right) + d * right) * below
    return np.asarray((total + one * one // 2) >> 2 * BYTE_BITS, UINT8)


def _between(first: Array, second: Array, share: Array) -> Array:
    """A pixel without weight does not count, even if it is NaN, and infinity beside itself stays so."""
    with np.errstate(all="ignore"):
        return np.where((share == 0) | (first == second), first, first + (second - first) * share)
