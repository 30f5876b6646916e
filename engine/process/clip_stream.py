"""A clip through the steps: decoding, computing and encoding go on at once, a few frames apart."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from av import VideoFrame

from ...kernels.geometry import Array, Z
from ...kernels.ops import INTERLEAVED, UINT8, Mixing, Resample
from ..batch import Batch
from ..codecs.video import packed
from ..codecs.video.overlap import ahead, in_order
from ..codecs.video.segments import Segment
from ..codecs.video.timing import Timed, excerpt
from ..codecs.video.writing import Timeline
from ..devices.base import Sample, Yuv420
from ..sinks.base import Frames, Prepare
from .clip_source import ClipSource, Map, Reading
from .context import Context, Progress
from .slabs import Slab, run_in_slabs

_MIN_THREADS, _MAX_THREADS = 4, 16
"""More than a worker's share of the cores, since a clip outlasts the stills beside it."""
_MAX_BATCH_FRAMES = 64
_FLIGHT_BYTES = 100 << 20
"""Of the frames that all threads together work on."""
_GPU_BATCH_BYTES = 50 << 20


class _Stretch(NamedTuple):
    slab: Slab
    needed: list[VideoFrame]
    results: Sequence[Timed[Any]]
    """The numbers and times of the frames that it gives."""


