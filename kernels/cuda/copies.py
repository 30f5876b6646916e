"""Launches that move values without computing any."""

from .work import Work, window

ROWS, RESIDENT = 64, 4


def copy(work: Work) -> None:
    is_plain = not work.storing.has_table and not work.storing.retouches
    resident = 2 * RESIDENT if is_plain else RESIDENT  # a plain store needs few registers
    work.launch("cuda/copy.cu", ROWS, resident, **window(1, 1, 1))


def gather(work: Work, source_channels: int, last_channel: int) -> None:
    """Take `work.channels` from each pixel of `source_channels`, repeating `last_channel` if they run out."""
    last_channel = min(last_channel, work.channels - 1)
    work.launch("cuda/gather.cu", ROWS, RESIDENT, SOURCE_CHANNELS=source_channels, LAST_CHANNEL=last_channel)
