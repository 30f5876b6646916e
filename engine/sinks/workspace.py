"""The hidden folder in which a pack is made. It outlasts an interruption, so that the next run goes on."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from ..storage.files import checksum, delete
from .spool import Fields, Spooled, Spools

_PREFIX = ".pixmill-pack-"


class Receipt(Fields):
    """For one input that is finished, or with a `reason` dropped."""

    number: int
    reason: str
    results: list[Spooled]


class Workspace:
    def __init__(self, folder: str, fingerprint: str) -> None:
        """Those of other jobs go."""
        self.path = f"{folder}/{_PREFIX}{fingerprint}"
        self._receipts = Path(self.path, "receipts.jsonl")
        for other in map(str, Path(folder).glob(f"{_PREFIX}*")):
            if not os.path.exists(self.path) or not os.path.samefile(other, self.path):
                delete(other)

    def resume(self) -> list[Receipt]:
        """Of an earlier run, where the bytes are still there: a power cut may have taken them."""
        os.makedirs(self.path, 0o700, exist_ok=True)
        with ThreadPoolExecutor() as threads:
            return [receipt for line in threads.map(self._sound, self._lines()) for receipt in line]

    def add(self, receipts: list[Receipt]) -> None:
        with self._receipts.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(receipts))

    def remove(self) -> None:
        delete(self.path)

    def _lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self._receipts.open("rb") as file:
            yield from file

    def _sound(self, line: bytes) -> list[Receipt]:
        receipts = []
        with (
            suppress(msgspec.DecodeError, ValueError, OSError),
            Spools(self.path) as spools,
        ):  # a torn line, a lost file
            for receipt in msgspec.json.decode(line, type=list[Receipt]):
                extents = (extent for result in receipt.results for extent in result.extents)
                if all("/" not in each.file and checksum(spools.read(each)) == each.crc for each in extents):
                    receipts.append(receipt)
        return receipts
