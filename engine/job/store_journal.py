"""A record on a store that cannot append: every few seconds, the new lines become one more object."""

import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, Self

from ..parts import Part
from ..storage.store import CONNECTIONS, Store
from . import lease
from .journal import HEADER, STEM, Line, decoded, encoded, shard_in, stem_of

_LINES_A_SEGMENT = 100
"""When rewriting, where a line has up to 1,000 rows."""
_SPARE_SEGMENTS = 20


class _Segment(NamedTuple):
    number: int
    """Above that of every segment that its run found, so that later work is read later."""
    name: str
    shard: Part


class StoreJournal:
    has_stamps = False

    def __init__(self, store: Store, shard: Part) -> None:
        self._store, self._shard = store, shard
        self._lease = lease.Lease(store, shard)
        self._waiting: list[bytes] = []
        self._writing = threading.RLock()
        self._number = self._appended = 0
        self._is_closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, daemon=True)
        self._outage: OSError | None = None

    def __enter__(self) -> Self:
        try:
            self._lease.take()
        except BaseException:
            with suppress(OSError):
                self._lease.release()
            raise
        self._keeper.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._is_closing.set()
        self._keeper.join()
        with suppress(OSError):  # a run has flushed already, and said if that failed
            self.flush()
            self._lease.release()

    @property
    def is_scattered(self) -> bool:
        return self._appended > _SPARE_SEGMENTS

    def exists(self) -> bool:
        return bool(self._segments())

    def lines(self) -> Iterator[Line]:
        segments = self._segments()
        self._number = max((segment.number for segment in segments), default=0)
        names = (segment.name for segment in segments)
        while batch := list(islice(names, CONNECTIONS)):
            for name, text in zip(batch, self._store.pool.map(self._read, batch), strict=True):
                yield from decoded(text.splitlines(), self._store.shown(name))

    def landmark(self) -> str:
        return self._lease.name

    def declare(self, names: dict[str, list[str]]) -> int:
        """Objects cannot be stamped, so there is nothing to write down first."""
        if self._outage:
            raise self._outage
        return time.time_ns()

    def append(self, line: Line) -> None:
        self._waiting.append(encoded(line))

    def flush(self) -> None:
        with self._writing:
            if texts := self._waiting[:]:
                self._write(texts)
                del self._waiting[: len(texts)]
                self._appended += 1

    def rewrite(self, lines: Iterable[Line]) -> None:
        with self._writing:
            self.flush()
            replaced = [each.name for each in self._segments() if self._shard.covers(each.shard)]
            texts = map(encoded, lines)
            while batch := list(islice(texts, _LINES_A_SEGMENT)):
                self._write(batch)
            list(self._store.pool.map(self._store.remove, replaced))
            self._appended = 0

    def _keep_up(self) -> None:
        """Once the lease may have lapsed, another run could start, so this one must stop."""
        renewed = time.monotonic()
        while not self._is_closing.wait(lease.RENEWAL_SECONDS):
            try:
                self._lease.renew()
                renewed = time.monotonic()
                if self._writing.acquire(blocking=False):  # a long rewrite must not hold up the lease
                    try:
                        self.flush()
                    finally:
                        self._writing.release()
            except OSError as error:
                if time.monotonic() - renewed > lease.EXPIRY_SECONDS:
                    self._outage = error

    def _write(self, texts: list[bytes]) -> None:
        self._number += 1
        self._store.write(f"{stem_of(self._shard)}.{self._number:08}.jsonl", b"".join([HEADER, *texts]))

    def _read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):  # another shard has rewritten its own
            return self._store.read(name)
        return b""

    def _segments(self) -> list[_Segment]:
        names = (each.name for each in self._store.list(".pixmill"))
        matches = filter(None, (re.fullmatch(rf"{STEM}\.([0-9]+)\.jsonl", name) for name in names))
        return sorted(_Segment(int(match[3]), match[0], shard_in(match)) for match in matches)
