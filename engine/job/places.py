"""Opening DST, and checking that a worker's machine sees the same SRC and DST as this one."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..codecs.formats import format_of
from ..errors import PixmillError
from ..sources import Source
from ..storage.destination import Destination
from ..storage.places import Location, plain
from ..storage.urls import is_url, redacted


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


def open_destination(location: Location, source: Source, overwrite: bool) -> Destination:
    """Writes nothing."""
    if is_url(dst := plain(location, "DST")):
        from ..storage.store_destination import StoreDestination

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
