"""What the packs share. Results wait in a workspace, in any order, until all are known."""

import math
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from ...kernels.geometry import Z
from ..batch import mix
from ..codecs.formats import NPY
from ..errors import PixmillError
from ..settings import Settings
from ..sources.base import Spread
from ..storage.files import blocks, checksum, create, read_range, write_all
from ..timers import Timers
from .base import LABELLED_CLIP, Item, Result, Sink
from .encoding import Encoder, position_notes

_MOST_OPEN = 200


class Fields(msgspec.Struct, array_like=True, gc=False):
    """For what the parent handles of every result, since these pickle and encode quickest."""


class Extent(Fields):
    """Where one file of a sample waits."""

    member: bytes
    file: str
    offset: int
    length: int
    crc: int


class Spools:
    """Reads extents in any order. It keeps some of their files open."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._open: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def read(self, extent: Extent) -> Iterator[bytes]:
        if extent.file not in self._open:
            if len(self._open) == _MOST_OPEN:
                os.close(self._open.popitem()[1])
            self._open[extent.file] = os.open(f"{self._workspace}/{extent.file}", os.O_RDONLY)
        return read_range(self._open[extent.file], extent.offset, extent.length)


class Spooled(Fields):
    """One result."""

    copy: int
    tile: str
    seed: int
    shape: tuple[int, ...]
    dtype: str
    channels: int
    meaning: dict[str, int | float | str]
    """What its file may not say: a stated `white` and `nodata`, and an unusual `layout`."""
    extents: list[Extent]
    segment: int | None = None
    frame: int | None = None
    """Its number, if it is one frame of a clip."""

    @property
    def place_in_clip(self) -> dict[str, int]:
        places = {"segment": self.segment, "frame": self.frame}
        return {key: number for key, number in places.items() if number is not None}

    @property
    def corner(self) -> list[int]:
        """A tile's x and y."""
        return list(map(int, self.tile.split("_")[1:]))


class Sample(Fields):
    source: str
    label: int
    """Its class."""
    result: Spooled


@dataclass
class Assembled:
    """One split's pack, with names as they are in its folder."""

    files: dict[str, tuple[str, int]] = field(default_factory=dict)
    """Each one's path in the workspace, and its CRC."""
    index: dict[str, Any] = field(default_factory=dict)
    holders: dict[str, dict[str, None]] = field(default_factory=dict)
    """For each input, the files that hold its results."""


class Spooling(Sink):
    """Each chunk has a file of its own, so no worker waits for another."""

    wants = "files"

    def __init__(self, workspace: str, mode: int) -> None:
        self._workspace, self._mode = workspace, mode
        self._spooled: dict[int, list[Spooled]] = {}
        self._file: tuple[str, int] | None = None

    def open(self, settings: Settings, timers: Timers) -> None:
        super().open(settings, timers)
        self._encoder = Encoder(settings, timers)

    def write(self, result: Result) -> None:
        batch = result.batch
        shape, seed = result.array_shape, int(batch.rows.seeds[result.row])
        values = batch.form.dtype.str, batch.channels, self._meaning(result)
        item, spooled = result.item, Spooled(result.copy, result.tile, seed, shape, *values, [])
        if item.is_clip:
            if any(ticket.is_positional for ticket in item.tickets):
                raise PixmillError(LABELLED_CLIP)
            spooled.segment = self.segment_of(result)
        results = self._spooled.setdefault(item.index, [])
        for each, file in [(spooled, None)] if item.target else self._frames(result, spooled):
            each.extents = self._extents(result, each, file)
            results.append(each)
        item.notes.update(position_notes(result))

    def _frames(self, result: Result, whole: Spooled) -> Iterator[tuple[Spooled, bytes]]:
        """Each frame of a clip as a result of its own, with its file."""
        shape = list(result.shape)
        del shape[result.batch.form.axes.index(Z)]
        meaning = {key: value for key, value in whole.meaning.items() if key != "layout"}
        for number, file in self._encoder.stills(result):
            seed = int(mix(np.array([whole.seed], np.uint64), number)[0])
            yield replace(whole, seed=seed, shape=tuple(shape), meaning=meaning, frame=number), file

    def _meaning(self, result: Result) -> dict[str, float | str]:
        batch, format, meaning = result.batch, result.item.format, dict[str, float | str]()
        for key, level in (("white", batch.white), ("nodata", batch.nodata)):
            # NaN says by itself that it is no value, and JSON cannot hold it.
            if level is not None and math.isfinite(level) and batch.form.dtype.name in format.types:
                meaning[key] = np.asarray(level).item()
        if format == NPY and (self.settings.options.layout or batch.is_sequence):
            meaning["layout"] = batch.axis_letters
        return meaning

    @abstractmethod
    def _extents(self, result: Result, spooled: Spooled, frame: bytes | None) -> list[Extent]:
        """Write the result's files, or those of the one `frame` that is already encoded."""

    def discard(self, item: Item) -> None:
        self._spooled.pop(item.index, None)

    def close(self) -> dict[int, list[Spooled]]:
        if self._file:
            os.close(self._file[1])
        spooled, self._spooled, self._file = self._spooled, {}, None
        return spooled

    def _append(self, member: str, parts: Sequence[Any]) -> Extent:
        with self.timers("write"):
            name, descriptor = self._file = self._file or self._new_file()
            offset = os.lseek(descriptor, 0, os.SEEK_CUR)
            for part in parts:
                write_all(descriptor, part)
            return Extent(os.fsencode(member), name, offset, sum(map(len, parts)), checksum(parts))

    def _stream(self, member: str, result: Result, tail: int | None = None) -> Extent:
        """Its file, or only the last `tail` bytes."""
        name, descriptor = self._new_file()
        os.close(descriptor)
        self._encoder.stream(result, path := Path(self._workspace, name))
        size = path.stat().st_size
        length = tail or size
        crc = checksum(blocks(str(path), size - length, length))
        return Extent(os.fsencode(member), name, size - length, length, crc)

    def _new_file(self) -> tuple[str, int]:
        name = secrets.token_hex(8)
        return name, create(f"{self._workspace}/{name}", self._mode)


class Packer(ABC):
    """A kind of pack, in the parent."""

    names: ClassVar[list[str]]
    """Files that it is sure to write, beside its index. A dry run shows the first."""

    def __init__(self, workspace: str, mode: int) -> None:
        self.workspace, self.mode = workspace, mode

    @abstractmethod
    def sink(self) -> Spooling: ...

    def check(self, source: str, result: Spooled) -> None:  # noqa: B027
        """Refuse a result that does not go with the others."""

    @abstractmethod
    def assemble(self, split: str, samples: list[Sample], spread: Spread) -> Assembled:
        """`samples` come in the order of their inputs. The heavy part goes back to the workers."""
