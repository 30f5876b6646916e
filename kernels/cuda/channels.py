"""The kernels for bytes take up to four channels. More than that go through them four at a time."""

import numpy as np

from ..geometry import Region
from .batch import Batch, with_channels
from .copies import gather
from .work import JOB, MAX_CHANNELS, Storing, Work


def channel_groups(out_channels: int) -> list[range]:
    """The channels of the result that each round computes."""
    return [
        range(first, min(first + MAX_CHANNELS, out_channels))
        for first in range(0, out_channels, MAX_CHANNELS)
    ]


def narrowed(batch: Batch, region: Region, group: range) -> Batch:
    """A batch with what `group` needs of `region`. Channels past the batch's last repeat it."""
    channels = int(batch.shapes[0, 3])
    if group.start == 0 and channels <= MAX_CHANNELS:
        return batch
    narrow = Batch.empty(with_channels(region.size, len(group)), origins=region.start)
    first = min(group.start, channels - 1)
    work = Work(np.zeros(len(region.start), JOB), len(group), False, Storing(len(group)))
    work = work.reading(batch.grid.at_channel(first)).writing(narrow.grid.at(region.start))
    gather(work.setting(start=region.start, size=region.size), channels, channels - 1 - first)
    return narrow
