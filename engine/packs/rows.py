"""The workers' side of an array pack. Each input's rows are known beforehand, so they write into the file."""

import io
import math
import mmap
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..codecs.arrays import npy_header
from ..job.tasks.base import Item, Sink
from ..storage.destination import write_all

_MADV_POPULATE_WRITE = 23


@dataclass
class Rows(Sink):
    """The rows of a draft of images.npy. Its findings are the inputs whose results have another shape."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    copies: int
    may_map: bool
    """Not from several machines, which would each write back whole pages."""
    misfits: dict[str, tuple[int, ...]] = field(default_factory=dict)
    descriptor: int | None = None

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def header(self, rows: int) -> bytes:
        """Equally long for any number of rows: NumPy leaves room for the first axis to grow."""
        return npy_header((rows, *self.shape), self.dtype)

    def offset(self, row: int) -> int:
        return len(self.header(0)) + row * self.row_bytes

    def put(self, item: Item, copy: int, parts: Sequence[Any], member: str = "") -> None:
        header, values = parts
        if header != npy_header(self.shape, self.dtype):
            self.misfits[item.source] = npy.read_array_header_1_0(io.BytesIO(header[npy.MAGIC_LEN :]))[0]
            return
        if self.descriptor is None:
            self.descriptor = os.open(self.path, os.O_RDWR)
        offset = self.offset(item.place * self.copies + copy)
        if self.may_map:
            with suppress(OSError):  # only Linux can, and only `write` says what is wrong
                _write_mapped(self.descriptor, values, offset)
                return
            self.may_map = False
        os.lseek(self.descriptor, offset, os.SEEK_SET)
        write_all(self.descriptor, values)

    def close(self, done: list[Item]) -> dict[str, tuple[int, ...]]:
        if self.descriptor is not None:
            os.close(self.descriptor)
        return self.misfits


def _write_mapped(descriptor: int, data: Any, offset: int) -> None:
    """Through a mapping, since `write` calls on one file wait for each other.

    The pages are asked for first: touching one that a full disk cannot give would kill the process.
    """
    lead = offset % mmap.ALLOCATIONGRANULARITY
    with mmap.mmap(descriptor, lead + len(data), offset=offset - lead) as memory:
        memory.madvise(_MADV_POPULATE_WRITE)
        memory[lead:] = data
