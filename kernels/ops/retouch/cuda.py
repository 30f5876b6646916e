"""On bytes a retouch has no pass of its own: store.cuh applies it, or a load's table does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...cuda.batch import Batch
from ...cuda.copies import copy
from ...cuda.pixel_format import as_bytes, c_type
from ...cuda.runtime import upload, upload_rows
from ...cuda.work import JOB, Storing, Work
from ...geometry import Array, Integers, Region, X, Y, Z
from ...plan import Retouching
from . import Retouch


def retouched(work: Work, retouches: Sequence[Retouching], computed: Region, rows: Integers) -> Work:
    """The same work, with these done to its results. Each has a `Place` and its terms in a job's record."""
    parts: list[Array] = []
    for op, box, flip in retouches:
        place = np.empty((len(rows), 2, 3), np.int32)
        place[:, 0] = np.where(flip, box.stop - 1 - computed.start, computed.start - box.start)[rows]
        place[:, 1] = np.where(flip[rows], -1, 1)
        parts += place.reshape(-1, 6).view(np.uint8), as_bytes(op.terms)[rows]
    memory, addresses = upload_rows(np.hstack(parts))
    storing = replace(work.storing, retouches=", ".join(struct(each.op) for each in retouches))
    return replace(work.setting(memory, retouches=addresses), storing=storing)


def toned(work: Work, ops: Sequence[Retouch], rows: Integers) -> Work:
    """The same work, loading through tables: what those make of a row of all 256 levels."""
    channels, count = work.channels, len(ops[0].terms)
    row = Region.whole(np.tile([1, 1, 256], (count, 1)))
    levels, (address,) = upload(np.arange(256, dtype=np.uint8).repeat(channels))
    tables = Batch.empty(np.tile([1, 1, channels, 256], (len(rows), 1)), axes=(Z, Y, 3, X))
    tabling = Work(np.zeros(len(rows), JOB), channels, False, Storing(channels, layout="PLANAR"))
    tabling = tabling.writing(tables.grid).setting(
        levels, source=address, bounds=row.size[0], size=row.size[0]
    )
    copy(retouched(tabling, [Retouching(op, row, np.zeros((count, 3), bool)) for op in ops], row, rows))
    return replace(work.setting(tables, tones=tables.addresses), equalizes=True)


def with_terms(op: Retouch, work: Work, rows: Integers) -> Work:
    """With the terms of those samples as its jobs' weights."""
    memory, addresses = upload_rows(as_bytes(op.terms)[rows])
    return work.setting(memory, weights=addresses)


def retouch(op: Retouch, work: Work) -> None:
    """As an operation of its own, on jobs that have their terms."""
    work.launch_values("ops/retouch/retouch.cu", RETOUCH=struct(op))


def struct(op: Retouch) -> str:
    return f"{type(op).__name__}<{', '.join([c_type(op.format), *(str(int(flag)) for flag in op.variant)])}>"
