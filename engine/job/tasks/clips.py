"""Clips, streamed: decoding, computing and encoding go on at once, a few frames apart."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from av import VideoFrame

from ....kernels.geometry import Array, Triples, Z
from ....kernels.plan import Plan
from ....kernels.stages import Stencil, Window
from ...chain import Lowered
from ...errors import PixmillError
from ...media import jpeg
from ...media.colors import in_color, with_channels
from ...media.containers import identify
from ...media.picture import Picture, ReadOptions, Size, damaged
from ...media.video.colour import Colour
from ...media.video.overlap import ahead, in_order
from ...media.video.reading import Clip
from ...media.video.timing import Selection, Timed, excerpt
from ...media.video.writing import Timeline
from ...samples import Kind, Samples
from ...slabs import Slab, run_in_slabs
from ...steps.values import MAX_LENGTH
from . import stills
from .base import Context, Item
from .clip_outputs import Footage, Prepare, write_footage

_MIN_THREADS, _MAX_THREADS = 4, 16
"""More than a worker's share of the cores, since a clip outlasts the stills beside it."""
_MAX_BATCH_FRAMES = 64
_FLIGHT_BYTES = 100 << 20
"""Of the frames that all threads together work on."""
_GPU_BATCH_BYTES = 50 << 20
_DEFAULT_DELAY = 100

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def process(context: Context, items: list[Item]) -> None:
    for item in items:
        with context.attempt(item):
            if item.target and is_picture(context.source.file(item.source)):
                stills.process(context, [item])
                continue
            for copy, (footage, _) in enumerate(footages(context, item)):
                write_footage(context, item, copy, footage)


def footages(context: Context, item: Item) -> Iterator[tuple[Footage, Size]]:
    """The chain's frames for each copy, with the size of the clip's own."""
    source = _Source(context, item)
    height, width, _ = source.shape
    for copy in range(context.options.copies):
        stream = _Stream(context, source, source.lower(copy))
        if copy == 0:
            context.expect_frames(stream.expected_count * context.options.copies)
        yield stream.footage(), (width, height)
    item.notes |= source.clip.notes


def outline(context: Context, item: Item) -> Lowered:
    if item.target and is_picture(context.source.file(item.source)):
        return stills.outline(context, item)
    source = _Source(context, item)
    return source.lower(0, source.expected_count)


def warm_up() -> None:
    """Load the compiled colour conversion, which takes about as long as the GPU does to start."""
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


class _Source:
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
                if endless.result.sizes[0, Z] == MAX_LENGTH and not _first_plane(endless):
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


class _Batch(NamedTuple):
    slab: Slab
    needed: list[VideoFrame]
    results: Sequence[Timed[Any]]
    """The numbers and times of the frames that it gives."""


