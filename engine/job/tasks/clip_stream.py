"""A clip through the steps: decoding, computing and encoding go on at once, a few frames apart."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from av import VideoFrame

from ....kernels.geometry import Array, Triples, Z
from ....kernels.ops import INTERLEAVED, UINT8, Mixing
from ....kernels.plan import Plan
from ...chain import Lowered
from ...codecs.picture import damaged
from ...codecs.video import packed
from ...codecs.video.overlap import ahead, in_order
from ...codecs.video.timing import Timed, excerpt
from ...codecs.video.writing import Timeline
from ...slabs import Slab, run_in_slabs
from ..compute import GpuCompute
from .base import Context
from .clip_outputs import Footage, Prepare
from .clip_source import ClipSource, Map, first_plane

_MIN_THREADS, _MAX_THREADS = 4, 16
"""More than a worker's share of the cores, since a clip outlasts the stills beside it."""
_MAX_BATCH_FRAMES = 64
_FLIGHT_BYTES = 100 << 20
"""Of the frames that all threads together work on."""
_GPU_BATCH_BYTES = 50 << 20


class _Batch(NamedTuple):
    slab: Slab
    needed: list[VideoFrame]
    results: Sequence[Timed[Any]]
    """The numbers and times of the frames that it gives."""


class ClipStream:
    """One pass over a clip."""

    def __init__(self, context: Context, source: ClipSource, lowered: Lowered) -> None:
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
        if gpu:  # a frame for each thread to prepare
            room = min(max(room, self._threads * frame_bytes), _GPU_BATCH_BYTES, gpu.request_bytes)
        self._batch_frames = int(np.clip(room // frame_bytes, 1, _MAX_BATCH_FRAMES))

    @property
    def expected_count(self) -> int:
        return self._count if self._source.times else self._source.expected_count

    def footage(self) -> Footage:
        source, clip = self._source, self._source.clip
        timeline = Timeline(clip.time_base, source.rate)
        if source.times and (first_plane(self._lowered) or self._count != len(source.times)):
            timeline = replace(timeline, excerpt_start=next(self._result_times(source.times)).start)
        footage = Footage(self._frames, self._shape, timeline, clip, self._lowered.result.dtype, self._axis)
        return replace(footage, packed_frames=self._frames) if self._gpu_can_pack else footage

    @property
    def _gpu_can_pack(self) -> bool:
        last = self._lowered.plan[-1]
        is_picture = last.dtype == UINT8 and last.store.axes == INTERLEAVED
        is_streamed_on_gpu = self._context.compute.gpu is not None and not self._context.options.volume
        return is_streamed_on_gpu and is_picture and packed.fits(self._shape)

    def _frames(self, prepare: Prepare, to_yuv: Mixing | None = None) -> Generator[Timed[Any]]:
        work = self._volume(prepare) if self._context.options.volume else self._streamed(prepare, to_yuv)
        with closing(ahead(work, lead=2)) as batches:
            for batch in batches:
                yield from batch
                self._context.advance(len(batch))

    def _streamed(self, prepare: Prepare, to_yuv: Mixing | None) -> Generator[list[Timed[Any]]]:
        """The CPU's threads take a batch each. The GPU takes one at a time, and they share its frames."""
        with closing(ahead(self._batches(), lead=2)) as batches:
            if isinstance(gpu := self._context.compute, GpuCompute):
                with ThreadPoolExecutor(self._threads) as pool:
                    yield from (self._on_gpu(gpu, prepare, to_yuv, pool.map, batch) for batch in batches)
            else:
                yield from in_order(partial(self._on_cpu, prepare), batches, self._threads, self._threads)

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
        first = first_plane(self._lowered)
        return excerpt(times, range(first, first + self._count), 1 / self._source.rate)

    def _on_cpu(self, prepare: Prepare, batch: _Batch) -> list[Timed[Any]]:
        result = batch.slab.compute(self._drawn(batch.needed, map), self._run)
        return _prepared(batch.results, map(prepare, np.moveaxis(result, self._axis, 0)))

    def _on_gpu(
        self, gpu: GpuCompute, prepare: Prepare, to_yuv: Mixing | None, each: Map, batch: _Batch
    ) -> list[Timed[Any]]:
        from_yuv = self._source.mixing(batch.needed)
        frames = self._source.pack(batch.needed) if from_yuv else self._drawn(batch.needed, each)
        result = batch.slab.compute(frames, partial(gpu.run_frames, from_yuv=from_yuv, to_yuv=to_yuv))
        return _prepared(batch.results, each(prepare, np.moveaxis(result, self._axis, 0)))

    def _drawn(self, frames: list[VideoFrame], each: Map) -> Array:
        return self._source.draw(frames, self._context.compute.room((len(frames), *self._source.shape)), each)

    def _run(self, plan: Plan, part: Array, origins: Triples) -> Array:
        """Not copied out of the GPU's arena: each result is prepared before the next is asked for."""
        return np.asarray(self._context.compute.run(plan, [part], origins)[0])


def _prepared(frames: Sequence[Timed[Any]], contents: Iterable[Any]) -> list[Timed[Any]]:
    return [replace(frame, content=content) for frame, content in zip(frames, contents, strict=True)]


def _take(frames: Iterator[Timed[VideoFrame]], skipped: int, count: int) -> list[VideoFrame]:
    taken = [frame.content for frame in islice(frames, skipped, skipped + count)]
    if len(taken) < count:
        raise damaged("clip", "it has fewer frames than it lists")
    return taken
