"""Telling which files in DST are inputs too: through a link, or because SRC lies inside DST."""

import os
from functools import cached_property

from ..sources import Listing, Source
from ..storage.destination import Destination
from .naming import folded


class InputGuard:
    def __init__(self, listing: Listing, source: Source, destination: Destination) -> None:
        self._listing, self._source, self._destination = listing, source, destination

    def input_at(self, name: str) -> str | None:
        """The input that writing a file or folder of this name in DST would replace."""
        for file, status in self._destination.files_at(name).items():
            for source in self._inputs.get(status.st_ino, ()):
                if _real(self._source.path(source)) == _real(self._destination.path(file)):
                    return file
        return None

    def belongs_to_source(self, name: str) -> bool:
        """Whether removing this file of DST would take an input, or a label beside one."""
        if self._inner_source and _real(self._destination.path(name)).startswith(self._inner_source):
            return True
        return bool(self.input_at(name))

    @cached_property
    def _inner_source(self) -> str | None:
        """How the real paths in SRC begin, if it is a folder inside DST."""
        source, destination = (f"{_real(place.root)}/" for place in (self._source, self._destination))
        return source if source.startswith(destination) and not self._source.only else None

    @cached_property
    def _inputs(self) -> dict[int, list[str]]:
        inputs: dict[int, list[str]] = {}
        for inode, name in zip(self._listing.inodes, self._listing.names, strict=True):
            inputs.setdefault(inode, []).append(name)
        return inputs


def _real(path: str) -> str:
    return folded(os.path.realpath(path))
