"""What is known of one channel's values. Tallies add up to the same in any order and grouping."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from ...kernels.geometry import Array

BINS = 256
_DIGITS = 7
"""As many as float32 tells apart."""
_BLOCK = 1 << 22
"""Pixels tallied at a time."""


class Bins(NamedTuple):
    """A histogram whose bins are `2 ** power` wide, and lie at multiples of that."""

    power: int
    first: int
    counts: Array

    @classmethod
    def empty(cls, least: float, most: float, finest: int) -> Self:
        """The narrowest that reach from `least` to `most`, if float32 tells them apart."""
        power = max(finest, math.frexp(max(-least, most, 1e-45))[1] - 32)
        while math.floor(most / 2**power) - math.floor(least / 2**power) >= BINS:
            power += 1
        return cls(power, math.floor(least / 2**power), np.zeros(BINS, np.int64))

    @property
    def edges(self) -> Array:
        return (self.first + np.arange(BINS + 1)) * 2.0**self.power

    def put(self, values: Array, weights: Array | None = None) -> None:
        places = np.floor(values / 2.0**self.power).astype(np.int64) - self.first
        self.counts[:] += np.bincount(places, weights, BINS).astype(np.int64)

    def take_in(self, finer: "Bins") -> None:
        used = np.flatnonzero(finer.counts)
        self.put(finer.edges[used].clip(*self.edges[[0, -2]]), finer.counts[used])


@dataclass(frozen=True)
class Tally:
    count: int = 0
    missing: int = 0
    """No-data, NaN and infinity, which are in no other figure."""
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)
    least: float = math.inf
    most: float = -math.inf
    bins: Bins | None = None
    """For the plot."""

    @classmethod
    def of_levels(cls, counts: Array, lowest: int = 0, nodata: float | None = None) -> Self:
        """From how often each level occurs."""
        levels, size = np.flatnonzero(counts) + lowest, int(counts.sum())
        if nodata is not None:
            levels = levels[levels != nodata]
        if not len(levels):
            return cls(missing=size)
        counts, least, most = counts[levels - lowest], int(levels[0]), int(levels[-1])
        bins, count = Bins.empty(least, most, finest=0), int(counts.sum())
        bins.put(levels, counts)
        wide = counts if count < 2**31 else counts.astype(object)
        total, squares = Fraction(int(wide @ levels)), Fraction(int(wide @ levels**2))
        return cls(count, size - count, total, squares, least, most, bins)

    @classmethod
    def of_values(cls, given: Array, nodata: float | None) -> Self:
        values, is_real = given.astype(np.float64), given.dtype.kind == "f"
        if is_real:
            values = values[np.isfinite(values)]
        if nodata is not None:
            values = values[values != nodata]
        if not (count := len(values)):
            return cls(missing=len(given))
        least, most = float(values.min()) + 0.0, float(values.max()) + 0.0  # -0 becomes 0
        bins = Bins.empty(least, most, finest=-200 if is_real else 0)
        bins.put(values)
        values -= least  # or a small deviation from a large mean would be rounded away
        base, rises, squares = map(Fraction, (least, values.sum(), np.square(values).sum()))
        squares += 2 * base * rises + count * base**2
        return cls(count, len(given) - count, rises + count * base, squares, least, most, bins)

    def __add__(self, other: "Tally") -> "Tally":
        least, most, bins = min(self.least, other.least), max(self.most, other.most), self.bins or other.bins
        if self.bins and other.bins:
            bins = Bins.empty(least, most, finest=max(self.bins.power, other.bins.power))
            bins.take_in(self.bins)
            bins.take_in(other.bins)
        count, missing = self.count + other.count, self.missing + other.missing
        return Tally(
            count, missing, self.total + other.total, self.squares + other.squares, least, most, bins
        )

    def as_shares(self, white: int) -> "Tally":
        """Of unsigned levels. The bins become those from 0 to 1."""
        if not self.bins:
            return self
        starts = np.linspace(0, white + 1, BINS, endpoint=False)
        below = np.interp(starts, self.bins.edges, np.append(0, self.bins.counts.cumsum()))
        return replace(
            self,
            total=self.total / white,
            squares=self.squares / white**2,
            least=self.least / white,
            most=self.most / white,
            bins=Bins(-8, 0, np.diff(below.astype(np.int64), append=self.count)),
        )

    @property
    def mean(self) -> float:
        return float(self.total / self.count) if self.count else math.nan

    @property
    def std(self) -> float:
        if not self.count:
            return math.nan
        return math.sqrt(max(float(self.squares / self.count - (self.total / self.count) ** 2), 0))

    def printed(self, unit: float, is_deep: bool) -> tuple[float, float]:
        """The mean and std in that unit, short enough to type. A run uses them so, for the same bytes."""
        if not self.count:
            return 0, 1
        mean, std, digits = self.mean / unit, self.std / unit, _DIGITS
        if is_deep:  # the deviation may be a tiny part of the mean
            digits += int(math.log10(max(abs(mean) / std, 1))) if std else 10
        # A channel that never varies becomes 0, whatever it is divided by.
        return float(f"{mean:.{digits}g}"), float(f"{std or 1:.{_DIGITS}g}")


def tallies_of(plane: Array, nodata: list[float | None]) -> list[Tally]:
    """For each channel of `[H, W, C]` pixels, and its no-data. Up to 16 bits, the sums are exact."""
    from ...kernels.cpu import histogram

    pixels, tallies = plane.reshape(-1, plane.shape[-1]), [Tally()] * plane.shape[-1]
    for start in range(0, len(pixels), _BLOCK):
        block = pixels[start : start + _BLOCK]
        if block.dtype.kind == "f" or len(block) < 256**block.itemsize:
            found = list(map(Tally.of_values, block.T, nodata))
        else:
            lowest = np.iinfo(block.dtype).min
            found = [Tally.of_levels(row, lowest, n) for row, n in zip(histogram(block), nodata, strict=True)]
        tallies = added(tallies, found)
    return tallies


def added(first: list[Tally], second: list[Tally]) -> list[Tally]:
    return [ours + theirs for ours, theirs in zip(first, second, strict=True)]
