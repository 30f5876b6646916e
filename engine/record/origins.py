"""Where recorded inputs came from: whether that is this SRC, and whether it is all there."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate

from ..errors import PixmillError
from ..sources import Listing, Source
from ..sources.base import Fault
from ..storage.destination import Destination
from ..storage.urls import is_url
from .entries import WHOLE, Entry, Home

_TICK = 20_000_000
"""In nanoseconds, how far the kernel's clock for files may lag."""
_UNMOUNTED = Fault("is empty, though its inputs were not deleted from it; mount it, or remove it")


def home_of(source: Source, destination: Destination) -> Home:
    if is_url(path := real_path(source.home)):
        return Home(path)
    relative = "" if is_url(destination.root) else os.path.relpath(path, real_path(destination.root))
    with suppress(OSError):  # a folder inside an archive has none
        status = os.stat(path)
        return Home(path, relative, status.st_dev, status.st_ino)
    return Home(path, relative)


def is_same_source(
    home: Home, dst: str, listing: Listing, recorded: Home | None, entries: Iterator[Entry]
) -> bool:
    """Whether `entries` were made from this SRC, wherever it lay then."""
    if recorded and recorded.path == home.path:
        return True
    if recorded and not is_url(recorded.path):
        is_same_folder = recorded.inode and (recorded.device, recorded.inode) == (home.device, home.inode)
        if is_same_folder or (recorded.relative and recorded.relative == home.relative):
            return True
        places = [recorded.path, f"{dst}/{recorded.relative}"] if recorded.relative else [recorded.path]
        if any(map(_may_exist, places)):
            return False
    found = dict(zip(listing.names, zip(listing.sizes, listing.mtimes, strict=True), strict=True))
    inputs = [entry for entry in entries if not entry.source.startswith(WHOLE)]
    if recorded and is_url(recorded.path):
        is_copy = any(found.get(each.source) == (each.size, each.mtime) for each in inputs)
        return is_copy and _is_empty(recorded.path)
    alike = [found[each.source][0] == each.size for each in inputs if each.source in found]
    if recorded:  # it may have gone anywhere, or be unmounted; and namesakes may have one size by chance
        return not inputs or 2 * sum(alike) >= len(alike) > 0
    return len(alike) == len(inputs) or any(alike)  # version 1 did not record the SRC


def _may_exist(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True


def _is_empty(url: str) -> bool:
    from ..storage.store import open_store

    with suppress(OSError, PixmillError):
        store = open_store(url)
        return not any(store.list()) and not store.look_up("")
    return False


def real_path(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)


def notice_unmounted(listing: Listing, entries: Mapping[str, Entry]) -> None:
    """Deleting renews a folder's time. One that was already empty when it held inputs is a mount point."""
    if not listing.empty:
        return
    last_seen: dict[str, int] = {}
    for name in entries.keys() - listing.names:
        folder = name.rpartition("/")[0]
        last_seen[folder] = max(last_seen.get(folder, 0), entries[name].proof.at)
    for folder, seen in sorted(last_seen.items()):
        for above in accumulate(f"{part}/" for part in folder.split("/")):
            if listing.empty.get(above, seen) + _TICK < seen and above not in listing.unreadable:
                listing.lose(above, _UNMOUNTED)
