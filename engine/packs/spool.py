"""The workers' side of a tar pack: results wait in one file, in any order, until all are known."""

import fcntl
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..job.tasks.base import Item, Sink
from ..storage.destination import write_all


class Spooled(NamedTuple):
    copy: int
    member: str
    offset: int
    length: int


class Spool(Sink):
    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._written: dict[Item, list[Spooled]] = defaultdict(list)

    def put(self, item: Item, copy: int, parts: Sequence[Any], member: str = "") -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY)
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX)  # unlike O_APPEND, this holds between machines
        try:
            offset = os.lseek(self._descriptor, 0, os.SEEK_END)
            for part in parts:
                write_all(self._descriptor, part)
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)
        self._written[item].append(Spooled(copy, member or item.format.name, offset, sum(map(len, parts))))

    def close(self, done: list[Item]) -> dict[str, list[Spooled]]:
        if self._descriptor is not None:
            os.close(self._descriptor)
        return {item.source: self._written[item] for item in done}
