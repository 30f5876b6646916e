"""One array of all the results, with an array of their classes.

Where each input's rows are known beforehand, the workers write them in their places. Otherwise they are
spooled, and copied there at the end.
"""

import math
import mmap
import os
import shutil
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..codecs.arrays import encode_array, npy_header
from ..errors import PixmillError
from ..sources.base import Spread
from ..storage.files import checksum, create, joined_checksum, write_all
from .base import Result
from .spool import Assembled, Extent, Packer, Sample, Spooled, Spooling, Spools

IMAGES, LABELS = "images.npy", "labels.npy"
_MADV_POPULATE_WRITE = 23
_WINDOW_BYTES = 2 << 20
_COPIED_TOGETHER = 128 << 20


class Row(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    channels: int

    @classmethod
    def of(cls, result: Spooled) -> "Row":
        return cls(result.shape, result.dtype, result.channels)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def header(self, count: int) -> bytes:
        """Equally long for any count: NumPy leaves room for the first axis to grow."""
        return npy_header((count, *self.shape), self.dtype)

    def offset(self, number: int) -> int:
        return len(self.header(0)) + number * self.size


class _Rows(Spooling):
    def __init__(self, workspace: str, mode: int, row: Row | None) -> None:
        super().__init__(workspace, mode)
        self._row = row
        """Of the arrays that have a place for every result."""
        self._arrays: dict[str, _Array] = {}

    def _extents(self, result: Result, spooled: Spooled, frame: bytes | None) -> list[Extent]:
        row = Row.of(spooled)
        if frame:
            return [self._append("", [memoryview(frame)[-row.size :]])]
        if self._encoder.must_stream(result):
            return [self._stream("", result, tail=row.size)]
        _, values = self._encoder.encode(result)
        if row != self._row or not result.item.place:
            return [self._append("", [values])]
        split, number = result.item.place
        name, offset = _array_of(split), row.offset(number + result.copy)
        with self.timers("write"):
            if name not in self._arrays:
                # Several machines would each write back whole pages.
                self._arrays[name] = _Array(
                    f"{self._workspace}/{name}", self.settings.options.ray in (None, "local")
                )
            self._arrays[name].write(offset, values)
            return [Extent(b"", name, offset, len(values), checksum([values]))]

    def close(self) -> dict[int, list[Spooled]]:
        while self._arrays:
            self._arrays.popitem()[1].close()
        return super().close()


class _Array:
    """A file for all workers. They map it, since `write` calls on one file wait for each other."""

    def __init__(self, path: str, may_map: bool) -> None:
        self._descriptor, self._may_map = os.open(path, os.O_RDWR), may_map
        self._window: mmap.mmap | None = None
        self._start = 0

    def write(self, offset: int, data: Any) -> None:
        is_mapped = self._window and 0 <= offset - self._start <= len(self._window) - len(data)
        if self._may_map and not is_mapped:
            self._map(offset, len(data))
        if self._window:
            self._window[offset - self._start : offset - self._start + len(data)] = data
        else:
            os.lseek(self._descriptor, offset, os.SEEK_SET)
            write_all(self._descriptor, data)

    def _map(self, offset: int, length: int) -> None:
        """The pages are asked for first: touching one that a full disk cannot give would kill the process."""
        self._window, self._start = None, offset - offset % mmap.ALLOCATIONGRANULARITY
        stop = min(offset + max(_WINDOW_BYTES // length, 1) * length, os.fstat(self._descriptor).st_size)
        try:
            window = mmap.mmap(self._descriptor, stop - self._start, offset=self._start)
            window.madvise(_MADV_POPULATE_WRITE)
            self._window = window
        except OSError:  # only Linux can, and only `write` says what is wrong
            self._may_map = False

    def close(self) -> None:
        self._window = None
        os.close(self._descriptor)


class ArrayPacker(Packer):
    names: ClassVar[list[str]] = [IMAGES, LABELS]
    _first: tuple[str, Row] | None = None
    _reserved: Row | None = None

    def reserve(self, source: str, row: Row, counts: dict[str, int]) -> None:
        """Make room for so many rows in each split, like those of the input `source`."""
        self._first, self._reserved = (source, row), row
        self._make_room({split: row.offset(count) for split, count in counts.items()})

    def sink(self) -> Spooling:
        return _Rows(self.workspace, self.mode, self._reserved)

    def check(self, source: str, result: Spooled) -> None:
        first, row = self._first = self._first or (source, Row.of(result))
        if result.dtype != row.dtype:
            raise PixmillError(
                f"--pack npy needs results of one type, but {first} gives {np.dtype(row.dtype)} and "
                f"{source} gives {np.dtype(result.dtype)}; add --depth 8, a step such as rescale:p1,p99 or "
                "normalize, or use --pack tar"
            )
        if result.shape != row.shape:
            mend = "add a step such as resize:224, crop:224 or letterbox:224"
            if len(result.shape) != len(row.shape):
                mend = "--exclude the single images or those with several frames; for clips, add --per-frame"
            elif result.channels != row.channels:
                mend = "pick as many channels of each with bands"
            elif len(row.shape) > 3:
                mend += "; for clips of several lengths, add --frames N or --per-frame"
            raise PixmillError(
                f"--pack npy needs results of one size, but {first} gives {list(row.shape)} and "
                f"{source} gives {list(result.shape)}; {mend}, or use --pack tar"
            )

    def assemble(self, split: str, samples: list[Sample], spread: Spread) -> Assembled:
        row, array, count = Row.of(samples[0].result), _array_of(split), len(samples)
        extents = [sample.result.extents[0] for sample in samples]
        places = zip(extents, range(row.offset(0), row.offset(count), row.size), strict=True)
        moves = [(each, offset) for each, offset in places if (each.file, each.offset) != (array, offset)]
        if any(extent.file == array for extent in extents):
            _move((self.workspace, array, moves))  # down over the rows of failed inputs, so in order
        else:
            self._make_room({split: row.offset(count)})
            step = max(_COPIED_TOGETHER // row.size, 1)
            parts = [(self.workspace, array, moves[n : n + step]) for n in range(0, len(moves), step)]
            list(spread(_move, parts))
        images, labels = (f"{self.workspace}/{name}" for name in (array, f"{split}-{LABELS}"))
        with open(images, "r+b") as file:
            file.write(row.header(count))
            file.truncate(row.offset(count))
        crc = checksum([row.header(count)])
        for extent in extents:
            crc = joined_checksum(crc, extent.crc, extent.length)
        classes = encode_array(np.array([sample.label for sample in samples], np.int64))
        with open(create(labels, self.mode), "wb") as file:
            file.write(classes)
        index: dict[str, Any] = {"files": [sample.source for sample in samples]}
        if samples[0].result.tile:
            index["tiles"] = [sample.result.corner for sample in samples]
        for key in ("segment", "frame"):
            if any(getattr(sample.result, key) is not None for sample in samples):
                index[f"{key}s"] = [getattr(sample.result, key) for sample in samples]
        if layout := samples[0].result.meaning.get("layout"):
            index["layout"] = layout
        for key in ("white", "nodata"):
            if any(key in sample.result.meaning for sample in samples):
                index[key] = [sample.result.meaning.get(key) for sample in samples]
        holders = {sample.source: {IMAGES: None} for sample in samples}
        return Assembled({IMAGES: (images, crc), LABELS: (labels, checksum([classes]))}, index, holders)

    def _make_room(self, sizes: dict[str, int]) -> None:
        """An interrupted run's rows stay."""
        paths = {Path(self.workspace, _array_of(split)): size for split, size in sizes.items()}
        for path in paths:
            path.touch(self.mode)
        needed = sum(size - 512 * path.stat().st_blocks for path, size in paths.items())
        if needed > (free := shutil.disk_usage(self.workspace).free):
            raise PixmillError(
                f"{IMAGES} needs {needed / 1e9:,.2f} GB, and the disk has {free / 1e9:,.2f} GB free"
            )
        for path, size in paths.items():
            os.truncate(path, size)


def _array_of(split: str) -> str:
    return f"{split}-{IMAGES}"


def _move(work: tuple[str, str, list[tuple[Extent, int]]]) -> None:
    workspace, array, moves = work
    with open(f"{workspace}/{array}", "r+b", buffering=0) as file, Spools(workspace) as spools:
        for extent, offset in moves:
            file.seek(offset)
            for block in spools.read(extent):
                write_all(file.fileno(), block)
