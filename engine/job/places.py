"""SRC and DST as a pair: what may not be DST, and which SRC a recorded output was made from."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..codecs.formats import format_of
from ..errors import PixmillError
from ..parts import Part
from ..record.entries import WHOLE, Entry, Home, read_sections
from ..record.journal import open_journal
from ..sources import Listing, Source
from ..steps import find_step, parse_step
from ..storage.destination import Destination
from ..storage.folder_destination import FolderDestination
from ..storage.places import Location, plain
from ..storage.urls import is_url, redacted

_ROWS_TRIED = 50


def open_destination(location: Location, source: Source, overwrite: bool) -> Destination:
    """Writes nothing."""
    destination, shown = _open(dst := plain(location, "DST"), overwrite), redacted(dst)
    if is_url(dst):
        is_folder, is_source = dst.endswith("/"), destination.root == source.root
    else:
        is_folder = os.path.isdir(dst)
        is_source = is_folder and os.path.isdir(source.root) and os.path.samefile(source.root, dst)
        if os.path.lexists(dst) and not is_folder:
            raise PixmillError(f"{dst}: is not a folder")
    if is_source and not source.only:
        raise PixmillError(f"{shown}: is SRC itself, and inputs are never replaced; choose another folder")
    if source.only and format_of(dst) and not is_folder:
        raise PixmillError(f"{shown}: DST is a folder, also for one file; name a folder, and give --format")
    if isinstance(location, str) and not is_folder and _reads_as_step(location):
        raise PixmillError(
            f"{shown}: is a step, and DST must come before the steps; for such a folder write ./{shown}"
        )
    return destination


def _open(place: str, overwrite: bool = False) -> Destination:
    if not is_url(place):
        return FolderDestination(str(Path(place).absolute()), overwrite)
    from ..storage.store_destination import StoreDestination

    return StoreDestination(place, overwrite)


def _reads_as_step(text: str) -> bool:
    name, colon, _ = text.partition(":")
    with suppress(PixmillError):
        return bool(find_step(name) if colon else parse_step(text))
    return False


def check_direction(src: str, destination: Destination) -> None:
    """If SRC has a record whose inputs lie in DST, the two have been swapped."""
    is_swapped = False
    with suppress(OSError, PixmillError):
        sections = read_sections(open_journal(_open(src), Part()).lines(), Part())
        rows = ((section.home, entry) for section in sections for entry in section.done)
        is_swapped = any(_came_from(destination, home, entry) for home, entry in islice(rows, _ROWS_TRIED))
    if is_swapped:
        raise PixmillError(
            f"{redacted(src)} was made from {destination.root}, whose files would be replaced: SRC and DST "
            "are swapped. Give SRC first, or choose another DST"
        )


def _came_from(place: Destination, home: Home | None, entry: Entry) -> bool:
    status = place.status(entry.source)
    if not status:
        return False
    is_same_file = (status.st_size, status.st_mtime_ns) == (entry.size, entry.mtime)
    return is_same_file or bool(home and home.path == _real(place.root))


def home_of(source: Source, destination: Destination) -> Home:
    if is_url(path := _real(source.home)):
        return Home(path)
    relative = "" if is_url(destination.root) else os.path.relpath(path, _real(destination.root))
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
        has_moved = is_same_folder or (recorded.relative and recorded.relative == home.relative)
        places = [recorded.path, f"{dst}/{recorded.relative}"] if recorded.relative else [recorded.path]
        return bool(has_moved) or not any(map(_may_exist, places))
    found = dict(zip(listing.names, zip(listing.sizes, listing.mtimes, strict=True), strict=True))
    inputs = [entry for entry in entries if not entry.source.startswith(WHOLE)]
    if recorded:
        is_copy = any(found.get(each.source) == (each.size, each.mtime) for each in inputs)
        return is_copy and _is_empty(recorded.path)
    # Version 1 did not record the SRC, so its inputs must tell.
    sizes = [(found[each.source][0], each.size) for each in inputs if each.source in found]
    return len(sizes) == len(inputs) or any(now == then for now, then in sizes)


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


def _real(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)
