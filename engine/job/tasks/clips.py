"""The task for clips, whose frames are streamed."""

from collections.abc import Callable, Generator, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ....kernels.geometry import Array
from ...chain import Lowered
from ...codecs.contents import is_clip
from ...codecs.picture import Size
from ...codecs.video.colour import Colour
from ...codecs.video.timing import Timed
from ...codecs.video.writing import Timeline
from . import stills
from .base import Context, Item
from .clip_outputs import Footage, Prepare, write_footage
from .clip_source import ClipSource
from .clip_stream import ClipStream

_DEFAULT_DELAY = 100


def process(context: Context, items: list[Item]) -> None:
    for_each_clip(context, items, _write)


def for_each_clip(context: Context, items: list[Item], work: Callable[[Context, Item], None]) -> None:
    """A picture under a clip's name goes to its own task."""
    for item in items:
        with context.attempt(item):
            if is_clip(context.source.file(item.source)):
                work(context, item)
            else:
                stills.process(context, [item])


def _write(context: Context, item: Item) -> None:
    for copy, (footage, _) in enumerate(footages(context, item)):
        write_footage(context, item, copy, footage)


def footages(context: Context, item: Item) -> Iterator[tuple[Footage, Size]]:
    """The chain's frames for each copy, with the size of the clip's own."""
    source = ClipSource(context, item)
    height, width, _ = source.shape
    for copy in range(context.options.copies):
        stream = ClipStream(context, source, source.lower(copy))
        if copy == 0:
            context.expect_frames(stream.expected_count * context.options.copies)
        yield stream.footage(), (width, height)
    item.notes |= source.clip.notes


def outline(context: Context, item: Item) -> Lowered:
    if not is_clip(context.source.file(item.source)):
        return stills.outline(context, item)
    source = ClipSource(context, item)
    return source.lower(0, source.expected_count)


def warm_up() -> None:
    """Load the video code and its compiled colour conversion while the device starts."""
    Colour().frame_of(np.zeros((2, 2, 3), np.uint8), "yuv420p")


def write_clip(context: Context, item: Item, copy: int, pixels: Array, delays: Sequence[int] | None) -> None:
    """Write `[F, H, W, C]` pixels from another kind of file as a clip. `delays` are in milliseconds."""
    # Viewers show a frame without a delay for the default time.
    seconds = [Fraction(delay or _DEFAULT_DELAY, 1000) for delay in delays or [0] * len(pixels)]
    spans = pairwise(accumulate(seconds, initial=Fraction(0)))

    def frames(prepare: Prepare) -> Generator[Timed[Any]]:
        return (Timed(number, *span, prepare(pixels[number])) for number, span in enumerate(spans))

    timeline = Timeline(Fraction(1, 1000), rate=1 / min(seconds))
    write_footage(context, item, copy, Footage(frames, pixels.shape[1:], timeline))
