"""The sink of a survey, which keeps nothing of a result but its histogram, and the task that counts clips."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from ....kernels.geometry import Array
from ...codecs.picture import Size
from .base import Context, Item, Sink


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


class Counting(Sink):
    def __init__(self) -> None:
        self._levels: dict[Item, Array] = {}
        self._sizes: dict[Item, list[int]] = {}

    def task(self, kind: str) -> str:
        return "counting" if kind == "clips" else kind

    def count(self, item: Item, levels: Array) -> None:
        self._levels[item] = self._levels.get(item, 0) + levels

    def finish(self, item: Item, size: Sequence[int], result_size: Sequence[int]) -> None:
        """All of one copy has been counted. The sizes are `(z, y, x)`."""
        self._sizes[item] = [*size, *result_size]
        item.sunk += 1

    def close(self, done: list[Item]) -> Counts:
        counts = Counts()
        for item in done:
            frames, height, width, _, result_height, result_width = self._sizes[item]
            counts.add_levels(self._levels[item])
            counts.sizes[width, height] += 1
            counts.result_sizes[result_width, result_height] += 1
            counts.channels[len(self._levels[item])] += 1
            counts.frames += frames
        return counts


def count_levels(pixels: Array) -> Array:
    from ....kernels.cpu import histogram

    return histogram(pixels)


def process(context: Context, items: list[Item]) -> None:
    from .clips import for_each_clip

    for_each_clip(context, items, _count_clip)


def _count_clip(context: Context, item: Item) -> None:
    from .clips import footages

    assert isinstance(context.sink, Counting)
    for footage, (width, height) in footages(context, item):
        frames = 0
        with closing(footage.frames(lambda plane: count_levels(plane[None]))) as counted:
            for frame in counted:
                context.sink.count(item, frame.content)
                frames += 1
        context.sink.finish(item, (frames, height, width), (frames, *footage.shape[:2]))
