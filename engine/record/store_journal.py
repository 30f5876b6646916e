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
from .journal import STEM, Line, another_run, decoded, encoded, part_in, stem_of

_LINES_A_SEGMENT = 100
"""When rewriting, where a line has up to 1,000 rows."""
_SPARE_SEGMENTS = 20


class _Segment(NamedTuple):
    number: int
    """Above that of every segment that its run found, so that later work is read later."""
    name: str
    part: Part


class StoreJournal:
    has_stamps = False

    def __init__(self, store: Store, part: Part) -> None:
        self._store, self._part = store, part
        self._lease = lease.Lease(store, part)
        self._waiting: list[bytes] = []
        self._writing = threading.RLock()
        self._number = self._appended = 0
        self._is_closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, daemon=True)
        self._outage: Exception | None = None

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
        if error is KeyboardInterrupt:
            self._store.hurry()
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

    def stamp(self) -> int:
        return time.time_ns()

    def append(self, line: Line, is_urgent: bool = False) -> None:
        """Objects bear no stamp, so no line must come before them."""
        self._waiting.append(encoded(line))
        if self._outage:
            raise self._outage

    def flush(self) -> None:
        with self._writing:
            if texts := self._waiting[:]:
                self._write(texts)
                del self._waiting[: len(texts)]
                self._appended += 1

    def rewrite(self, lines: Iterable[Line]) -> None:
        with self._writing:
            self.flush()
            replaced = [each.name for each in self._segments() if self._part.covers(each.part)]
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
                if time.monotonic() - renewed > lease.EXPIRY_SECONDS and self._lease.rivals():
                    self._outage = another_run(self._store.root)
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
        self._store.write(f"{stem_of(self._part)}.{self._number:08}.jsonl", b"".join(texts))

    def _read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):  # another part has rewritten its own
            return self._store.read(name)
        return b""

    def _segments(self) -> list[_Segment]:
        names = (each.name for each in self._store.list(".pixmill"))
        matches = filter(None, (re.fullmatch(rf"{STEM}\.([0-9]+)\.jsonl", name) for name in names))
        return sorted(_Segment(int(match[3]), match[0], part_in(match)) for match in matches)
