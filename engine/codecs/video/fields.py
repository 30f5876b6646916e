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

from .timing import Timed

_SMALLEST_SIDE = 16
"""bwdif needs four rows of chroma."""


def is_interlaced(frame: VideoFrame) -> bool:
    return frame.interlaced_frame and min(frame.width, frame.height) >= _SMALLEST_SIDE


def deinterlaced(frames: Iterable[Timed[VideoFrame]]) -> Generator[Timed[VideoFrame]]:
    """A frame for each frame. A broadcast may change its scan and its size at any cut."""
    for layout, run in groupby(frames, _interlaced_layout):
        if layout:
            yield from _filtered(run, *layout)
        else:
            yield from run


def _interlaced_layout(timed: Timed[VideoFrame]) -> tuple[int, int, str] | None:
    frame = timed.content
    return (frame.width, frame.height, frame.format.name) if is_interlaced(frame) else None


def _filtered(
    frames: Iterable[Timed[VideoFrame]], width: int, height: int, format: str
) -> Iterator[Timed[VideoFrame]]:
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(width=width, height=height, format=format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add("bwdif", mode="send_frame"), graph.add("buffersink"))
    waiting = deque[Timed[VideoFrame]]()
    for frame in frames:
        graph.vpush(frame.content)
        waiting.append(frame)
        if len(waiting) > 1:  # each needs the one after it
            yield replace(waiting.popleft(), content=graph.vpull())
    graph.vpush(None)
    yield replace(waiting.pop(), content=graph.vpull())
