"""When each frame is shown, and which frames are kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, pairwise
from math import ceil, floor
from typing import Any, Generic, TypeVar

T = TypeVar("T")

ROUNDING = Fraction(1, 1000)
"""Matroska keeps times to the millisecond."""
_RESTART_SECONDS = 1
"""A shorter step back is one misplaced time, which must not delay all that follows."""


@dataclass(frozen=True)
class Timed(Generic[T]):
    """A frame, with its number in the source and its time on screen in seconds."""

    number: int
    start: Fraction
    stop: Fraction
    content: T

    @property
    def delay(self) -> int:
        """In milliseconds. GIF counts hundredths; rounding the times, not the delays, keeps the pace."""
        return 10 * (round(100 * self.stop) - round(100 * self.start))


def ticks(time: Fraction, time_base: Fraction) -> int:
    """Ties go up: sent to even, times a tick apart would meet."""
    return floor(time / time_base + Fraction(1, 2))


class Clock:
    """Makes times run forward where they are missing or misplaced, or a joined recording starts anew."""

    def __init__(self) -> None:
        self._offset = self._next = Fraction(0)
        self._last: Fraction | None = None

    def time(self, stamp: Fraction | None, duration: Fraction) -> Fraction:
        time = self._next if stamp is None else stamp + self._offset
        if self._last is not None and time < self._last:
            if time < self._last - _RESTART_SECONDS:
                self._offset += self._next - time
            time = self._next
        self._last, self._next = time, time + duration
        return time


@dataclass(frozen=True)
class Selection:
    """Every nth frame, or those on screen at `fps` instants a second. No frame is kept twice."""

    every: int = 1
    fps: Fraction | None = None
    numbers: frozenset[int] | None = None
    """In place of either, the very frames."""

    def rate(self, source_rate: Fraction) -> Fraction:
        return min(self.fps or source_rate, source_rate / self.every)

    def apply(self, frames: Iterable[Timed[T]]) -> Iterator[Timed[T]]:
        """The frames that are kept, each lasting until the next."""
        held, origin = None, None
        for frame in _end_to_end(frames):
            origin = frame.start if origin is None else origin
            if self._keeps(frame, origin + ROUNDING):
                if held:
                    yield held
                held = frame
            elif held:
                held = replace(held, stop=frame.stop)
        if held:
            yield held

    def _keeps(self, frame: Timed[T], origin: Fraction) -> bool:
        if self.numbers is not None:
            return frame.number in self.numbers
        if self.fps and frame.number:
            return ceil((frame.start - origin) * self.fps) < ceil((frame.stop - origin) * self.fps)
        return frame.number % self.every == 0


def excerpt(frames: Sequence[Timed[Any]], wanted: range, period: Fraction) -> Iterator[Timed[Any]]:
    """Frames before the first and after the last are padding. With any, all are numbered by their place."""
    is_padded = wanted.start < 0 or wanted.stop > len(frames)
    for place, index in enumerate(wanted):
        if 0 <= index < len(frames):
            yield replace(frames[index], number=place) if is_padded else frames[index]
        else:
            start = (
                frames[0].start + index * period
                if index < 0
                else frames[-1].stop + (index - len(frames)) * period
            )
            yield Timed(place, start, start + period, None)


def _end_to_end(frames: Iterable[Timed[T]]) -> Iterator[Timed[T]]:
    """Stated durations are often nominal; only the last frame's has to be believed."""
    for frame, following in pairwise(chain(frames, [None])):
        if frame:
            yield replace(frame, stop=following.start) if following else frame
