"""CLAHE in two launches: each tile's table, and the pixels through those around them."""

import numpy as np

from ...cuda.compiler import Program
from ...cuda.copies import RESIDENT, ROWS
from ...cuda.pixel_format import as_bytes, c_type
from ...cuda.runtime import allocate, launch, round_up, upload_rows
from ...cuda.work import THREADS, Work, in_rounds, window
from ...geometry import Array, Integers, Y, Z
from . import Clahe, steps

COPIES = 16
"""Of each bin in shared memory, so that the lanes of a warp seldom meet."""


def equalize(op: Clahe, work: Work, rows: Integers) -> None:
    work, owners = work.by_plane()
    tables = op.tiles[0] * op.tiles[1] * (op.format.colours // op.set_size)
    for part in in_rounds(np.full(len(owners), 4 * tables * op.levels)):
        _equalize(op, work[part], op.clips[rows[owners[part]]], tables)


def _equalize(op: Clahe, work: Work, clips: Array, tables: int) -> None:
    """Each job is a plane, which has so many tables."""
    jobs, count, format = work.jobs, len(work.jobs), c_type(op.format)
    table_bytes = round_up(tables * op.levels * op.format.dtype.itemsize, 16)
    memory, sizes = allocate(count * table_bytes), op.tile_sizes(jobs["bounds"][:, Y:].astype(np.int64))
    planes = op.format.records(
        count,
        source=jobs["source"] + jobs["start"][:, Z] * jobs["source_strides"][:, Z],
        pitch=jobs["source_strides"][:, Y],
        tables=memory.data.ptr + table_bytes * np.arange(count),
        clip=clips.astype(np.float64),
        steps=steps(sizes),
        size=jobs["bounds"][:, Y:],
        tiles=np.array([op.tiles], np.int32),
        tile_size=sizes.astype(np.int32),
    )
    terms, addresses = upload_rows(as_bytes(planes))
    bins = allocate(0 if op.has_byte_kernel else 4 * count * tables * op.levels)
    program = Program.of(
        "ops/clahe/tables.cu", FORMAT=format, THREADS=THREADS, COPIES=COPIES * op.has_byte_kernel
    )
    launch(program, "tables", count * tables, THREADS, terms, np.uint32(tables), bins)

    work = work.setting(memory, terms, weights=addresses)
    if op.has_byte_kernel:
        work.launch("ops/clahe/bytes.cu", ROWS, RESIDENT, FORMAT=format, **window(1, 1, 1))
    else:
        work.launch_values("ops/clahe/values.cu", FORMAT=format)
