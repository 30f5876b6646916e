"""Launches that move values without computing any."""

from dataclasses import replace

from ..geometry import Array
from .runtime import upload
from .work import Work, window

ROWS, RESIDENT = 64, 4


def copy(work: Work) -> None:
    resident = RESIDENT if work.storing.has_table else 2 * RESIDENT  # a plain store needs few registers
    work.launch("copy", ROWS, resident, **window(1, 1, 1))


def gather(work: Work, source_channels: int, last_channel: int) -> None:
    """Take `work.channels` from each pixel of `source_channels`, repeating `last_channel` if they run out."""
    last_channel = min(last_channel, work.channels - 1)
    work.launch("gather", ROWS, RESIDENT, SOURCE_CHANNELS=source_channels, LAST_CHANNEL=last_channel)


def pad(work: Work, fill: Array) -> None:
    through(work, fill[:, None].repeat(256, axis=1)).launch("pad", ROWS, RESIDENT)


def through(work: Work, table: Array) -> Work:
    """The same work, storing `table[channel, value]`."""
    memory, (address,) = upload(table)
    return replace(work.setting(memory, table=address), storing=replace(work.storing, has_table=True))
