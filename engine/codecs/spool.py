"""Frames that wait on disk until their writer knows enough about those that follow."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np

from ...kernels.geometry import Array
from .picture import Frame


class Spool:
    """As much of a list of frames as writers use: append them all, then read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._delays: list[int | None] = []

    def append(self, frame: Frame) -> None:
        pixels, delay = frame
        self._shape, self._dtype = pixels.shape, pixels.dtype
        self._file.write(np.ascontiguousarray(pixels).data)
        self._delays.append(delay)

    def __getitem__(self, number: int) -> Frame:
        size = int(np.prod(self._shape)) * self._dtype.itemsize
        self._file.seek(number * size)
        return np.frombuffer(self._file.read(size), self._dtype).reshape(self._shape), self._delays[number]

    def __iter__(self) -> Iterator[Frame]:
        return (self[number] for number in range(len(self._delays)))


@contextmanager
def waiting_room(scratch: Path | None) -> Iterator[list[Frame] | Spool]:
    """For `WriteOptions.scratch`."""
    if scratch is None:
        yield []
        return
    with tempfile.TemporaryFile(dir=scratch, prefix=".pixmill") as file:
        yield Spool(file)


def in_order(frames: Iterator[Frame], numbers: list[int], scratch: Path | None) -> Iterator[Array]:
    """The pixels of those frames. If a number ever falls, they all wait in `scratch` first."""
    if numbers == sorted(numbers):
        for (pixels, _), (_, repeats) in zip(frames, groupby(numbers), strict=True):
            yield from (pixels for _ in repeats)
        return
    with waiting_room(scratch) as waiting:
        for frame in frames:
            waiting.append(frame)
        yield from (waiting[number][0] for number in numbers)
