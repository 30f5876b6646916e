"""WebDataset shards. Their order follows from the seed and the names, and no header holds a time."""

import json
import math
import os
import tarfile
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..batch import mix
from ..errors import PixmillError
from ..sources.base import Spread
from ..storage.files import checksum, create
from .base import Result
from .spool import Assembled, Extent, Packer, Sample, Spooled, Spooling, Spools

SHARD_SAMPLES, SHARD_BYTES = 2_000, 500_000_000
_SHUFFLE = -2
"""A salt that no step uses, so that a sample's place says nothing of its random choices."""
_BUFFER_BYTES = 1 << 18
_BLANK = tarfile.TarInfo("").tobuf()
"""A header has its name from byte 0, its size in 11 octal digits from 124, and its own sum from 148."""
_BLANK_SUM = int(_BLANK[148:154], 8) - sum(_BLANK[124:135])


class _Members(Spooling):
    def _extents(self, result: Result, spooled: Spooled, frame: bytes | None) -> list[Extent]:
        item, encoder = result.item, self._encoder
        fields, labels = dict[str, Any](), {}
        for ticket, label in zip(item.tickets, encoder.labels(result, item.target), strict=True):
            if ticket.member == "json":
                fields |= _fields(label)
            elif ticket.member != "cls":  # which has given the input its class
                labels[ticket.member] = label
        if frame:
            picture = self._append(item.format.name, [frame])
        elif encoder.must_stream(result):
            picture = self._stream(item.format.name, result)
        else:
            picture = self._append(item.format.name, encoder.encode(result))
        others = [picture, *(self._append(member, [label]) for member, label in labels.items())]
        others.sort(key=lambda extent: extent.member)
        facts = _facts(item.name, spooled, fields)
        return [self._append("json", [json.dumps(facts).encode()]), *others]


def _facts(source: str, spooled: Spooled, fields: dict[str, Any]) -> dict[str, Any]:
    """The input's own fields stay, except where an earlier pack's would misdescribe this result."""
    made: dict[str, Any] = {"copy": spooled.copy, **spooled.place_in_clip, **spooled.meaning}
    if spooled.tile:
        made["tile"] = spooled.corner
    if "source" in fields and "copy" in fields:
        return {
            key: value for key, value in fields.items() if key not in ("white", "nodata", "layout")
        } | made
    return {"source": source} | made | fields


def _fields(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text or b"{}")
    except (ValueError, RecursionError) as error:
        raise PixmillError(f"the .json file beside it is not JSON: {error}") from None
    return value if isinstance(value, dict) else {"json": value}


class _Shard(NamedTuple):
    workspace: str
    path: str
    mode: int
    first_key: int
    samples: list[tuple[int, list[Extent]]]
    """A class and members each."""


class TarPacker(Packer):
    names: ClassVar[list[str]] = ["shard-000000.tar"]

    def sink(self) -> Spooling:
        return _Members(self.workspace, self.mode)

    def assemble(self, split: str, samples: list[Sample], spread: Spread) -> Assembled:
        ranks = mix(np.array([sample.result.seed for sample in samples], np.uint64), _SHUFFLE)
        shuffled = [samples[place] for place in np.argsort(ranks, kind="stable").tolist()]
        pack, shards = Assembled(index={"samples": len(samples), "shards": []}), {}
        for number, (start, stop) in enumerate(_cuts(shuffled)):
            name, held = f"shard-{number:06}.tar", shuffled[start:stop]
            contents = [(sample.label, sample.result.extents) for sample in held]
            path = f"{self.workspace}/{split}-{name}"
            shards[name] = _Shard(self.workspace, path, self.mode, start, contents)
            pack.index["shards"].append({"url": name, "nsamples": len(held)})
            for sample in held:
                pack.holders.setdefault(sample.source, {})[name] = None
        crcs = spread(_write_shard, list(shards.values()))
        pack.files = {
            name: (shard.path, crc) for (name, shard), crc in zip(shards.items(), crcs, strict=True)
        }
        return pack


def _cuts(samples: list[Sample]) -> Iterator[tuple[int, int]]:
    """Into shards of about equal length, so that a loader's workers finish together."""
    count = len(samples)
    total = sum(extent.length for sample in samples for extent in sample.result.extents[1:])
    shards = min(max(math.ceil(count / SHARD_SAMPLES), math.ceil(total / SHARD_BYTES)), count)
    return ((count * number // shards, count * (number + 1) // shards) for number in range(shards))


def _write_shard(shard: _Shard) -> int:
    """Returns its CRC."""
    crc = 0
    with open(create(shard.path, shard.mode), "wb") as file, Spools(shard.workspace) as spools:
        waiting = bytearray()
        for block in _blocks(shard, spools):
            waiting += block
            if len(waiting) >= _BUFFER_BYTES:
                file.write(waiting)
                crc, waiting = checksum([waiting], crc), bytearray()
        file.write(waiting)
        end = bytes(2 * tarfile.BLOCKSIZE + -(file.tell() + 2 * tarfile.BLOCKSIZE) % tarfile.RECORDSIZE)
        file.write(end)
    return checksum([waiting, end], crc)


def _blocks(shard: _Shard, spools: Spools) -> Iterator[bytes]:
    """A key is a number, since a loader would cut a file's own name at its first dot."""
    for key, (label, extents) in enumerate(shard.samples, shard.first_key):
        text = str(label).encode()
        yield _header(f"{key:09}.cls", len(text)) + text.ljust(tarfile.BLOCKSIZE, b"\0")
        for extent in extents:
            yield _header(f"{key:09}.{os.fsdecode(extent.member)}", extent.length)
            yield from spools.read(extent)
            yield bytes(-extent.length % tarfile.BLOCKSIZE)


def _header(name: str, size: int) -> bytes:
    """As `tarfile` writes it, which takes longer for a header than all else for a small picture."""
    if size >= 8**11 or len(name) > tarfile.LENGTH_NAME or not name.isascii():
        info = tarfile.TarInfo(name)
        info.size = size
        return info.tobuf()
    text, length = name.encode(), b"%011o" % size
    total = b"%06o\0 " % (_BLANK_SUM + sum(text) + sum(length))
    return b"".join([text, _BLANK[len(text) : 124], length, _BLANK[135:148], total, _BLANK[156:]])
