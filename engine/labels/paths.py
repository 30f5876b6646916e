"""The paths given to --labels and --masks. One is taken as typed, or else inside SRC."""

import copy
import os
import posixpath
from typing import NamedTuple

from ..errors import PixmillError
from ..sources import Listing, Source, open_source
from ..storage.places import relative
from ..storage.urls import is_url, redacted


class Paths(NamedTuple):
    source: Source
    dst: str | None

    def name_in_src(self, path: str) -> str | None:
        """None if it lies elsewhere, and empty for SRC itself. SRC may lack it."""
        below = relative(path, self.source.root)
        if is_url(path) or os.path.isabs(path) or os.path.exists(path):
            return below
        return below if below and not relative(os.curdir, self.source.root) else posixpath.normpath(path)

    def name_in_dst(self, path: str) -> str:
        name = relative(path, self.source.root) or posixpath.basename(posixpath.normpath(path))
        if self.dst and relative(f"{self.dst}/{name}", path) == "":
            raise PixmillError(f"{path}: would be replaced by its own output; choose another DST")
        return name

    def open(self, path: str) -> Source:
        source = self.source
        if is_url(path) or os.path.exists(path) or os.path.isabs(path):
            return open_source(path)
        return open_source(source.path(path) if is_url(source.root) or source.has(path) else path)

    def open_file(self, path: str, texts: Listing) -> Source:
        if (name := self.name_in_src(path)) and name in texts.names:
            return self.file_of_src(name)
        if not (file := self.open(path)).only:
            raise PixmillError(f"{redacted(path)}: is a folder; give --labels a file")
        return file

    def file_of_src(self, name: str) -> Source:
        """SRC may be an archive, whose members no path leads to."""
        file = copy.copy(self.source)
        file.only = name
        return file