class ClipStream:
    """One pass over a clip, or over a segment of it."""

    def __init__(self, context: Context, source: ClipSource, reading: Reading, single: Batch) -> None:
        self._context, self._source, self._reading, self._single = context, source, reading, single
        segment: Segment | None = single.pixels.samples[0]
        self._times = segment.frames if segment else []
        reading.turn_to(segment)
        self._axis, self._count = single.form.axes.index(Z), int(single.sizes[0, Z])
        frame_bytes = max(int(f.sizes[0, 1:].prod()) * f.channels * f.dtype.itemsize for f in single.forms)
        self._threads = min(
            max(context.threads, _MIN_THREADS), _MAX_THREADS, _FLIGHT_BYTES // frame_bytes or 1
        )
        gpu = context.device.abilities
        room = context.device.host_bytes
        if gpu:  # a frame for each thread to prepare
            room = min(max(room, self._threads * frame_bytes), _GPU_BATCH_BYTES, gpu.request_bytes)
        self._batch_frames = int(np.clip(room // frame_bytes, 1, _MAX_BATCH_FRAMES))

    def frames(self) -> Frames:
        source, clip = self._source, self._source.clip
        timeline = Timeline(clip.time_base, source.rate)
        is_cut = len(source.segments) > 1
        if self._times and (is_cut or self._first_plane or self._count != len(self._times)):
            timeline = replace(timeline, excerpt_start=next(self._result_times()).start)
        as_yuv = self._frames if self._gpu_can_pack else None
        return Frames(self._frames, timeline, clip, self._reading.sound, as_yuv)

    @property
    def _first_plane(self) -> int:
        """The source frame whose time the result's first takes. Time runs forward after `flip:z` too."""
        ops = zip(self._single.ops, self._single.forms, strict=False)
        cuts = ((op, given) for op, given in ops if not isinstance(op, Resample))
        return sum(int(op.picks(0, Z, given.sizes[0, Z]).min()) for op, given in cuts)

    @property
    def _gpu_can_pack(self) -> bool:
        sizes, channels, dtype, axes = self._single.form
        is_streamed_on_gpu = self._context.device.abilities is not None and not self._context.options.volume
        is_picture = dtype == UINT8 and axes == INTERLEAVED
        return is_streamed_on_gpu and is_picture and packed.fits((*sizes[0, 1:].tolist(), channels))

    def _frames(self, prepare: Prepare, to_yuv: Mixing | None = None) -> Generator[Timed[Any]]:
        work = self._volume(prepare) if self._context.options.volume else self._streamed(prepare, to_yuv)
        with closing(ahead(work, lead=2)) as batches:
            for batch in batches:
                yield from batch
                self._context.parent.tell(Progress(len(batch), 0))

    def _streamed(self, prepare: Prepare, to_yuv: Mixing | None) -> Generator[list[Timed[Any]]]:
        """The CPU's threads take a batch each. The GPU takes one at a time, and they share its frames."""
        with closing(ahead(self._batches(), lead=2)) as batches:
            if self._context.device.abilities:
                with ThreadPoolExecutor(self._threads) as pool:
                    yield from (self._on_gpu(prepare, to_yuv, pool.map, batch) for batch in batches)
            else:
                yield from in_order(partial(self._on_cpu, prepare), batches, self._threads, self._threads)

    def _volume(self, prepare: Prepare) -> Generator[list[Timed[Any]]]:
        source = self._source
        self._context.admit(len(self._times) * math.prod(source.shape) * source.dtype.itemsize)
        volume = np.empty((len(self._times), *source.shape), source.dtype)
        with ThreadPoolExecutor(self._threads) as pool:
            with closing(self._reading.frames()) as frames:
                for first in range(0, len(volume), self._threads):
                    part = volume[first : first + self._threads]
                    source.draw(_take(frames, 0, len(part)), part, pool.map)
            times = self._result_times()
            for slab in run_in_slabs(self._single, volume, self._context.device, self._context.slab_bytes):
                planes = np.moveaxis(slab, self._axis, 0)
                yield _prepared(list(islice(times, len(planes))), pool.map(prepare, planes))

    def _batches(self) -> Generator[_Stretch]:
        with closing(self._reading.frames()) as frames:
            yield from self._counted_batches(frames) if self._times else self._endless_batches(frames)

    def _endless_batches(self, frames: Iterator[Timed[VideoFrame]]) -> Iterator[_Stretch]:
        """All frames are treated alike, so each batch can be planned as the first."""
        slab = cache(lambda count: Slab(self._single, range(count)))
        while batch := list(islice(frames, self._batch_frames)):
            yield _Stretch(slab(len(batch)), [frame.content for frame in batch], batch)

    def _counted_batches(self, frames: Iterator[Timed[VideoFrame]]) -> Iterator[_Stretch]:
        results, position = self._result_times(), 0
        for first in range(0, self._count, self._batch_frames):
            planes = range(first, min(first + self._batch_frames, self._count))
            slab, needed = Slab(self._single, planes), []
            if slab.needs:
                needed = _take(frames, slab.needs.start - position, len(slab.needs))
                position = slab.needs.stop
            yield _Stretch(slab, needed, list(islice(results, len(planes))))

    def _result_times(self) -> Iterator[Timed[Any]]:
        first = self._first_plane
        return excerpt(self._times, range(first, first + self._count), 1 / self._source.rate)

    def _on_cpu(self, prepare: Prepare, batch: _Stretch) -> list[Timed[Any]]:
        result = batch.slab.compute(self._drawn(batch.needed, map), self._context.device)
        return _prepared(batch.results, map(prepare, np.moveaxis(result, self._axis, 0)))

    def _on_gpu(
        self, prepare: Prepare, to_yuv: Mixing | None, each: Map, batch: _Stretch
    ) -> list[Timed[Any]]:
        frames: Sample
        if from_yuv := self._source.mixing(batch.needed):
            frames = Yuv420(self._source.pack(batch.needed), from_yuv)
        else:
            frames = self._drawn(batch.needed, each)
        result = batch.slab.compute(frames, self._context.device, to_yuv or "pixels")
        return _prepared(batch.results, each(prepare, np.moveaxis(result, self._axis, 0)))

    def _drawn(self, frames: list[VideoFrame], each: Map) -> Array:
        source = self._source
        *size, channels = source.shape
        room = self._context.device.room((len(frames), *size, channels * source.dtype.itemsize))
        return source.draw(frames, room.view(source.dtype), each)


def _prepared(frames: Sequence[Timed[Any]], contents: Iterable[Any]) -> list[Timed[Any]]:
    return [replace(frame, content=content) for frame, content in zip(frames, contents, strict=True)]


def _take(frames: Iterator[Timed[VideoFrame]], skipped: int, count: int) -> list[VideoFrame]:
    return [frame.content for frame in islice(frames, skipped, skipped + count)]
