"""SRC that is one archive, or a folder or a file inside one. The archive is then the folder."""

import posixpath

from ...errors import Outage, PixmillError
from ...storage.urls import redacted
from ..base import Listing, Source, Spread, Wanted
from ..unpacked import UnpackedSource, is_archive
from .members import Members, Place
from .merging import add_members, list_archives
from .names import tidy
from .placing import folder_of


class ArchiveSource(UnpackedSource):
    def __init__(self, files: Source, inner: str, max_pixels: int) -> None:
        super().__init__(files, max_pixels)
        self.root, self.only, self._folder = files.path(files.only), "", ""
        if inner := tidy(inner):
            self._enter(inner)

    def scan(self, is_wanted: Wanted, dst: str | None = None, spread: Spread = map) -> Listing:
        listing = self._files.scan(is_archive)
        archives = list(list_archives(self._files, listing, spread, self._max_pixels))
        above = {}
        for contents in archives if self._folder or self.only else ():
            whole, contents.members, contents.unsafe, contents.ignored = contents.members, {}, [], []
            for name, member in whole.items():
                if name == self._folder + self.only or (name.startswith(self._folder) and not self.only):
                    contents.members[name.removeprefix(self._folder)] = member
                elif self._folder.startswith(folder_of(name)):  # such as a split's ../data.yaml
                    above[posixpath.relpath(f"/{name}", f"/{self._folder}")] = Place(contents.archive, member)
        self._members = add_members(listing, archives, is_wanted)
        self._members.places |= above
        return listing

    def narrowed(self, names: list[str]) -> Source:
        return super().narrowed(names) if self._members else self

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def archive_of(self, name: str) -> None:
        """The archive is SRC itself, and so has no name in it."""

    def has(self, name: str) -> bool:
        return name in self._holder(name)

    def _holder(self, name: str) -> Members:
        if not self._members:
            self.scan(lambda _: False)
        assert self._members
        return self._members

    def _enter(self, inner: str) -> None:
        if fault := self.scan(lambda _: False).unreadable.get(self._files.only):
            raise (Outage if fault.is_outage else PixmillError)(f"{redacted(self.root)}: {fault.cause}")
        if not self.has(inner):
            raise PixmillError(f"{redacted(self.path(inner))}: no such file or folder in the archive")
        if inner in self._holder(inner).places:
            inner, self.only = posixpath.split(inner)
        if inner:
            self.root, self._folder = self.path(inner), f"{inner}/"
        self._members = None
