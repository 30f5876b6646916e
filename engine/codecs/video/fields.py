"""An interlaced frame weaves two moments together. Its first field is kept, and the other rows are made up.

FFmpeg's bwdif does that in whole numbers, so its bytes are the same on any processor.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import groupby

from av import VideoFrame
from av.filter import Graph
from av.video.codeccontext import VideoCodecContext

from .timing import Timed

_SMALLEST_SIDE = 16
"""bwdif needs four rows of chroma."""
_FIRST_FIELDS = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}
"""By the numbers of FFmpeg's AVFieldOrder."""


def stated_parity(decoder: VideoCodecContext) -> str | None:
    """A container's word for all frames. The codecs of tape captures have no flag of their own."""
    return _FIRST_FIELDS.get(decoder.field_order) if decoder.codec.intra_only else None


def is_interlaced(frame: VideoFrame, parity: str | None) -> bool:
    return bool(frame.interlaced_frame or parity) and min(frame.width, frame.height) >= _SMALLEST_SIDE


def deinterlaced(frames: Iterable[Timed[VideoFrame]], parity: str | None) -> Generator[Timed[VideoFrame]]:
    """A frame for each frame. A broadcast may change its scan and its size at any cut."""
    for layout, run in groupby(frames, lambda timed: _interlaced_layout(timed.content, parity)):
        if layout:
            yield from _filtered(run, *layout)
        else:
            yield from run


def _interlaced_layout(frame: VideoFrame, parity: str | None) -> tuple[int, int, str, str] | None:
    if not is_interlaced(frame, parity):
        return None
    first_field = parity if parity and not frame.interlaced_frame else "auto"
    return frame.width, frame.height, frame.format.name, first_field


def _filtered(
    frames: Iterable[Timed[VideoFrame]], width: int, height: int, format: str, parity: str
) -> Iterator[Timed[VideoFrame]]:
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(width=width, height=height, format=format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("bwdif", mode="send_frame", parity=parity), graph.add("buffersink"))
    waiting = deque[Timed[VideoFrame]]()
    for frame in frames:
        graph.vpush(frame.content)
        waiting.append(frame)
        if len(waiting) > 1:  # each needs the one after it
            yield replace(waiting.popleft(), content=graph.vpull())
    graph.vpush(None)
    yield replace(waiting.pop(), content=graph.vpull())
