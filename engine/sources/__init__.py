"""SRC: listing its files in the parent, and reading them in a worker."""

import re

from ..options import MAX_PIXELS
from ..storage.places import Location, plain
from ..storage.urls import is_url
from .base import Listing, Source
from .folder import FolderSource
from .unpacked import UnpackedSource, is_archive

__all__ = ["Listing", "Source", "is_archive", "open_files", "open_source"]


def open_source(location: Location, max_pixels: int = MAX_PIXELS) -> Source:
    """Archives are seen as if unpacked, so a path may also lead into one: `export.zip/train`."""
    src = plain(location, "SRC")
    for end in re.finditer("/|$", src):
        path, inner = src[: end.start()], src[end.end() :].strip("/")
        if is_archive(path) and "::" not in path and (files := open_files(path)).only:
            from .archives.single import ArchiveSource

            return ArchiveSource(files, inner, max_pixels)
    return UnpackedSource(open_files(src), max_pixels)


def open_files(location: Location) -> Source:
    """An archive is a file like any other."""
    if not is_url(src := plain(location, "SRC")):
        return FolderSource(src)
    from .store import StoreSource

    return StoreSource(src)
