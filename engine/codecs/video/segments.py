"""Cutting a clip's frames into segments, and sampling each."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from math import ceil, floor
from typing import NamedTuple

from .timing import ROUNDING, Timed, ticks


class Segment(NamedTuple):
    """The frames that go into the steps together. An uncut clip has one."""

    number: int
    """It begins so many lengths after the clip."""
    frames: list[Timed[int]]
    """With the place of each among the frames that are read. A short clip's may repeat."""


def cut(frames: Sequence[Timed[None]], seconds: Fraction | None, fps: Fraction | None) -> list[Segment]:
    """A segment in which no frame begins is left out."""

    def number(frame: Timed[int]) -> int:
        if not seconds:
            return 0
        time = frame.start - frames[0].start
        if fps:  # by the instant that it was kept for, so that all segments get as many
            return floor(max(ceil((time - ROUNDING) * fps), 0) / fps / seconds)
        return floor((time + ROUNDING) / seconds)

    placed = (Timed(each.number, each.start, each.stop, place) for place, each in enumerate(frames))
    return [Segment(key, list(group)) for key, group in groupby(placed, number)]


def sampled(segment: Segment, count: int) -> Segment:
    """So many evenly spaced frames, from the first to the last; one is the middle. They fill its time."""
    frames, last = segment.frames, len(segment.frames) - 1
    shares = [Fraction(n, count - 1) for n in range(count)] if count > 1 else [Fraction(1, 2)]
    picked = [frames[ticks(share * last, Fraction(1))] for share in shares]
    start, period = frames[0].start, (frames[-1].stop - frames[0].start) / count
    repeats = count > len(frames)
    timed = [
        Timed(n if repeats else each.number, start + n * period, start + (n + 1) * period, each.content)
        for n, each in enumerate(picked)
    ]
    return Segment(segment.number, timed)


def packed_together(segments: list[Segment]) -> tuple[list[int], list[Segment]]:
    """The places of the frames that they use, and the segments as they are if only those are read."""
    used = sorted({frame.content for segment in segments for frame in segment.frames})
    places = {old: new for new, old in enumerate(used)}
    return used, [
        Segment(number, [replace(frame, content=places[frame.content]) for frame in frames])
        for number, frames in segments
    ]
