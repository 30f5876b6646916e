"""A .npy file written a frame at a time, in any layout, without knowing how many frames will come."""

import math
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ....kernels.geometry import Array
from ..arrays import npy_header

_BLOCK_BYTES = 64 << 20


def write_frames(
    path: Path, frames: Iterable[Array], shape: tuple[int, ...], dtype: np.dtype[Any], axis: int
) -> None:
    """Save `numpy.stack(frames, axis)`, where each frame is C-contiguous and has `shape`."""

    def header(count: int) -> bytes:
        return npy_header((*shape[:axis], count, *shape[axis:]), dtype)

    with path.open("wb") as file:
        if axis == 0:
            file.write(header(0))  # NumPy leaves room for the first axis to grow
            count = _append(frames, file)
            file.seek(0)
            file.write(header(count))
            return
        with tempfile.TemporaryFile(dir=path.parent, prefix=".pixmill") as spool:
            count = _append(frames, spool)
            spool.flush()
            file.write(header(count))
            _interleave(spool, count, math.prod(shape[:axis]), math.prod(shape[axis:]) * dtype.itemsize, file)


def _append(frames: Iterable[Array], file: BinaryIO) -> int:
    count = 0
    for frame in frames:
        file.write(frame.data)
        count += 1
    return count


def _interleave(spool: BinaryIO, frames: int, rows: int, row_bytes: int, file: BinaryIO) -> None:
    """Copy `[frames, rows]` as `[rows, frames]`, a block of rows at a time."""
    step = max(_BLOCK_BYTES // (frames * row_bytes), 1)
    for first in range(0, rows, step):
        length = min(step, rows - first) * row_bytes
        parts = (
            os.pread(spool.fileno(), length, (frame * rows + first) * row_bytes) for frame in range(frames)
        )
        if step == 1:
            file.writelines(parts)
        else:
            blocks = [np.frombuffer(part, np.uint8).reshape(-1, row_bytes) for part in parts]
            file.write(np.stack(blocks, 1).data)
