"""SRC in a store. A worker reads a chunk ahead, over several connections."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..storage.places import is_clutter
from ..storage.scratch import scratch_folder
from ..storage.store import number_for, open_store
from .base import Fault, Listing, Source, Spread, Wanted

_READ_AHEAD_BYTES = 64 << 20
"""A larger file is not worth holding in memory."""


class StoreSource(Source):
    def __init__(self, url: str) -> None:
        folder, _, name = url.rpartition("/")
        self._store, self.only = open_store(url), ""
        if "." in name and "::" not in url and self._store.look_up(""):
            self._store, self.only = open_store(folder), name
        self.root = self._store.root
        self._ahead: dict[str, Future[bytes]] = {}
        self._downloaded: tuple[str, Any] | None = None

    def read(self, name: str) -> bytes:
        coming = self._ahead.pop(name, None)
        return coming.result() if coming else self._store.read(name)

    def read_range(self, name: str, start: int, stop: int) -> bytes:
        return self._store.read_range(name, start, stop)

    def file(self, name: str) -> str:
        if not self._downloaded or self._downloaded[0] != name:
            folder = scratch_folder()
            if name in self._ahead:
                Path(folder.name, "input").write_bytes(self._ahead[name].result())
            else:
                self._store.download(name, Path(folder.name, "input"))
            self._forget_download()
            self._downloaded = name, folder
        return f"{self._downloaded[1].name}/input"

    @contextmanager
    def fetching(self, names: list[str], sizes: list[int]) -> Iterator[None]:
        small = (name for name, size in zip(names, sizes, strict=True) if size <= _READ_AHEAD_BYTES)
        self._ahead = {name: self._store.pool.submit(self._store.read, name) for name in small}
        try:
            yield
        finally:
            self._ahead = {}
            self._forget_download()

    def has(self, name: str) -> bool:
        return bool(self._store.look_up(name))

    def can_read(self, name: str) -> bool:
        """A store may describe an object and yet withhold it, as when its key is denied."""
        if (found := self._store.look_up(name)) and found.size:
            self._store.peek(name)
        return bool(found)

    def scan(self, is_wanted: Wanted, dst: str | None = None, spread: Spread = map) -> Listing:
        listing, inputs = Listing(), []
        is_inside = dst and dst.startswith(self.path(""))
        for each in filter(None, [self._store.look_up(self.only)]) if self.only else self._store.list():
            if is_inside and self.path(each.name).startswith(f"{dst}/"):
                continue
            if not is_wanted(each.name) or (is_clutter(each.name) and not self.only):
                listing.ignore(each.name)
            elif "//" in f"/{each.name}":
                listing.unreadable[each.name] = Fault("its name has a folder with no name; rename it", False)
            else:
                inputs.append(each)
        inputs.sort()
        for name, size, version in inputs:
            listing.add(name, size, version, number_for(self.path(name)))
        return listing

    def _forget_download(self) -> None:
        if self._downloaded:
            self._downloaded[1].cleanup()
        self._downloaded = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_ahead": {}, "_downloaded": None}
