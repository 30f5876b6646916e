"""Colour tables: one launch, in which each job points to its own."""

import numpy as np

from ...cuda.runtime import upload
from ...cuda.work import THREADS, Share, Work
from . import CELL_BITS, LIGHT_BITS, STEP_BITS, Recolor


def recolor(op: Recolor, work: Work, share: Share) -> None:
    tables = [op.tables[row] for row in share.rows.tolist()]
    distinct = [table for table in dict.fromkeys(tables) if table]
    parts = [
        (each.curves, each.encoding, np.empty(0) if each.grid is None else each.grid) for each in distinct
    ]
    memory, addresses = upload(*(part for table in parts for part in table))
    fields = {None: (0, 0, 0, 0)} | {
        table: (curves, encoding, 0, 0) if table.grid is None else (curves, encoding, grid, len(table.grid))
        for table, (curves, encoding, grid) in zip(distinct, addresses.reshape(-1, 3).tolist(), strict=True)
    }
    curves, encodings, grids, sides = np.array([fields[table] for table in tables], np.int64).reshape(-1, 4).T
    work.setting(memory, table=curves, tones=encodings, weights=grids, divisors=sides[:, None]).launch_values(
        "ops/recolor/recolor.cu",
        columns=THREADS * work.channels,
        LIGHT_BITS=LIGHT_BITS,
        STEP_BITS=STEP_BITS,
        CELL_BITS=CELL_BITS,
    )
