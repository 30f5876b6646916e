"""Photographs, animations, stacks and arrays: whatever is decoded whole."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ....kernels.geometry import Array, Z
from ....kernels.ops import Window
from ...chain import Chain, Lowered
from ...codecs import jpeg
from ...codecs.arrays import npy_header, stored_shape
from ...codecs.colors import CHANNELS, fitting_icc
from ...codecs.formats import JPG, NPY
from ...codecs.picture import Picture, ReadOptions, Size
from ...codecs.stills import map_picture, read_picture
from ...devices.gpu.requests import JpegSettings
from ...labels.base import Label
from ...samples import Samples
from ...settings import Settings
from ...slabs import run_in_slabs
from ...steps import Letterbox, Resize
from ..compute import GpuCompute, Result, StagedJpeg
from .base import Context, Item
from .counting import Counting, count_levels
from .labels import following, load_labels

RESULT_BYTES = 40 << 20
"""The most raw results that one batch may bring into this process."""
LARGE_BYTES = 128 << 20
"""A larger file is mapped, not read, and a larger stack goes in slabs."""

_UNDECODED = np.empty((0, 0, 0, 0), np.uint8)


@dataclass(slots=True)
class Still:
    item: Item
    picture: Picture
    shape: tuple[int, ...]
    staged: StagedJpeg | None = None
    """The file, where the GPU is to decode it; `picture` then has no pixels."""
    labels: Sequence[Label] = ()

    @property
    def size(self) -> list[int]:
        """Its `(z, y, x)` in the file, which a draft does not have."""
        full = self.picture.full_size
        return [1, *full[::-1]] if full else list(self.shape[:3])

    @property
    def nbytes(self) -> int:
        depth, height, width, channels = self.shape
        return depth * height * width * channels

    @property
    def is_large_stack(self) -> bool:
        return self.shape[Z] > 1 and self.nbytes > LARGE_BYTES


def process(context: Context, items: list[Item]) -> None:
    for batch in _batches(context, items):
        groups = defaultdict(list)
        for still in batch:
            picture = still.picture
            alike = picture.kind, still.shape[3], picture.alpha, still.item.format.name
            groups[still.item if still.is_large_stack else alike].append(still)
        for group in groups.values():
            for copy in range(context.options.copies):
                _run(context, group, copy)
        batch.clear()  # frees the pixels before the next are decoded
        groups.clear()


def outline(context: Context, item: Item) -> Lowered:
    return _lower(context, [_load(context, item)], copy=0)


def _batches(context: Context, items: list[Item]) -> Iterator[list[Still]]:
    compute = context.compute
    batch: list[Still] = []
    on_host = on_device = 0
    for item in items:
        with context.attempt(item):
            labels = load_labels(context, item) if item.tickets else ()
            batch.append(_load(context, item, compute if isinstance(compute, GpuCompute) else None))
            batch[-1].labels = labels
            on_host += 0 if batch[-1].staged else batch[-1].nbytes
            on_device += batch[-1].nbytes
        is_full = on_host >= compute.host_bytes or (
            compute.gpu and compute.gpu.is_full(len(batch), on_device)
        )
        if is_full or item is items[-1]:
            yield batch
            batch, on_host, on_device = [], 0, 0
            if isinstance(compute, GpuCompute):
                compute.unstage()


def _load(context: Context, item: Item, gpu: GpuCompute | None = None) -> Still:
    options = _read_options(context.settings, item.format.alpha)
    if item.size > LARGE_BYTES:
        with context.timers("decode"):
            picture = map_picture(context.source.file(item.source), options)
    else:
        with context.timers("read"):
            data = context.source.read(item.source)
            if gpu and (still := _stage(context, item, data, options, gpu)):
                return still
        with context.timers("decode"):
            picture = read_picture(data, options)
    item.notes.update(picture.notes)
    item.is_gpu_decoded = False
    return Still(item, picture, picture.pixels.shape)


def _stage(context: Context, item: Item, data: bytes, options: ReadOptions, gpu: GpuCompute) -> Still | None:
    """Leave a JPEG for the GPU to decode, if that gives what the CPU would."""
    can_decode = gpu.gpu and gpu.gpu.decodes_jpeg and not context.options.exact and not options.volume
    if not can_decode or not data.startswith(jpeg.SIGNATURE):
        return None
    header = jpeg.read_header(data)
    channels = CHANNELS.get(options.color, header.components)
    if not header.suits_gpu or channels not in (header.components, 3):
        return None
    options.check_size(header.width, header.height)
    width, height = header.upright_size
    item.is_gpu_decoded = True
    staged = StagedJpeg(gpu.stage(data), len(data), (1, height, width), header.orientation)
    return Still(
        item, Picture(_UNDECODED, icc=fitting_icc(header.icc, channels)), (1, height, width, channels), staged
    )


@lru_cache
def _read_options(settings: Settings, keep_alpha: bool) -> ReadOptions:
    options, steps = settings.options, settings.chain.steps
    may_draft = options.draft and steps and isinstance(steps[0], Resize | Letterbox)
    first = Chain(steps[:1], options.volume)

    @lru_cache(maxsize=4096)
    def resized(width: int, height: int) -> Size:
        channels = max(first.channel_counts, default=1)
        samples = Samples(np.array([[1, height, width]]), channels, "image", np.zeros(1, np.uint64))
        _, new_height, new_width = first.lower(samples).states[1].sizes[0].tolist()
        return new_width, new_height

    return ReadOptions(
        options.volume, settings.color, options.max_pixels, resized if may_draft else None, keep_alpha
    )


def _lower(context: Context, group: list[Still], copy: int) -> Lowered:
    """A draft is resized to the size that the full picture would get."""
    first, seeds = group[0], context.seeds([still.item for still in group], copy)
    sizes = np.array([still.shape[:3] for still in group])
    full = np.array([still.size for still in group])
    lowered = context.lower(Samples(full, first.shape[3], first.picture.kind, seeds, first.picture.alpha))
    return Lowered(lowered.stages, (replace(lowered.states[0], sizes=sizes), *lowered.states[1:]))


def _run(context: Context, group: list[Still], copy: int) -> None:
    """A batch that is refused or does not fit is halved, until the cause is one file."""
    group = [still for still in group if not still.item.error]
    if len(group) == 1:
        with context.attempt(group[0].item):
            _run_alone(context, group[0], copy)
    elif group:
        try:
            lowered = _lower(context, group, copy)
            results = _compute(context, group, lowered)
        except Exception:
            _run(context, group[: len(group) // 2], copy)
            _run(context, group[len(group) // 2 :], copy)
        else:
            _finish(context, group, lowered, results, copy)


def _run_alone(context: Context, still: Still, copy: int) -> None:
    lowered, budget = _lower(context, [still], copy), context.slab_bytes
    is_whole = not still.is_large_stack
    while True:
        try:
            if is_whole:
                return _finish(context, [still], lowered, _compute(context, [still], lowered), copy)
            return _run_slabs(context, still, lowered, copy, budget)
        except MemoryError:
            is_whole, budget = False, min(budget // 2, 8 * still.nbytes)
            if still.shape[Z] == 1 or budget < still.nbytes // still.shape[Z]:
                raise


def _compute(context: Context, group: list[Still], lowered: Lowered) -> Sequence[Result]:
    gpu, result, last = context.compute.gpu, lowered.result, lowered.plan[-1]
    samples = [still.staged or still.picture.pixels for still in group]
    if isinstance(context.sink, Counting):
        return context.compute.histograms(lowered.plan, samples)
    if not gpu and not lowered.stages:
        return [still.picture.pixels for still in group]  # converting needs no Numba
    fits_jpeg = result.kind == "image" and result.channels in (1, 3) and result.sizes.max() <= JPG.max_side
    item, options, settings, room = group[0].item, context.options, None, RESULT_BYTES
    if gpu and fits_jpeg and item.format == JPG and item.target:
        settings = JpegSettings(options.quality or jpeg.DEFAULT_QUALITY, context.settings.subsampling)
        room = 2 * gpu.request_bytes
    if len(group) > 1 and last.shapes.prod(axis=1).sum() * last.dtype.itemsize > room:
        raise MemoryError
    return context.compute.run(lowered.plan, samples, jpeg=settings)


def _finish(
    context: Context, group: list[Still], lowered: Lowered, results: Sequence[Result], copy: int
) -> None:
    refused, moves = [], lowered.motions([still.size for still in group]) if group[0].labels else []
    for index, (still, result) in enumerate(zip(group, results, strict=True)):
        with context.attempt(still.item):
            if result is None:
                decoded = _load(context, still.item)
                still.picture, still.shape, still.staged = decoded.picture, decoded.shape, None
                refused.append(still)
            elif isinstance(context.sink, Counting):
                context.sink.count(still.item, np.asarray(result))
                context.sink.finish(still.item, still.size, lowered.result.sizes[index].tolist())
            elif still.labels:
                with following(context, still.item, still.labels, moves[index]._replace(copy=copy), copy):
                    _write(context, still, result, lowered, index, copy)
            else:
                _write(context, still, result, lowered, index, copy)
    _run(context, refused, copy)


def _write(
    context: Context, still: Still, result: Array | memoryview, lowered: Lowered, index: int, copy: int
) -> None:
    item, picture = still.item, still.picture
    if isinstance(result, memoryview):
        icc = fitting_icc(picture.icc, lowered.result.channels)
        context.write(item, copy, jpeg.with_icc(bytes(result), icc) if icc else result)
    elif item.format == NPY:
        header = npy_header(stored_shape(result.shape, picture.kind), result.dtype)
        context.write(item, copy, header, np.ascontiguousarray(result).reshape(-1).view(np.uint8))
    elif item.format.video:
        from .clips import write_clip

        write_clip(
            context, item, copy, result, picture.delays and _kept_delays(picture.delays, lowered, index)
        )
    elif item.folder and (len(result) > 1 or not item.target):
        with context.folder(item, copy) as write:
            for number in range(len(result)):
                frame = replace(picture, pixels=result[number : number + 1], kind="image", delays=None)
                write(f"{number:06}{item.format.suffix}", context.encode(item, frame))
    else:
        delays = picture.delays and _kept_delays(picture.delays, lowered, index)
        context.write(item, copy, context.encode(item, replace(picture, pixels=result, delays=delays)))


def _kept_delays(delays: tuple[int, ...], lowered: Lowered, index: int) -> tuple[int, ...]:
    """After crops in time. A frame of padding lasts as long as the nearest real one."""
    for stage in lowered.stages:
        if isinstance(stage, Window):
            frames = stage.start[index, Z] + np.arange(stage.size[index, Z])
            kept = np.take(delays, frames, mode="clip").tolist()
            delays = tuple(kept[::-1] if stage.flip[index, Z] else kept)
    return delays


def _run_slabs(context: Context, still: Still, lowered: Lowered, copy: int, budget: int) -> None:
    """An array is written slab by slab, whichever axis its planes lie along."""
    slabs, last = run_in_slabs(lowered, still.picture.pixels, context.run_part, budget), lowered.plan[-1]
    shape, axis = tuple(last.shapes[0].tolist()), last.store.axes.index(Z)
    if isinstance(context.sink, Counting):
        _finish(context, [still], lowered, [np.sum(list(map(count_levels, slabs)), axis=0)], copy)
        return
    if still.item.format != NPY or context.sink or still.labels:
        _finish(context, [still], lowered, [np.concatenate(list(slabs), axis)], copy)
        return
    with context.file(still.item, copy) as path, open(path, "wb") as file:
        start, done = file.write(npy_header(shape, last.dtype)), 0
        plane_bytes = math.prod(shape[axis + 1 :]) * last.dtype.itemsize
        for slab in slabs:
            with context.timers("write"):
                for row, planes in enumerate(np.ascontiguousarray(slab).reshape(math.prod(shape[:axis]), -1)):
                    file.seek(start + (row * shape[axis] + done) * plane_bytes)
                    file.write(planes.view(np.uint8).data)
            done += slab.shape[axis]
