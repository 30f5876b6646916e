"""A clip, whose frames are streamed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np

from ...kernels.geometry import Array, Z
from ..batch import MAX_LENGTH, Batch, Pixels, mix
from ..chain import Chain
from ..codecs.video.colour import Colour
from ..errors import PixmillError
from ..motion import Turn
from ..sinks.base import Content, Item
from .clip_source import ClipSource, Reading
from .clip_stream import ClipStream
from .context import Context, Progress
from .group import Decoded, Group, Miscounted, single_rows
from .slabs import Slab

_SEGMENT_SALT = -3
"""One that no step uses."""


class ClipGroup(Group):
    is_streamed = True

    def __init__(self, context: Context, item: Item, trusts_packets: bool = True) -> None:
        source = self._source = ClipSource(context, item)
        self._trusts_packets, item.turn = trusts_packets, Turn(stored_size=source.clip.stored_size)
        decoded, options = Decoded(item, source.picture, (MAX_LENGTH, *source.shape), None), context.options
        super().__init__(context, [decoded])
        is_one_row = options.pack == "npy" and not options.per_frame
        must_count = options.volume or options.frames or options.segment or is_one_row
        if must_count or context.sink.needs_depth or not self._treats_frames_alike():
            source.count(trusts_packets)
        if source.times or context.sink.wants == "plan":
            longest = max((len(each.frames) for each in source.segments), default=source.expected_count)
            decoded.shape = longest, *source.shape
        height, width, _ = source.shape
        context.reading(item).check_size(width, height, decoded.shape[Z] if options.volume else 1)

    def batch(self) -> Batch:
        """A counted clip has a row for each segment of each copy."""
        batch, segments = replace(super().batch(), is_clip=True), self._source.segments
        if not segments:
            return batch
        samples = segments * len(batch)
        batch = batch.take(np.arange(len(batch)).repeat(len(segments)))
        sizes = [(len(each.frames), *self._source.shape[:2]) for each in samples]
        form = batch.form._replace(sizes=np.array(sizes))
        rows = batch.rows._replace(segments=np.array([each.number for each in samples]))
        if self.context.options.segment:
            rows = rows._replace(seeds=mix(rows.seeds ^ rows.segments.astype(np.uint64), _SEGMENT_SALT))
        return replace(batch, rows=rows, pixels=Pixels(samples, form), forms=(form,))

    def retries(self, error: Exception) -> list[Group] | None:
        if not (isinstance(error, Miscounted) and self._trusts_packets):
            return None
        return [ClipGroup(self.context, each.item, trusts_packets=False) for each in self.inputs]

    def _treats_frames_alike(self) -> bool:
        """If so the clip is planned as an endless one, and nothing needs counting."""
        chain = Chain([step for step in self.settings.chain.steps if not step.changes_count])
        try:
            endless = chain.apply(next(single_rows(self.batch())))
        except PixmillError:
            return False  # it will be raised again, with the true size, unless the length was its cause
        if any(op.varies_by_plane for op in endless.ops):
            return False
        return bool(endless.sizes[0, Z] == MAX_LENGTH and Slab(endless, range(1)).needs == range(1))

    def contents(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        source, item = self._source, self.inputs[0].item
        frames = int(batch.sizes[:, Z].sum()) if source.times else source.expected_count * len(batch)
        self.context.parent.tell(Progress(0, frames - 1))  # the bar took it for one frame
        gathered = self._gathered_bytes(batch, frames // len(batch))
        turns = _turns(batch)
        self.context.admit(source.share_frames(max(turns) + 1) + gathered)
        with closing(Reading(source)) as reading:
            for single in single_rows(batch.take(np.argsort(turns, kind="stable"))):
                yield single, 0, ClipStream(self.context, source, reading, single).frames()
        item.notes |= source.clip.notes

    def pixels(self, batch: Batch) -> Iterator[Array]:
        self.context.admit(self._source.share_frames(max(_turns(batch)) + 1))
        with closing(Reading(self._source)) as reading:
            for single in single_rows(batch):
                stream = ClipStream(self.context, self._source, reading, single)
                with closing(stream.frames().each(np.copy)) as frames:
                    first = next(frames).content
                yield first[None]


def _turns(batch: Batch) -> list[int]:
    """For each row, the reading of the clip that serves it. One reading serves a row of every segment."""
    counters = defaultdict[int, Iterator[int]](count)
    return [next(counters[segment]) for segment in batch.rows.segments.tolist()]


def warm_up() -> None:
    """Load the video code and its compiled colour conversion while the device starts."""
    Colour().frame_of(np.zeros((2, 2, 3), np.uint8), "yuv420p")
