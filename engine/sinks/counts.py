"""The sink of `stats` and `mean=auto`, which keeps nothing of a result but its size and its tallies."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import UINT8, DType, full_white
from ..codecs.picture import Size
from ..errors import PixmillError
from .base import Frames, Item, Result, Sink
from .tally import Tally, added, tallies_of


class Levels(NamedTuple):
    """What the values of a result mean."""

    dtype: DType
    white: int | None
    """None for signed and float values, which are taken as they are."""

    def __str__(self) -> str:
        is_stated = self.white not in (None, full_white(self.dtype))
        return f"{self.dtype} up to {self.white}" if is_stated else str(self.dtype)


BYTES = Levels(UINT8, 255)


class Figures(NamedTuple):
    """Of a whole set."""

    channels: list[Tally]
    white: int | None
    is_mixed: bool
    """Whether the results have several ranges. The figures are then shares of each one's, and white is 1."""


@dataclass
class Counts:
    """Their sum does not depend on how the inputs were split."""

    histograms: dict[int, Array] = field(default_factory=dict)
    """Of plain uint8 by number of channels, `[C, 256]`: they are quicker to add than tallies."""
    tallies: dict[tuple[Levels, int], list[Tally]] = field(default_factory=dict)
    """Of the other results, by their levels and number of channels."""
    sizes: Counter[Size] = field(default_factory=Counter)
    result_sizes: Counter[Size] = field(default_factory=Counter)
    channels: Counter[int] = field(default_factory=Counter)
    types: Counter[Levels] = field(default_factory=Counter)
    frames: int = 0
    has_bands: bool = False
    """Whether some channels are not grey, red, green, blue and transparency."""

    def add_histogram(self, histogram: Array) -> None:
        self.histograms[len(histogram)] = self.histograms.get(len(histogram), 0) + histogram

    def add_tallies(self, levels: Levels, tallies: list[Tally]) -> None:
        key = levels, len(tallies)
        self.tallies[key] = added(self.tallies[key], tallies) if key in self.tallies else tallies

    def add(self, other: "Counts") -> None:
        for histogram in other.histograms.values():
            self.add_histogram(histogram)
        for (levels, _), tallies in other.tallies.items():
            self.add_tallies(levels, tallies)
        self.sizes.update(other.sizes)
        self.result_sizes.update(other.result_sizes)
        self.channels.update(other.channels)
        self.types.update(other.types)
        self.frames += other.frames
        self.has_bands |= other.has_bands

    def figures(self) -> Figures:
        """Among colour, grey counts in all three channels."""
        whole = Counts(tallies=dict(self.tallies))
        for histogram in self.histograms.values():
            whole.add_tallies(BYTES, list(map(Tally.of_levels, histogram)))
        widths, whites = {count for _, count in whole.tallies}, {each.white for each, _ in whole.tallies}
        if len(widths) > 1 and widths != {1, 3}:
            raise PixmillError(
                f"the inputs have {_listed(sorted(widths))} channels, and so no common mean; "
                "add --color rgb, pick as many of each with bands, or leave some out with --exclude"
            )
        if (is_mixed := len(whites) > 1) and None in whites:
            raise PixmillError(
                f"the inputs are {_listed(sorted(map(str, self.types)))}, which have no common white, and so "
                "no common mean; add a step such as rescale:p1,p99, or leave some out with --exclude"
            )
        parts = []
        for (levels, count), tallies in whole.tallies.items():
            if is_mixed and levels.white:
                tallies = [each.as_shares(levels.white) for each in tallies]
            parts.append(tallies * (max(widths) // count))
        return Figures(
            reduce(added, parts) if parts else [], 1 if is_mixed else next(iter(whites), 255), is_mixed
        )


class Counting(Sink):
    wants = "histogram"

    def __init__(self) -> None:
        self._counts = Counts()
        self._waiting: dict[Item, Counts] = {}

    def write(self, result: Result) -> None:
        batch = result.batch
        frames, height, width = batch.forms[0].sizes[result.row].tolist()
        levels = Levels(batch.form.dtype, batch.full_white if batch.form.dtype.kind == "u" else batch.white)
        is_masked = result.picture.masked is not None and batch.alpha and batch.bands in (2, 4)
        bands = batch.bands - 1 if is_masked and not self.settings.keeps_alpha else batch.bands
        if not (counts := self._waiting.get(result.item)):
            counts = self._waiting[result.item] = Counts(frames=frames * batch.times)
            counts.sizes[width, height] = counts.types[levels] = 1
            counts.channels[bands] = 1
            counts.has_bands = batch.bands - batch.alpha not in (1, 3) or not batch.has_own_bands
        counted = _count(result, levels, counts, bands)
        if isinstance(result.content, Frames) and result.content.clip:
            counts.frames = counted
        if result.copy == 0:
            _, height, width = batch.sizes[result.row].tolist()
            counts.result_sizes[width, height] += 1

    def commit(self, item: Item) -> None:
        self._counts.add(self._waiting.pop(item))

    def discard(self, item: Item) -> None:
        self._waiting.pop(item, None)

    def close(self) -> Counts:
        counts, self._counts = self._counts, Counts()
        return counts


def _count(result: Result, levels: Levels, counts: Counts, counted_bands: int) -> int:
    """Returns the number of frames, if they stream. Floats are summed a plane at a time in either case."""
    batch, content, bands = result.batch, result.content, result.batch.bands
    nodata = [None if batch.alpha and n % bands == bands - 1 else batch.nodata for n in range(batch.channels)]

    def measure(plane: Array) -> Array | list[Tally]:
        from ...kernels.cpu import histogram

        return histogram(plane) if levels == BYTES else tallies_of(plane, nodata)

    def add(found: Array | list[Tally]) -> None:
        for start in range(0, batch.channels, bands):  # each volume of a time series
            part = found[start : start + counted_bands]
            if isinstance(part, list):
                counts.add_tallies(levels, part)
            elif batch.nodata is None:
                counts.add_histogram(part)
            else:
                counts.add_tallies(levels, [Tally.of_levels(row, 0, nodata[n]) for n, row in enumerate(part)])

    frames, masked = 0, result.picture.masked
    masks = None if masked is None else batch.motions[result.row].carry(masked)
    if isinstance(content, Frames):
        with closing(content.each(measure if masks is None else np.copy)) as each:
            for frame in each:
                found = frame.content
                add(found if masks is None else _tallies_outside(masks[frames], found, batch.alpha))
                frames += 1
    elif masks is not None:
        for mask, plane in zip(masks, np.asarray(content), strict=True):
            add(_tallies_outside(mask, plane, batch.alpha))
    elif levels == BYTES:  # the device has counted
        add(np.asarray(content))
    else:
        for plane in np.asarray(content):
            add(measure(plane))
    return frames


def _tallies_outside(masked: Array, pixels: Array, has_alpha: bool) -> list[Tally]:
    """Alpha is counted everywhere, as it is beside no-data."""
    colors = pixels.shape[-1] - has_alpha
    found = tallies_of(pixels[..., :colors][~masked], [None] * colors)
    found = added(found, [Tally(missing=int(masked.sum()))] * colors)
    return found + tallies_of(pixels[..., colors:], [None]) if has_alpha else found


def _listed(things: Iterable[object]) -> str:
    return " and ".join(map(str, things))
