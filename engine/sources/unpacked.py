"""A folder or a store, seen as if its archives were unpacked. Their code is loaded only if there is one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING

from .base import Listing, Source, Spread, Wanted

if TYPE_CHECKING:
    from .archives.members import Members

ARCHIVE_FORMATS = {
    "tar": (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    "zip": (".zip",),
    "parquet": (".parquet",),
}
"""The modules of `archives`, each with the suffixes that it reads."""
_SUFFIXES = tuple(suffix for suffixes in ARCHIVE_FORMATS.values() for suffix in suffixes)


def is_archive(name: str) -> bool:
    """Also tells the folder that holds one archive's members apart, which is no class."""
    return name.lower().endswith(_SUFFIXES)


class UnpackedSource(Source):
    """Members are known once it has been scanned."""

    def __init__(self, files: Source, max_pixels: int) -> None:
        self.root, self.only = files.root, files.only
        self._files, self._max_pixels = files, max_pixels
        self._members: Members | None = None

    def scan(self, is_wanted: Wanted, dst: str | None = None, spread: Spread = map) -> Listing:
        has_archives = False

        def is_listed(name: str) -> bool:
            nonlocal has_archives
            if is_wanted(name):
                return True
            has_archives |= is_archive(name)
            return is_archive(name)

        listing = self._files.scan(is_listed, dst, spread)
        self._members = None
        if has_archives:
            from .archives.merging import merge_archives

            self._members = merge_archives(self._files, listing, is_wanted, spread, self._max_pixels)
        return listing

    def narrowed(self, names: list[str]) -> Source:
        if not self._members:
            return self._files.narrowed(names)
        narrow = copy(self)
        narrow._members = self._members.narrowed(names)
        return narrow

    def order(self, names: list[str]) -> Sequence[int]:
        return (self._members or self._files).order(names)

    def path(self, name: str) -> str:
        return self._holder(name).path(name)

    def archive_of(self, name: str) -> str | None:
        place = self._members.places.get(name) if self._members else None
        return place.archive.name if place else None

    def read(self, name: str) -> bytes:
        return self._holder(name).read(name)

    def file(self, name: str) -> str:
        return self._holder(name).file(name)

    def has(self, name: str) -> bool:
        return self._holder(name) is self._members or self._files.has(name)

    def can_read(self, name: str) -> bool:
        return self._holder(name).can_read(name)

    @contextmanager
    def fetching(self, names: list[str], sizes: list[int]) -> Iterator[None]:
        if not self._members:
            with self._files.fetching(names, sizes):
                yield
            return
        plain = {name: size for name, size in zip(names, sizes, strict=True) if name not in self._members}
        with self._files.fetching([*plain], [*plain.values()]), self._members.fetching(names):
            yield

    def _holder(self, name: str) -> "Source | Members":
        return self._members if self._members and name in self._members else self._files
