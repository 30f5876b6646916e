"""Listing one archive. This runs in a worker."""

from dataclasses import dataclass, field
from importlib import import_module

from ...codecs.formats import format_of
from ...errors import PixmillError, explain
from ...storage.places import is_clutter
from ..base import ANYONE, Fault, Source
from ..unpacked import ARCHIVE_FORMATS, is_archive
from .base import Archive, Member, explained, refused
from .limits import FREE_BYTES, most_bytes
from .names import is_safe, tidy


@dataclass(eq=False)
class Contents:
    archive: Archive
    members: dict[str, Member | Fault] = field(default_factory=dict)
    """By their tidy names, which are safe."""
    unsafe: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Clutter, and members that a later one of the same name replaces."""
    folder: str = ""
    """Where in SRC it is seen unpacked."""
    mode: int = ANYONE


def open_archive(source: Source, name: str, size: int, version: int) -> Archive:
    format = next(format for format, suffixes in ARCHIVE_FORMATS.items() if name.lower().endswith(suffixes))
    archive: Archive = import_module(f".{format}", __package__).Reader(source, name, size, version)
    return archive


def list_contents(archive: Archive, max_pixels: int) -> Contents | Fault:
    contents = Contents(archive)
    try:
        with explained():
            for stored_name, member in archive.entries():
                if not is_safe(name := tidy(stored_name)):
                    contents.unsafe.append(name)
                    continue
                if is_clutter(name) or name in contents.members:
                    contents.ignored.append(name)
                if not is_clutter(name):
                    contents.members[name] = _admitted(name, member, archive, max_pixels)
    except PixmillError as error:
        return refused(str(error))
    except (OSError, MemoryError) as error:
        return Fault(explain(error))
    return contents


def _admitted(name: str, member: Member | Fault, archive: Archive, max_pixels: int) -> Member | Fault:
    if is_archive(name):
        return refused("is an archive inside an archive; unpack the outer one")
    if isinstance(member, Member) and member.size > FREE_BYTES:
        most = most_bytes(format_of(name), archive.packed_size(member), max_pixels)
        if member.size > most:
            return refused(
                f"inflates to {member.size:,} bytes, past this member's limit of {most:,}; "
                "if that is right, unpack the archive"
            )
    return member
