"""The sink that confirms candidates. A pair is read in one chunk, so its pixels stay in the worker."""

from collections.abc import Iterator

import numpy as np

from ...kernels.geometry import Integers
from ..sinks.base import Item, Result, Sink
from .likeness import Likeness, Portrait, likeness
from .matching import components
from .views import telling_planes, views_of

_MOST_HELD = 64


class Comparing(Sink):
    wants = "pixels"

    def __init__(self, pairs: Integers) -> None:
        self._firsts, self._seconds = pairs[pairs[:, 0].argsort(kind="stable")].T.copy()
        self._portraits: dict[int, Portrait] = {}

    def write(self, result: Result) -> None:
        _, height, width = result.batch.forms[0].sizes[result.row].tolist()
        views = views_of(telling_planes(result), result.batch)
        self._portraits[result.item.index] = Portrait(views, (width, height))

    def discard(self, item: Item) -> None:
        self._portraits.pop(item.index, None)

    def close(self) -> dict[tuple[int, int], Likeness]:
        portraits, self._portraits = self._portraits, {}
        verdicts, held = {}, list(portraits)
        for first, portrait in portraits.items():
            seconds = self._seconds[slice(*self._firsts.searchsorted([first, first + 1]))]
            for second in seconds[np.isin(seconds, held)].tolist():
                verdicts[first, second] = likeness(portrait, portraits[second])
        return verdicts


def chunks_of(pairs: Integers, least: int) -> Iterator[list[int]]:
    """At least so many, if there are enough pairs. Pairs that share a picture tend to share a chunk."""
    most = min(_MOST_HELD, 2 * len(pairs) // least)
    roots = components(pairs, int(pairs.max()) + 1)
    chunk = set[int]()
    for pair in pairs[np.lexsort((pairs[:, 0], roots[pairs[:, 0]]))].tolist():
        if len(chunk) >= most and chunk and not chunk.issuperset(pair):
            yield sorted(chunk)
            chunk = set()
        chunk.update(pair)
    yield sorted(chunk)
