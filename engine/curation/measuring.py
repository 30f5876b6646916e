"""The sink that keeps a few hundred bytes of each input: its size, and a signature of what it shows."""

from typing import NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from ...kernels.geometry import Array, Integers
from ..sinks.base import Item, Result, Sink
from .signatures import SIGNATURE, luma_of, sign
from .views import has_colours, telling_planes, views_of

MEASURE = np.dtype(
    [
        ("is_read", bool),
        ("width", "<u4"),
        ("height", "<u4"),
        ("is_picture", bool),  # one grey or coloured frame with a level of white, and not data
        ("digest", "<u4"),  # of its thumbnail, in its own type and channels
        ("checksum", "<u8"),  # of its file; 0 until that is needed
        ("signature", SIGNATURE),
    ]
)
_FACTS = ["is_read", "width", "height", "is_picture", "digest"]
_SIGNED_AT_ONCE = 32
"""Enough to spread NumPy's calls, and few enough to stay in the processor's cache."""


class Measured(NamedTuple):
    """Of one chunk."""

    indices: Integers
    measures: Array


class _Seen(NamedTuple):
    facts: tuple[object, ...]
    thumbnail: Array
    luma: Array


class Measuring(Sink):
    """Its results are thumbnails. Several frames are known by their mean."""

    wants = "pixels"
    needs_depth = True

    def __init__(self) -> None:
        self._seen: dict[int, _Seen] = {}
        self._measures: dict[int, np.void] = {}

    def write(self, result: Result) -> None:
        self.keep(result, telling_planes(result))

    def keep(self, result: Result, planes: Array) -> None:
        if len(self._seen) == _SIGNED_AT_ONCE:
            self._sign()
        batch = result.batch
        _, height, width = batch.forms[0].sizes[result.row].tolist()
        is_picture = len(planes) == 1 and has_colours(batch)
        facts = True, width, height, is_picture, crc32(np.ascontiguousarray(planes).data)
        frames = views_of(planes, batch)[-1]
        thumbnail = frames[0] if len(frames) == 1 else frames.mean(axis=0).astype(np.uint8)
        self._seen[result.item.index] = _Seen(facts, thumbnail, luma_of(thumbnail))

    def discard(self, item: Item) -> None:
        self._seen.pop(item.index, None)
        self._measures.pop(item.index, None)

    def close(self) -> Measured:
        if self._seen:
            self._sign()
        measures, self._measures = self._measures, {}
        return Measured(np.fromiter(measures, np.int64), np.fromiter(measures.values(), MEASURE))

    def _sign(self) -> None:
        seen, self._seen = self._seen, {}
        facts, thumbnails, lumas = zip(*seen.values(), strict=True)
        measures = np.zeros(len(seen), MEASURE)
        measures[_FACTS] = list(facts)
        measures["signature"] = sign(np.array(thumbnails), np.array(lumas))
        self._measures.update(zip(seen, measures, strict=True))
