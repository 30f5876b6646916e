"""Stencil weights: for uint8 whole numbers, whose sums no order of addition can change, and else reals.

Both devices take their weights from here, which is why they agree to the byte.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .geometry import Array, X, Y, Z
from .levels import FLOAT64, DType, real_type

MAX_SIDE = 2047
MAX_TAPS = 2**23
"""The most pixels under one window: 255 times this still fits a 32-bit sum."""

LARGEST_SUM = 2**31 - 2**23
LARGEST_PARTIAL = 2**15 - 1
"""Results between the passes of a separable kernel are 16-bit."""

TOLERANCE = 1 / 32
"""How many levels rounding a dense kernel's weights may move a result, on the worst image."""

MOST_SINGLE_TAPS = 256
"""The sum of so many 16-bit values is exact in float32."""

MAX_SEPARABLE_GAIN = 4
"""Rounding between passes grows with the sum of the absolute weights."""


@dataclass(frozen=True, eq=False)
class Taps:
    """One correlation: `sum(weights * pixels) / divisor`, rounded to nearest with ties to even.

    `weights` is `[depth, height, width]`. Where it is float, or the pixels are not uint8, the products
    are rounded and added one by one, in that array's order, and the quotient stays real.
    """

    weights: Array
    divisor: int = 1

    @property
    def is_float(self) -> bool:
        return self.weights.dtype.kind == "f"

    @cached_property
    def gain(self) -> int:
        return int(np.abs(self.weights).sum(dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Kernel:
    """Correlations applied in turn: one dense, or one per axis in the order x, y, z."""

    passes: tuple[Taps, ...]

    def __eq__(self, other: object) -> bool:
        """By content, so that what a GPU's process has prepared serves the copy in the next request."""
        return isinstance(other, Kernel) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @property
    def _content(self) -> tuple[object, ...]:
        return tuple(
            (it.weights.shape, it.weights.dtype, it.weights.tobytes(), it.divisor) for it in self.passes
        )

    @cached_property
    def extent(self) -> tuple[int, ...]:
        return tuple(map(max, zip(*(taps.weights.shape for taps in self.passes), strict=True)))

    @cached_property
    def is_box(self) -> bool:
        return self.is_exact and all((taps.weights == 1).all() for taps in self.passes)

    @cached_property
    def is_average(self) -> bool:
        """Whether its weights add up to 1, so that a flat picture stays as it is."""
        total = math.prod(taps.weights.sum() / taps.divisor for taps in self.passes)
        return math.isclose(total, 1, rel_tol=1e-3)

    @property
    def is_exact(self) -> bool:
        """Whether nothing is rounded before the end, so that the passes can be regrouped."""
        return not self.passes[0].is_float and all(taps.divisor == 1 for taps in self.passes[:-1])

    def real_type(self, dtype: DType) -> DType:
        """Of its sums on pixels that are not uint8."""
        return real_type(dtype) if math.prod(self.extent) <= MOST_SINGLE_TAPS else FLOAT64

    def merged(self) -> "Kernel":
        """An exact kernel as one dense pass."""
        weights = reduce(np.multiply, (taps.weights for taps in self.passes))
        return Kernel((Taps(weights, self.passes[-1].divisor),))


def box(extent: Sequence[int]) -> Kernel:
    """The mean of a `(depth, height, width)` window."""
    return mean_of({axis: np.ones(extent[axis], np.int32) for axis in (X, Y, Z)})


def mean_of(lines: dict[int, Array]) -> Kernel:
    """The mean of the pixels that have a 1 along every axis."""
    return _exact_passes(lines, math.prod(int(line.sum()) for line in lines.values()))


def floating(weights: Array) -> Kernel:
    return Kernel((Taps(weights.astype(np.float32)),))


def for_reals(weights: Array, divisor: float = 1) -> Kernel:
    """The cheapest kernel that gives `weights / divisor` on pixels that are not uint8."""
    if _exact(weights.astype(np.float64), divisor):
        return fixed_point(weights, divisor)
    return Kernel((Taps(weights.astype(np.float64) / divisor),))


def separable_reals(lines: dict[int, Array]) -> Kernel:
    """Weights along each axis, for pixels that are not uint8."""
    return Kernel(tuple(Taps(_along(axis, line)) for axis, line in _needed(lines).items()))


def fixed_point(weights: Array, divisor: float = 1) -> Kernel:
    """The cheapest kernel that gives `weights / divisor` on uint8 pixels.

    Whole numbers and binary fractions stay exact. Weights that 32-bit sums cannot serve stay float32.
    """
    exact = _exact(weights.astype(np.float64), divisor)
    real = weights.astype(np.float64) / divisor
    if real.size > 2 * sum(real.shape) and real.any():
        if exact and (lines := _whole_factors(exact.weights)):
            return _exact_passes(lines, exact.divisor)
        if not exact and (lines := _real_factors(real)):
            return separable(lines)
    taps = exact or _rounded(real)
    return Kernel((taps,)) if taps else floating(real)


def separable(lines: dict[int, Array]) -> Kernel:
    """Real weights along each axis, with 16-bit results between the passes."""
    lines = _needed(lines)
    passes = []
    largest, fraction_bits = 255.0, 0
    for axis, line in lines.items():
        gain = np.abs(line).sum()
        stored = largest * 2**fraction_bits
        shift = min(_shift_within(line, bits=16), int(math.log2(LARGEST_SUM / (stored * gain))))
        # Rounding the running total keeps the sum, so a flat image stays flat.
        weights = np.diff(np.rint(np.cumsum(line) * 2**shift), prepend=0).astype(np.int32)
        largest *= np.abs(weights).sum() / 2**shift
        kept_bits = 0 if axis == min(lines) else int(math.log2(LARGEST_PARTIAL / largest))
        kept_bits = min(kept_bits, shift + fraction_bits)
        passes.append(Taps(_along(axis, weights), 2 ** (shift + fraction_bits - kept_bits)))
        fraction_bits = kept_bits
    return Kernel(tuple(passes))


def _needed(lines: dict[int, Array]) -> dict[int, Array]:
    """The lines in the order x, y, z, without those that change nothing."""
    needed = {axis: lines[axis] for axis in sorted(lines, reverse=True) if lines[axis].tolist() != [1]}
    return needed or {X: lines[X]}


def _along(axis: int, line: Array) -> Array:
    return line.reshape([-1 if other == axis else 1 for other in (Z, Y, X)])


def _exact_passes(lines: dict[int, Array], divisor: int) -> Kernel:
    *first, last = (_along(axis, line) for axis, line in _needed(lines).items())
    return Kernel((*map(Taps, first), Taps(last, divisor)))


def _shift_within(weights: Array, bits: int) -> int:
    """The largest power of two that scales `weights` into signed bytes of `bits` in all."""
    return math.floor(math.log2(127 * 2 ** (bits - 8) / np.abs(weights).max()))


def _exact(weights: Array, divisor: float) -> Taps | None:
    if divisor < 0:
        weights, divisor = -weights, -divisor
    for shift in range(17):
        scaled, scaled_divisor = weights * 2**shift, divisor * 2**shift
        if 255 * np.abs(scaled).sum() > LARGEST_SUM or scaled_divisor > MAX_TAPS:
            break
        if scaled_divisor % 1 == 0 and not (scaled % 1).any():
            return Taps(scaled.astype(np.int32), int(scaled_divisor))
    return None


def _rounded(weights: Array) -> Taps | None:
    """With the fewest bits that are accurate enough: sums below 2^24 and 16-bit weights are quickest."""
    gain = np.abs(weights).sum()
    most = min(30, math.floor(math.log2(LARGEST_SUM / (256 * gain))))
    narrow = min(most, _shift_within(weights, bits=16))
    for shift in (min(narrow, math.floor(math.log2(2**24 / (255.5 * gain)))), narrow, most):
        rounded = np.rint(weights * 2.0**shift)
        error = 255 * np.abs(rounded / 2.0**shift - weights).sum()
        if shift >= 0 and error <= TOLERANCE and 255 * np.abs(rounded).sum() <= LARGEST_SUM:
            return Taps(rounded.astype(np.int32), 2**shift)
    return None


def _lines_through_peak(weights: Array) -> dict[int, Array]:
    z, y, x = np.unravel_index(np.abs(weights).argmax(), weights.shape)
    weights = weights * np.sign(weights[z, y, x])
    return {X: weights[z, y, :], Y: weights[z, :, x], Z: weights[:, y, x]}


def _outer(lines: dict[int, Array]) -> Array:
    return reduce(np.multiply, (_along(axis, line) for axis, line in lines.items()))


def _whole_factors(weights: Array) -> dict[int, Array] | None:
    lines = {axis: line // np.gcd.reduce(line) for axis, line in _lines_through_peak(weights).items()}
    peak = np.abs(weights).argmax()
    lines[Y] = lines[Y] * (weights.flat[peak] // _outer(lines).flat[peak])
    fits = 255 * np.abs(lines[X]).sum() <= LARGEST_PARTIAL
    return lines if fits and np.array_equal(_outer(lines), weights) else None


def _real_factors(weights: Array) -> dict[int, Array] | None:
    gain = np.abs(weights).sum()
    if not 1 / MAX_SEPARABLE_GAIN <= gain <= MAX_SEPARABLE_GAIN:
        return None
    lines = {axis: line / np.abs(line).sum() for axis, line in _lines_through_peak(weights).items()}
    peak = np.abs(weights).argmax()
    lines[Y] = lines[Y] * (weights.flat[peak] / _outer(lines).flat[peak])
    return lines if 255 * np.abs(_outer(lines) - weights).sum() <= TOLERANCE / 8 else None
