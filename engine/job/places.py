"""SRC and DST as a pair: what may not be DST."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..codecs.formats import format_of
from ..errors import PixmillError
from ..parts import Part
from ..record.entries import Entry, Home, read_sections
from ..record.journal import open_journal
from ..record.origins import real_path
from ..sources import Source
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
    return is_same_file or bool(home and home.path == real_path(place.root))
