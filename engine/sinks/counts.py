"""The sink of `stats` and `mean=auto`, which keeps nothing of a result but its size and its histogram."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from ...kernels.geometry import Array
from ..codecs.picture import Size
from ..errors import PixmillError
from .base import Frames, Item, Result, Sink


@dataclass
class Counts:
    """Whole numbers, so that their sum does not depend on how the inputs were split."""

    levels: dict[int, Array] = field(default_factory=dict)
    """By number of channels, how often each level occurs in the results: `[C, 256]`."""
    sizes: Counter[Size] = field(default_factory=Counter)
    result_sizes: Counter[Size] = field(default_factory=Counter)
    channels: Counter[int] = field(default_factory=Counter)
    frames: int = 0

    def add_levels(self, levels: Array) -> None:
        self.levels[len(levels)] = self.levels.get(len(levels), 0) + levels

    def add(self, other: "Counts") -> None:
        for levels in other.levels.values():
            self.add_levels(levels)
        self.sizes.update(other.sizes)
        self.result_sizes.update(other.result_sizes)
        self.channels.update(other.channels)
        self.frames += other.frames

    def joined_levels(self) -> Array:
        """One `[C, 256]` histogram of all the results. Among colour, grey counts in all three channels."""
        if self.levels.keys() == {1, 3}:
            return np.asarray(self.levels[1] + self.levels[3])
        if len(self.levels) > 1:
            found = " and ".join(map(str, sorted(self.levels)))
            raise PixmillError(f"the inputs have {found} channels, and so no common mean; add --color rgb")
        return next(iter(self.levels.values()), np.empty((0, 256), np.int64))


class Counting(Sink):
    wants = "histogram"

    def __init__(self) -> None:
        self._counts = Counts()
        self._waiting: dict[Item, Counts] = {}

    def write(self, result: Result) -> None:
        frames, height, width = result.batch.forms[0].sizes[result.row].tolist()
        if isinstance(result.content, Frames):
            levels, streamed = _count(result.content, result.batch.channels)
            frames = streamed if result.content.clip else frames
        else:
            levels = np.asarray(result.content)
        if not (counts := self._waiting.get(result.item)):
            counts = self._waiting[result.item] = Counts(frames=frames)
            counts.sizes[width, height] = counts.channels[len(levels)] = 1
        counts.add_levels(levels)
        if result.copy == 0:
            _, height, width = result.batch.sizes[result.row].tolist()
            counts.result_sizes[width, height] += 1

    def commit(self, item: Item) -> None:
        self._counts.add(self._waiting.pop(item))

    def discard(self, item: Item) -> None:
        self._waiting.pop(item, None)

    def close(self) -> Counts:
        counts, self._counts = self._counts, Counts()
        return counts


def _count(frames: Frames, channels: int) -> tuple[Array, int]:
    """Their levels, and how many they are."""
    from ...kernels.cpu import histogram

    levels, count = np.zeros((channels, 256), np.int64), 0
    with closing(frames.each(lambda plane: histogram(plane[None]))) as counted:
        for frame in counted:
            levels += frame.content
            count += 1
    return levels, count


def mean_and_std(levels: Array) -> tuple[list[float], list[float]]:
    """For each channel. The sums are Python's whole numbers, so nothing is rounded before the end."""
    means, stds = [], []
    for counts in levels.tolist():
        total, first, second = (sum(n * level**power for level, n in enumerate(counts)) for power in range(3))
        means.append(first / total)
        stds.append(math.sqrt((total * second - first**2) / total**2))
    return means, stds
