"""Histograms of a ragged batch, and equalize's tables."""

from dataclasses import replace

import cupy
import numpy as np

from ...cuda.batch import Batch, Grid
from ...cuda.channels import channel_groups, narrowed
from ...cuda.compiler import Program
from ...cuda.copies import copy
from ...cuda.runtime import DeviceArray, allocate, current_gpu, launch, number_blocks, upload, zeros
from ...cuda.work import MAX_CHANNELS, Work, in_rounds
from ...cuda.work import THREADS as VALUE_THREADS
from ...geometry import Integers, Region, Triples, X, Y, Z
from ...levels import FLOAT32, FLOAT64, UINT8, beside
from ..lookup.cuda import look_up
from . import Equalize

LEVELS, THREADS, COPIES = 256, 512, 16
BLOCK_BYTES = 1 << 20

AREA = np.dtype(
    [("source", "i8"), ("strides", "i8", 2), ("row_bytes", "i8"), ("lines", "i4", 2), ("blocks", "i4", 2)]
)


def histograms(batch: Batch) -> DeviceArray:
    """How often each level occurs in each channel of each uint8 sample: uint64 `[N, C, 256]`."""
    start = np.zeros_like(batch.shapes[:, :3]) if batch.origins is None else batch.origins
    region, channels = Region(start, start + batch.shapes[:, :3]), int(batch.shapes[0, 3])
    parts = []
    for group in channel_groups(channels):
        source = narrowed(batch, region, group)
        counts = _count(source.grid.at(start), region.size, len(group))
        parts.append(counts.view(np.uint64).reshape(len(start), len(group), LEVELS))
    return parts[0] if len(parts) == 1 else cupy.concatenate(parts, axis=1)


def equalized(op: Equalize, work: Work, source: Grid, counted: Region, view: Region) -> Work:
    """The same work, loading `view` of `source` through the tables that flatten `counted`."""
    areas, size, table_bytes = source.at(counted.start), counted.size, work.channels * LEVELS
    firsts = np.arange(len(size))
    if op.per_plane:
        firsts, areas, size = _planes(areas, size)
    counts, tables = _count(areas, size, work.channels), allocate(len(size) * table_bytes)
    kept = np.int32(work.channels - 1 if op.keep_alpha else -1)
    launch(_program(work.channels), "flatten", len(size) * work.channels, LEVELS, counts, tables, kept)

    plane_stride = table_bytes if op.per_plane else 0
    tones = tables.data.ptr + firsts * table_bytes + (view.start - counted.start)[:, Z] * plane_stride
    return replace(work.setting(tables, tones=tones, tones_plane=plane_stride), equalizes=True)


def equalize(op: Equalize, work: Work) -> None:
    """As an operation of its own: by chance, or for the pixels that a load cannot equalize."""
    if work.dtype == UINT8 and work.channels <= MAX_CHANNELS and op.white is None and op.nodata is None:
        _through_a_load(op, work)
    else:
        _by_levels(op, work)


def _by_levels(op: Equalize, work: Work) -> None:
    work, dtype = work.by_plane()[0] if op.per_plane else work, work.dtype
    bins, kept = work.channels * LEVELS**dtype.itemsize, work.channels - 1 if op.keep_alpha else -1
    nodata, displaced = (np.nan, 0.0) if op.nodata is None else (op.nodata, beside(op.nodata, dtype))
    limits = (
        np.int32(kept),
        np.int32(op.white or np.iinfo(dtype).max),
        np.float64(nodata),
        np.float64(displaced),
    )
    for part in in_rounds(np.full(len(work.jobs), 2 * bins)):
        some, starts = work[part], bins * np.arange(len(part))
        counts, tables = zeros(8 * bins * len(part)), allocate(dtype.itemsize * bins * len(part))
        counting = some.whole(op.per_plane).setting(weights=counts.data.ptr + 8 * starts)
        real = FLOAT32 if dtype == UINT8 else FLOAT64
        program = counting.launch_values(
            "ops/equalize/levels.cu", np.float64(nodata), real=real, entry="count"
        )
        launch(program, "flatten", len(part) * work.channels, VALUE_THREADS, counts, tables, *limits)
        look_up(some.setting(tables, table=tables.data.ptr + dtype.itemsize * starts))


def _through_a_load(op: Equalize, work: Work) -> None:
    jobs = work.jobs
    start, size, bounds = (jobs[name].astype(np.int64) for name in ("start", "size", "bounds"))
    source = Grid(
        jobs["source"], np.column_stack([jobs["source_strides"], np.tile([work.channels, 1], (len(jobs), 1))])
    )
    copy(equalized(op, work, source, op.reads(Region(start, start + size), bounds), Region.whole(bounds)))


def _planes(areas: Grid, size: Triples) -> tuple[Integers, Grid, Triples]:
    """Each plane as an area of its own, after the number of each sample's first."""
    firsts, owners = number_blocks(size[:, Z])
    position, size = np.zeros((len(owners), 3), np.int64), size[owners]
    position[:, Z], size[:, Z] = np.arange(len(owners)) - firsts[owners], 1
    return firsts, areas[owners].at(position), size


def _count(source: Grid, size: Triples, channels: int) -> DeviceArray:
    areas = np.empty(len(size), AREA)
    areas["source"], areas["strides"] = source.corners, source.strides[:, :2]
    areas["row_bytes"], areas["lines"] = size[:, X] * channels, size[:, :X]
    blocks = np.minimum(-(-size.prod(axis=1) * channels // BLOCK_BYTES), size[:, Z] * size[:, Y])
    firsts, owners = number_blocks(blocks)
    areas["blocks"] = np.column_stack([firsts, blocks])
    _memory, addresses = upload(areas, owners)
    counts = zeros(len(size) * channels * LEVELS * 8)
    shared = channels * LEVELS * _copies(channels) * 4
    launch(_program(channels), "count", len(owners), THREADS, *addresses, counts, shared=shared)
    return counts


def _copies(channels: int) -> int:
    """Of each bin: as many as leave room for two blocks."""
    fitting = current_gpu().shared_bytes // (2 * channels * LEVELS * 4)
    return min(COPIES, 1 << fitting.bit_length() - 1)


def _program(channels: int) -> Program:
    return Program.of(
        "ops/equalize/equalize.cu", CHANNELS=channels, THREADS=THREADS, COPIES=_copies(channels)
    )
