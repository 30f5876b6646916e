"""The frames of one clip that go into the steps."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeAlias

from av import VideoFrame

from ...kernels.geometry import Array
from ...kernels.ops import Mixing
from ..codecs.colors import in_color, with_channels
from ..codecs.levels import with_extremes
from ..codecs.picture import Picture, Planes
from ..codecs.video import packed
from ..codecs.video.containers import CONTAINERS
from ..codecs.video.reading import Clip, bytes_of
from ..codecs.video.segments import Segment, cut, packed_together, sampled
from ..codecs.video.sound import SoundReader
from ..codecs.video.timing import Selection, Timed
from ..sinks.base import Item
from ..timers import Timers
from .context import SHARED_BYTES, Context
from .group import Miscounted

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class ClipSource:
    """The frames of a clip that the options keep, in the channels that they ask for."""

    def __init__(self, context: Context, item: Item) -> None:
        self._context, options, reading = context, context.options, context.reading(item)
        self.selection = Selection(options.every, _as_typed(options.fps))
        keeps_gamut = item.format.video and CONTAINERS[item.format.name].encoder.has_colour_tags
        self.clip = Clip(Path(context.source.file(item.name)), reading, keeps_gamut, context.threads)
        self.picture = in_color(with_extremes(_as_picture(self.clip, options.volume)), reading)
        self.shape, self.dtype = self.picture.pixels.shape[1:], self.clip.view.dtype
        self.rate = self.selection.rate(self.clip.rate)
        self.times: list[Timed[None]] | None = None
        """None unless they have been counted."""
        self.segments: list[Segment] = []
        self._start_again()

    def count(self, trusts_packets: bool) -> None:
        """List the frames, cut them into segments, and read no more than those keep."""
        options, clip = self._context.options, self.clip
        times = clip.times(self.selection) if trusts_packets else clip.decoded_times(self.selection)
        self.segments = cut(times, _as_typed(options.segment), self.selection.fps)
        if options.frames:
            used, self.segments = packed_together([sampled(each, options.frames) for each in self.segments])
            times = [times[place] for place in used]
            self.selection = Selection(numbers=frozenset(each.number for each in times))
        self.times = times
        self._start_again()

    @property
    def expected_count(self) -> int:
        if self.times:
            return len(self.times)
        return max(math.ceil(self.clip.stated_count * self.rate / self.clip.rate), 1)

    def share_frames(self, readings: int) -> int:
        """Keep the decoded frames from one reading for the next, if they fit. Returns their bytes."""
        size = self.expected_count * self.clip.frame_bytes
        if readings == 1 or size > SHARED_BYTES:
            return 0
        if not self._shared:
            self._room = min(2 * size, SHARED_BYTES)  # a header may understate
        return size

    def frames(self) -> Generator[Timed[VideoFrame]]:
        """If they have been counted, each is the one that `times` has in its place."""
        with closing(self._shared_or_decoded()) as frames:
            for frame, counted in zip_longest(frames, self.times or ()):
                if not frame or (self.times and not (counted and counted.start == frame.start)):
                    raise Miscounted("damaged clip: its frames are not those that it lists")
                yield frame

    def _shared_or_decoded(self) -> Generator[Timed[VideoFrame]]:
        yield from self._shared
        try:
            while self._room > 0:
                if not (frame := next(self._coming, None)):
                    return
                self._shared.append(frame)
                self._room -= bytes_of(frame.content)
                yield frame
        except Exception:
            self._start_again()  # or the next reading would take the damage for the end
            raise
        rest = self._coming
        self._start_again()
        yield from rest

    def _start_again(self) -> None:
        self._shared: list[Timed[VideoFrame]] = []
        self._room = 0
        self._coming = _timed(self.clip.frames(self.selection), self._context.timers)

    def mixing(self, frames: Sequence[VideoFrame]) -> Mixing | None:
        """With which the GPU gives the bytes of `draw`, if one does for all of `frames`."""
        mixings = set(map(self.clip.view.mixing, frames))
        return mixings.pop() if len(mixings) == 1 and self.clip.view.shape == self.shape else None

    def pack(self, frames: Sequence[VideoFrame]) -> Array:
        """Lay out for the GPU frames that have a `mixing`."""
        height, width, _ = self.shape
        room = self._context.device.room((len(frames), height * 3 // 2, width))
        with self._context.timers("decode"):
            for frame, place in zip(frames, room, strict=True):
                packed.pack(frame, place)
        return room

    def draw(self, frames: Sequence[VideoFrame], out: Array, each: Map) -> Array:
        """Convert `frames` into the planes of `out`."""
        view = self.clip.view

        def draw_one(index: int) -> None:
            with self._context.timers("decode"):
                if view.shape == self.shape:
                    view.draw(frames[index], out[index])
                else:
                    out[index] = with_channels(view.drawn(frames[index]), self.shape[-1])

        list(each(draw_one, range(len(frames))))
        return out


class Reading:
    """One way through a clip. Segments take their turns in it, so that it is decoded once for them all."""

    def __init__(self, source: ClipSource) -> None:
        self._source, self._files = source, ExitStack()
        self._segment: Segment | None = None

    def turn_to(self, segment: Segment | None) -> None:
        """None is all of a clip that was not counted. One that does not lie ahead starts the reading anew."""
        if not (segment and self._segment and segment.number > self._segment.number):
            self.close()
            self._coming = self._files.enter_context(closing(self._source.frames()))
            self._placed = enumerate(self._coming)
            self._held: tuple[int, Timed[VideoFrame]] | None = None
            self._sound: SoundReader | None = None
        self._segment = segment

    def frames(self) -> Generator[Timed[VideoFrame]]:
        if not self._segment:
            yield from self._coming
            return
        for wanted in self._segment.frames:
            while not self._held or self._held[0] < wanted.content:
                self._held = next(self._placed)
            yield Timed(wanted.number, wanted.start, wanted.stop, self._held[1].content)

    def sound(self) -> SoundReader:
        self._sound = self._sound or SoundReader(self._files.enter_context(self._source.clip.open()))
        return self._sound

    def close(self) -> None:
        self._files.close()


def _as_typed(number: float | None) -> Fraction | None:
    return Fraction(str(number)) if number else None


def _as_picture(clip: Clip, is_volume: bool) -> Picture[Any]:
    """Its pixels are read only if a format that cannot hold their type must know their range."""
    view = clip.view
    planes = Planes(
        (clip.stated_count, *view.shape), lambda: (frame.content for frame in clip.shown_frames()), view.dtype
    )
    return Picture(planes, "volume" if is_volume else "frames", alpha=view.channels == 4)


def _timed(frames: Generator[Timed[VideoFrame]], timers: Timers) -> Generator[Timed[VideoFrame]]:
    with closing(frames):
        while True:
            with timers("decode"):
                frame = next(frames, None)
            if not frame:
                return
            yield frame
