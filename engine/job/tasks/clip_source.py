"""The frames of one clip that go into the steps."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from av import VideoFrame

from ....kernels.geometry import Array, Z
from ....kernels.ops import Mixing, Stencil, Window
from ...chain import Lowered
from ...codecs.colors import in_color, with_channels
from ...codecs.picture import Picture, ReadOptions
from ...codecs.video import packed
from ...codecs.video.reading import Clip
from ...codecs.video.timing import Selection, Timed
from ...errors import PixmillError
from ...samples import Kind, Samples
from ...steps.values import MAX_LENGTH
from .base import Context, Item

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class ClipSource:
    """The frames of a clip that the options keep, in the channels that they ask for."""

    def __init__(self, context: Context, item: Item) -> None:
        options = context.options
        self._context, self._item = context, item
        self._reading = ReadOptions(
            options.volume, context.settings.color, options.max_pixels, keep_alpha=item.format.alpha
        )
        self._selection = Selection(options.every or 1, Fraction(str(options.fps)) if options.fps else None)
        self.clip = Clip(Path(context.source.file(item.source)), self._reading)
        *size, channels = self.clip.view.shape
        pixel = in_color(Picture(np.zeros((1, 1, 1, channels), np.uint8), alpha=channels == 4), self._reading)
        self.shape, self._has_alpha = (*size, pixel.pixels.shape[-1]), pixel.alpha
        self.rate = self._selection.rate(self.clip.rate)

    @cached_property
    def times(self) -> list[Timed[None]] | None:
        """None where the steps treat all frames alike, so that nothing needs counting."""
        if not self._context.options.volume:
            try:
                endless = self.lower(0, MAX_LENGTH)
                if endless.result.sizes[0, Z] == MAX_LENGTH and not first_plane(endless):
                    return None
            except PixmillError:
                pass  # it will be raised again, with the true size, unless the length was its cause
        return self.clip.times(self._selection)

    @property
    def expected_count(self) -> int:
        if self.times:
            return len(self.times)
        return max(math.ceil(self.clip.stated_count * self.rate / self.clip.rate), 1)

    def lower(self, copy: int, count: int | None = None) -> Lowered:
        """Once for the whole clip, so that a random choice holds for all of it."""
        count = count or (len(self.times) if self.times else MAX_LENGTH)
        height, width, channels = self.shape
        kind: Kind = "volume" if self._context.options.volume else "frames"
        self._reading.check_size(width, height, count if kind == "volume" else 1)
        seeds = self._context.seeds([self._item], copy)
        return self._context.lower(
            Samples(np.array([[count, height, width]]), channels, kind, seeds, self._has_alpha)
        )

    def frames(self) -> Generator[Timed[VideoFrame]]:
        with closing(self.clip.frames(self._selection)) as frames:
            while True:
                with self._context.timers("decode"):
                    frame = next(frames, None)
                if not frame:
                    return
                yield frame

    def mixing(self, frames: Sequence[VideoFrame]) -> Mixing | None:
        """With which the GPU gives the bytes of `draw`, if one does for all of `frames`."""
        mixings = set(map(self.clip.view.mixing, frames))
        return mixings.pop() if len(mixings) == 1 and self.clip.view.shape == self.shape else None

    def pack(self, frames: Sequence[VideoFrame]) -> Array:
        """Lay out for the GPU frames that have a `mixing`."""
        height, width, _ = self.shape
        room = self._context.compute.room((len(frames), height * 3 // 2, width))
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
                    view.draw(frames[index], shown := np.empty(view.shape, np.uint8))
                    out[index] = with_channels(shown, self.shape[-1])

        list(each(draw_one, range(len(frames))))
        return out


def first_plane(lowered: Lowered) -> int:
    """The source frame whose time the result's first frame takes. Time runs forward after `flip:z` too."""
    windows = [stage.start for stage in lowered.stages if isinstance(stage, Window)]
    shifts = [stage.shift for stage in lowered.stages if isinstance(stage, Stencil)]
    return sum(int(offset[0, Z]) for offset in windows + shifts)
