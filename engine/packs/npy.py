"""One array of all the results, with an array of their classes."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import ClassVar

import numpy as np

from ...kernels.ops import UINT8
from ..chain import Lowered
from ..codecs.arrays import encode_array, stored_shape
from ..errors import PixmillError
from ..job.outline import outlines
from ..job.record import Entry
from .base import INDEX, Pack
from .rows import Rows

IMAGES, LABELS = "images.npy", "labels.npy"
_MOVED_BYTES = 16 << 20


class ArrayPack(Pack):
    names: ClassVar[list[str]] = [INDEX, LABELS, IMAGES]

    @contextmanager
    def _drafting(self) -> Iterator[Callable[[], None]]:
        with self._whole.writing(self.names, self._fingerprint) as draft:
            index, labels, images = map(draft, self.names)
            self._first, self._rows = self._first_rows(images)
            self._agenda.sink = self._rows
            _reserve(images, self._rows.offset(len(self._agenda.names) * self._options.copies))
            yield partial(self._finish, index, labels)

    def _first_rows(self, path: str) -> tuple[str, Rows]:
        """The first input that can be read sets the shape."""
        rows = partial(Rows, path, copies=self._options.copies, may_map=self._options.ray in (None, "local"))
        for source, lowered in outlines(self._setup, self._agenda.singles()):
            if isinstance(lowered, Lowered):
                shape = stored_shape(tuple(lowered.plan[-1].shapes[0].tolist()), lowered.result.kind)
                return source, rows(shape, lowered.result.dtype)
        return "", rows((0,), UINT8)  # the workers will say why each fails

    def collect(self, handed_in: list[Entry], findings: dict[str, tuple[int, ...]]) -> None:
        for source, shape in findings.items():
            mend = "add a step such as resize:224, crop:224 or letterbox:224"
            if len(shape) != len(self._rows.shape):
                mend = "keep animations and stacks apart from single images"
            raise PixmillError(
                f"--pack npy needs results of one size, but {self._first} gives {list(self._rows.shape)} and "
                f"{source} gives {list(shape)}; {mend}, or use --pack tar"
            )
        super().collect(handed_in, findings)

    def _finish(self, index: str, labels: str) -> None:
        sources = self._agenda.names
        places = [place for place, source in enumerate(sources) if source in self._done]
        self._close_gaps(places)
        files = [sources[place] for place in places for _ in range(self._options.copies)]
        Path(labels).write_bytes(encode_array(np.array(list(map(self._class_of, files)), np.int64)))
        self._write_index(index, files=files)

    def _close_gaps(self, places: list[int]) -> None:
        """Move rows down over those of the inputs that failed."""
        rows, copies = self._rows, self._options.copies
        with open(rows.path, "r+b") as file:
            for gap, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
                if gap:
                    moved = [place for _, place in run]
                    start, stop = rows.offset(moved[0] * copies), rows.offset((moved[-1] + 1) * copies)
                    for at in range(start, stop, _MOVED_BYTES):
                        block = os.pread(file.fileno(), min(_MOVED_BYTES, stop - at), at)
                        file.seek(at - gap * copies * rows.row_bytes)
                        file.write(block)
            file.seek(0)
            file.write(rows.header(len(places) * copies))
            file.truncate(rows.offset(len(places) * copies))


def _reserve(path: str, size: int) -> None:
    if size > (free := shutil.disk_usage(path).free):
        raise PixmillError(f"{IMAGES} needs {size / 1e9:,.2f} GB, and the disk has {free / 1e9:,.2f} GB free")
    os.truncate(path, size)
