"""SRC and DST as they are typed: paths, or URLs."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..errors import PixmillError
from ..media.formats import format_of
from .remote.urls import is_url, redacted
from .storage import Destination, Source

Location: TypeAlias = str | os.PathLike[str]


class Landmarks(NamedTuple):
    """Files by which a machine can tell that it sees the same SRC and DST, and may read them."""

    source: Source
    inputs: list[str]
    destination: Destination
    record: str | None
    """None if nothing will be written."""
    masks: str | None
    """A local folder, which may lie outside SRC."""

    def check(self) -> None:
        if not self._sees_an_input():
            unseen = self.source.root
        elif self.record and not self.destination.has(self.record):
            unseen = self.destination.root
        elif self.masks and not os.path.isdir(self.masks):
            unseen = self.masks
        else:
            return
        raise PixmillError(f"cannot see {unseen}; use a path that every node shares, or a URL such as s3://")

    def _sees_an_input(self) -> bool:
        """A denied input fails alone, unless all of these are."""
        for name in self.inputs[:-1]:
            with suppress(PermissionError):
                if self.source.can_read(name):
                    return True
        return self.source.can_read(self.inputs[-1])


def open_source(location: Location) -> Source:
    if not is_url(src := _plain(location)):
        return Source(src)
    from .remote.storage import StoreSource

    return StoreSource(src)


def open_destination(location: Location, source: Source, overwrite: bool) -> Destination:
    """Writes nothing."""
    if not (dst := _plain(location)):
        raise PixmillError("DST is empty; name a folder")
    if is_url(dst):
        from .remote.storage import StoreDestination

        destination: Destination = StoreDestination(dst, overwrite)
        is_folder, is_source = dst.endswith("/"), destination.root == source.root
    else:
        destination = Destination(str(Path(dst).absolute()), overwrite)
        is_folder = os.path.isdir(dst)
        is_source = is_folder and not is_url(source.root) and os.path.samefile(source.root, dst)
        if os.path.lexists(dst) and not is_folder:
            raise PixmillError(f"{dst}: is not a folder")
    shown = redacted(dst)
    if is_source and not source.only:
        raise PixmillError(f"{shown}: is SRC itself, and inputs are never replaced; choose another folder")
    if source.only and format_of(dst) and not is_folder:
        raise PixmillError(f"{shown}: DST is a folder, also for one file; name a folder, and give --format")
    return destination


def _plain(location: Location) -> str:
    """A `file://` URL is a path, and keeps a path's speed."""
    text = os.fspath(location)
    if spoilt := re.match(r"(s3a?|gs|gcs|az|abfs):/(?!/)", text):
        raise PixmillError(f"a URL begins with {spoilt[0]}/, not {spoilt[0]} as pathlib.Path makes it")
    return text.removeprefix("file://")


def relative(path: str, folder: str) -> str | None:
    """The way from `folder` down to `path`: empty if they are one, and None if there is none."""
    for resolve in (str,) if is_url(path) or is_url(folder) else (os.path.abspath, os.path.realpath):
        below, above = (resolve(each).rstrip("/") + "/" for each in (path, folder))
        if below.startswith(above):
            return below.removeprefix(above).rstrip("/")
    return None
