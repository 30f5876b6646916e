"""A clip, whose frames are streamed."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from ...kernels.geometry import Array, Z
from ...kernels.ops import Noise
from ..batch import MAX_LENGTH, Batch
from ..chain import Chain
from ..codecs.video.colour import Colour
from ..errors import PixmillError
from ..sinks.base import Content, Item
from .clip_source import ClipSource
from .clip_stream import ClipStream
from .context import Context, Progress
from .group import Decoded, Group, Miscounted, single_rows
from .slabs import Slab


class ClipGroup(Group):
    is_streamed = True

    def __init__(self, context: Context, item: Item, trusts_packets: bool = True) -> None:
        source = self._source = ClipSource(context, item)
        self._trusts_packets = trusts_packets
        decoded = Decoded(item, source.picture, (MAX_LENGTH, *source.shape), source)
        super().__init__(context, [decoded])
        if context.options.volume or not self._treats_frames_alike():
            count = source.clip.times if trusts_packets else source.clip.decoded_times
            source.times = count(source.selection)
        if source.times or context.sink.wants == "plan":
            decoded.shape = source.expected_count, *source.shape
        height, width, _ = source.shape
        context.reading(item).check_size(width, height, decoded.shape[Z] if context.options.volume else 1)

    def batch(self) -> Batch:
        return replace(super().batch(), is_clip=True)

    def retries(self, error: Exception) -> list[Group]:
        if not (isinstance(error, Miscounted) and self._trusts_packets):
            return []
        return [ClipGroup(self.context, each.item, trusts_packets=False) for each in self.inputs]

    def _treats_frames_alike(self) -> bool:
        """If so the clip is planned as an endless one, and nothing needs counting."""
        chain = Chain([step for step in self.settings.chain.steps if not step.changes_count])
        try:
            endless = chain.apply(next(single_rows(self.batch())))
        except PixmillError:
            return False  # it will be raised again, with the true size, unless the length was its cause
        if any(isinstance(op, Noise) for op in endless.ops):
            return False  # each frame has its own
        return bool(endless.sizes[0, Z] == MAX_LENGTH and Slab(endless, range(1)).needs == range(1))

    def contents(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        source, item = self._source, self.inputs[0].item
        frames = int(batch.sizes[:, Z].sum()) if source.times else source.expected_count * len(batch)
        self.context.parent.tell(Progress(0, frames - 1))  # the bar took it for one frame
        gathered = self._gathered_bytes(batch, frames // len(batch))
        self.context.admit(source.share_frames(len(batch)) + gathered)
        for single in single_rows(batch):
            yield single, 0, ClipStream(self.context, source, single).frames()
        item.notes |= source.clip.notes

    def pixels(self, batch: Batch) -> Iterator[Array]:
        self.context.admit(self._source.share_frames(len(batch)))
        for single in single_rows(batch):
            with closing(ClipStream(self.context, self._source, single).frames().each(np.copy)) as frames:
                first = next(frames).content
            yield first[None]


def warm_up() -> None:
    """Load the video code and its compiled colour conversion while the device starts."""
    Colour().frame_of(np.zeros((2, 2, 3), np.uint8), "yuv420p")
