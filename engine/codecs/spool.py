"""Frames that wait on disk until their writer knows enough about those that follow."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from .picture import Frame


class Spool:
    """As much of a list of frames as writers use: append them all, then iterate."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._delays: list[int | None] = []

    def append(self, frame: Frame) -> None:
        pixels, delay = frame
        self._shape, self._dtype = pixels.shape, pixels.dtype
        self._file.write(np.ascontiguousarray(pixels).data)
        self._delays.append(delay)

    def __iter__(self) -> Iterator[Frame]:
        self._file.seek(0)
        for delay in self._delays:
            data = self._file.read(int(np.prod(self._shape)) * self._dtype.itemsize)
            yield np.frombuffer(data, self._dtype).reshape(self._shape), delay


@contextmanager
def waiting_room(scratch: Path | None) -> Iterator[list[Frame] | Spool]:
    """For `WriteOptions.scratch`."""
    if scratch is None:
        yield []
        return
    with tempfile.TemporaryFile(dir=scratch, prefix=".pixmill") as file:
        yield Spool(file)
