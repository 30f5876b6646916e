"""The sink that keeps a few hundred bytes of each input: its size, and a signature of what it shows."""

import zlib
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array, Integers
from ...kernels.levels import UINT8, store
from ..batch import Batch
from ..codecs.colors import with_channels
from ..sinks.base import Frames, Item, Result, Sink
from .signatures import SIGNATURE, THUMBNAIL, luma_of, sign

MEASURE = np.dtype(
    [
        ("is_read", bool),
        ("width", "<u4"),
        ("height", "<u4"),
        ("frames", "<u4"),
        ("is_picture", bool),  # one grey or coloured frame with a level of white, and not data
        ("digest", "<u4"),  # of its first frame's thumbnail, in the frame's own type and channels
        ("checksum", "<u8"),  # of its file; 0 until that is needed
        ("signature", SIGNATURE),
    ]
)


class Measured(NamedTuple):
    """Of one chunk."""

    indices: Integers
    measures: Array


class _Seen(NamedTuple):
    facts: tuple[object, ...]
    """The fields of a MEASURE up to its digest."""
    thumbnail: Array
    luma: Array


class Measuring(Sink):
    """Its results are thumbnails. Unless it `reads_all`, it stops at an input's first frame."""

    wants = "pixels"

    def __init__(self, reads_all: bool) -> None:
        self._reads_all = reads_all
        self._seen: dict[int, _Seen] = {}

    def write(self, result: Result) -> None:
        content, frames = result.content, result.batch.forms[0].sizes.item(result.row, 0)
        if isinstance(content, Frames):
            with closing(content.each(np.copy)) as each:
                plane = next(each).content
                if content.clip:
                    frames = 1 + sum(1 for _ in each) if self._reads_all else 0
                elif self._reads_all:
                    frames = 1 + sum(1 for _ in each)
        else:
            plane = np.asarray(content)[0]
        self.keep(result, plane, frames)

    def keep(self, result: Result, plane: Array, frames: int) -> None:
        """`plane` is its first."""
        batch = result.batch
        _, height, width = batch.forms[0].sizes[result.row].tolist()
        is_picture = frames == 1 and not batch.is_clip and _has_colours(batch)
        facts = True, width, height, frames, is_picture, zlib.crc32(np.ascontiguousarray(plane).data)
        thumbnail = views_of(plane, batch)[-1]
        self._seen[result.item.index] = _Seen(facts, thumbnail, luma_of(thumbnail))

    def discard(self, item: Item) -> None:
        self._seen.pop(item.index, None)

    def close(self) -> Measured:
        seen, self._seen = self._seen, {}
        measures = np.zeros(len(seen), MEASURE)
        thumbnails = np.empty((len(seen), THUMBNAIL, THUMBNAIL, 3), np.uint8)
        lumas = np.empty(thumbnails.shape[:3], np.uint8)
        for row, each in enumerate(seen.values()):
            thumbnails[row], lumas[row] = each.thumbnail, each.luma
        facts = ["is_read", "width", "height", "frames", "is_picture", "digest"]
        measures[facts] = [each.facts for each in seen.values()]
        measures["signature"] = sign(thumbnails, lumas)
        return Measured(np.fromiter(seen, np.int64), measures)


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
