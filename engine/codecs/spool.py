"""Frames that wait on disk until their writer knows enough about those that follow."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from .picture import Frame


class Spool:
    """As much of a list of frames as writers use: append them all, then iterate."""

    def __init__(self, file: IO[bytes], shape: tuple[int, ...]) -> None:
        self._file, self._shape = file, shape
        self._delays: list[int | None] = []

    def append(self, frame: Frame) -> None:
        pixels, delay = frame
        self._file.write(np.ascontiguousarray(pixels).data)
        self._delays.append(delay)

    def __iter__(self) -> Iterator[Frame]:
        self._file.seek(0)
        for delay in self._delays:
            data = self._file.read(int(np.prod(self._shape)))
            yield np.frombuffer(data, np.uint8).reshape(self._shape), delay