class _Stream:
    """One pass over a clip."""

    def __init__(self, context: Context, source: _Source, lowered: Lowered) -> None:
        self._context, self._source, self._lowered = context, source, lowered
        self._axis = lowered.plan[-1].store.axes.index(Z)
        self._shape = tuple(np.delete(lowered.plan[-1].shapes[0], self._axis).tolist())
        self._count = int(lowered.result.sizes[0, Z])
        frame_bytes = max(int(s.sizes[0, 1:].prod()) * s.channels * s.dtype.itemsize for s in lowered.states)
        self._threads = min(
            max(context.threads, _MIN_THREADS), _MAX_THREADS, _FLIGHT_BYTES // frame_bytes or 1
        )
        gpu = context.compute.gpu
        room = context.compute.host_bytes
        if gpu:  # a frame for each thread to convert
            room = min(max(room, self._threads * frame_bytes), _GPU_BATCH_BYTES, gpu.request_bytes)
        self._batch_frames = int(np.clip(room // frame_bytes, 1, _MAX_BATCH_FRAMES))

    @property
    def expected_count(self) -> int:
        return self._count if self._source.times else self._source.expected_count

    def footage(self) -> Footage:
        source, clip = self._source, self._source.clip
        timeline = Timeline(clip.time_base, source.rate)
        if source.times and (_first_plane(self._lowered) or self._count != len(source.times)):
            timeline = replace(timeline, excerpt_start=next(self._result_times(source.times)).start)
        return Footage(self._frames, self._shape, timeline, clip, self._lowered.result.dtype, self._axis)

    def _frames(self, prepare: Prepare) -> Generator[Timed[Any]]:
        work = self._volume if self._context.options.volume else self._streamed
        with closing(ahead(work(prepare), lead=2)) as batches:
            for batch in batches:
                yield from batch
                self._context.advance(len(batch))

    def _streamed(self, prepare: Prepare) -> Generator[list[Timed[Any]]]:
        """The CPU's threads take a batch each. The GPU takes one at a time, and they share its frames."""
        with closing(ahead(self._batches(), lead=2)) as batches:
            if self._context.compute.gpu:
                with ThreadPoolExecutor(self._threads) as pool:
                    yield from (self._compute(prepare, pool.map, batch) for batch in batches)
            else:
                yield from in_order(
                    partial(self._compute, prepare, map), batches, self._threads, self._threads
                )

    def _volume(self, prepare: Prepare) -> Generator[list[Timed[Any]]]:
        source = self._source
        assert source.times
        volume = np.empty((len(source.times), *source.shape), np.uint8)
        with ThreadPoolExecutor(self._threads) as pool:
            with closing(source.frames()) as frames:
                for first in range(0, len(volume), self._threads):
                    part = volume[first : first + self._threads]
                    source.draw(_take(frames, 0, len(part)), part, pool.map)
            times = self._result_times(source.times)
            for slab in run_in_slabs(self._lowered, volume, self._run, self._context.slab_bytes):
                planes = np.moveaxis(slab, self._axis, 0)
                yield _prepared(list(islice(times, len(planes))), pool.map(prepare, planes))

    def _batches(self) -> Generator[_Batch]:
        with closing(self._source.frames()) as frames:
            times = self._source.times
            yield from self._counted_batches(frames, times) if times else self._endless_batches(frames)

    def _endless_batches(self, frames: Iterator[Timed[VideoFrame]]) -> Iterator[_Batch]:
        """All frames are treated alike, so each batch can be planned as the first."""
        slab = cache(lambda count: Slab(self._lowered, range(count)))
        while batch := list(islice(frames, self._batch_frames)):
            yield _Batch(slab(len(batch)), [frame.content for frame in batch], batch)

    def _counted_batches(
        self, frames: Iterator[Timed[VideoFrame]], times: list[Timed[None]]
    ) -> Iterator[_Batch]:
        results, position = self._result_times(times), 0
        for first in range(0, self._count, self._batch_frames):
            planes = range(first, min(first + self._batch_frames, self._count))
            slab, needed = Slab(self._lowered, planes), []
            if slab.needs:
                needed = _take(frames, slab.needs.start - position, len(slab.needs))
                position = slab.needs.stop
            yield _Batch(slab, needed, list(islice(results, len(planes))))

    def _result_times(self, times: list[Timed[None]]) -> Iterator[Timed[None]]:
        first = _first_plane(self._lowered)
        return excerpt(times, range(first, first + self._count), 1 / self._source.rate)

    def _compute(self, prepare: Prepare, each: Map, batch: _Batch) -> list[Timed[Any]]:
        room = self._context.compute.room((len(batch.needed), *self._source.shape))
        result = batch.slab.compute(self._source.draw(batch.needed, room, each), self._run)
        return _prepared(batch.results, each(prepare, np.moveaxis(result, self._axis, 0)))

    def _run(self, plan: Plan, part: Array, origins: Triples) -> Array:
        """Not copied out of the GPU's arena: each result is prepared before the next is asked for."""
        return np.asarray(self._context.compute.run(plan, [part], origins)[0])


def is_picture(path: str) -> bool:
    """Files are read by content, and a download named .mp4 may well be a GIF."""
    with open(path, "rb") as file, suppress(PixmillError):
        head = file.read(256)
        return head.startswith(jpeg.SIGNATURE) or bool(identify(head))
    return False


def _prepared(frames: Sequence[Timed[Any]], contents: Iterable[Any]) -> list[Timed[Any]]:
    return [replace(frame, content=content) for frame, content in zip(frames, contents, strict=True)]


def _take(frames: Iterator[Timed[VideoFrame]], skipped: int, count: int) -> list[VideoFrame]:
    taken = [frame.content for frame in islice(frames, skipped, skipped + count)]
    if len(taken) < count:
        raise damaged("clip", "it has fewer frames than it lists")
    return taken


def _first_plane(lowered: Lowered) -> int:
    """The source frame whose time the result's first frame takes. Time runs forward after `flip:z` too."""
    windows = [stage.start for stage in lowered.stages if isinstance(stage, Window)]
    shifts = [stage.shift for stage in lowered.stages if isinstance(stage, Stencil)]
    return sum(int(offset[0, Z]) for offset in windows + shifts)
