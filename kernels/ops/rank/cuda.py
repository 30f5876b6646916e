"""Plain bytes in a small window go through tiles, two values at a time. values.cu takes all else."""

import math
from typing import get_args

import numpy as np

from ...cuda.pixel_format import as_bytes, c_type
from ...cuda.runtime import current_gpu, round_up
from ...cuda.work import CHUNK, TILE_VALUES, Share, Work, window
from ...geometry import Border, X, Y
from ..base import of_rows
from . import NETWORK_TAPS, Rank

ROWS, FEWER_ROWS = 64, 32
_OTHER_SHARED_BYTES = 1024


def rank(op: Rank, work: Work, share: Share) -> None:
    extents, fill = (of_rows(each, share.rows, axes=1) for each in (op.extents, op.fill))
    border, start = get_args(Border).index(op.border), work.jobs["start"] - extents // 2
    if op.has_byte_kernel:
        _on_bytes(op, work.setting(border=border, start=start, fill=share.of_channels(fill)))
        return
    extents, fill = np.atleast_2d(extents.astype(np.int32), fill)
    terms = op.format.records(len(share.rows), extent=extents, fill=fill)
    is_network = op.pick == "median" and math.prod(op.largest) <= NETWORK_TAPS
    depth, height, width = op.largest if is_network else (0, 0, 0)
    work.setting(border=border, start=start).with_table(as_bytes(terms), axes=1).launch_values(
        "ops/rank/values.cu",
        FORMAT=c_type(op.format),
        PICK=op.pick.upper(),
        WINDOW_DEPTH=depth,
        WINDOW_HEIGHT=height,
        WINDOW_WIDTH=width,
    )


def _on_bytes(op: Rank, work: Work) -> None:
    height, width = op.largest[Y], op.largest[X]
    pitch = round_up(TILE_VALUES + (width - 1) * work.channels, CHUNK)
    others = ROWS * (TILE_VALUES + CHUNK) + work.table_bytes + _OTHER_SHARED_BYTES
    rows = ROWS if (ROWS + height - 1) * pitch + others <= current_gpu().shared_bytes else FEWER_ROWS
    shared, constants = (rows + height - 1) * pitch, window(*op.largest)
    # As many blocks as leave a thread the registers for its window.
    resident = 4 if height * width <= 9 else 2 if op.pick == "median" and height * width > 25 else 3
    file = "ops/rank/median.cu" if op.pick == "median" else "ops/rank/extreme.cu"
    work.launch(file, rows, resident, shared, IS_HIGHEST=op.pick == "highest", **constants)
