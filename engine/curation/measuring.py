"""The sink that keeps a few hundred bytes of each input: its size, and a signature of what it shows."""

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from ...kernels.geometry import Array, Integers
from ...kernels.levels import UINT8, store
from ..batch import Batch
from ..codecs.colors import with_channels
from ..sinks.base import Frames, Item, Result, Sink
from .signatures import SIGNATURE, is_faint, luma_of, sign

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
    """Its results are thumbnails. Of several frames it takes the first that shows something.

    It stops there, unless it `reads_all`.
    """

    wants = "pixels"

    def __init__(self, reads_all: bool) -> None:
        self._reads_all = reads_all
        self._seen: dict[int, _Seen] = {}
        self._measures: dict[int, np.void] = {}

    def write(self, result: Result) -> None:
        batch = result.batch
        is_still = batch.forms[0].sizes.item(result.row, 0) == 1 and not batch.is_clip
        with closing(planes_of(result)) as planes:
            for plane in planes:
                if is_still or not is_faint(views_of(plane, batch)[-1]):
                    break
            for _ in planes if self._reads_all else ():
                pass
        self.keep(result, plane, is_still)

    def keep(self, result: Result, plane: Array, is_still: bool) -> None:
        if len(self._seen) == _SIGNED_AT_ONCE:
            self._sign()
        batch = result.batch
        _, height, width = batch.forms[0].sizes[result.row].tolist()
        is_picture = is_still and _has_colours(batch)
        facts = True, width, height, is_picture, crc32(np.ascontiguousarray(plane).data)
        thumbnail = views_of(plane, batch)[-1]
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


def planes_of(result: Result) -> Generator[Array]:
    if isinstance(result.content, Frames):
        with closing(result.content.each(np.copy)) as frames:
            yield from (frame.content for frame in frames)
    else:
        yield from np.asarray(result.content)


def views_of(plane: Array, batch: Batch) -> list[Array]:
    """Levels that fill little of a deep type, as 12 bits do of 16, have a second view, which is stretched."""
    views = [_as_rgb(plane, batch)]
    if plane.dtype != UINT8 and _has_colours(batch):
        colours = plane[..., : batch.channels - batch.alpha]
        low, high = np.percentile(colours, (0.5, 99.5), method="nearest").tolist()
        if 0 < high - low < batch.full_white / 3:
            views.append(with_channels(store((colours.astype(float) - low) * 255 / (high - low), UINT8), 3))
    return views


def _as_rgb(plane: Array, batch: Batch) -> Array:
    """A copy in uint8, over white. Data is stretched over its own range."""
    if not _has_colours(batch):
        values = np.nan_to_num(plane[..., :1].astype(float), posinf=0, neginf=0)
        plane = store((values - values.min()) / (np.ptp(values) or 1) * 255, UINT8)
    elif plane.dtype != UINT8:
        plane = store(plane * np.float32(255 / batch.full_white), UINT8)
    return plane.copy() if plane.shape[-1] == 3 else with_channels(plane.copy(), 3)


def _has_colours(batch: Batch) -> bool:
    return batch.form.dtype.kind == "u" and batch.channels - batch.alpha in (1, 3) and batch.times == 1
