"""Putting the members of archives into a listing."""

import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from posixpath import basename

from ..base import Fault, Listing, Source, Spread, Wanted
from ..unpacked import is_archive
from .base import refused
from .contents import Contents, list_contents, open_archive
from .members import Members, Place
from .names import defused
from .placing import folder_of, is_picture, place_archives

_UNSAFE = refused("its name is too long, or could lead outside DST; rename it in the archive")
_PACK_SHARD = re.compile(r"(.*/|)shard-\d{6}\.tar")


def merge_archives(
    files: Source, listing: Listing, is_wanted: Wanted, spread: Spread, max_pixels: int
) -> Members:
    """Replaces the archives in `listing` by their members."""
    for name in listing.take(_earlier_packs(files, listing).__contains__).names:
        listing.ignore(name)
    archives = list(list_archives(files, listing, spread, max_pixels))
    place_archives(archives, files, listing, is_wanted)
    return add_members(listing, archives, is_wanted)


def list_archives(files: Source, listing: Listing, spread: Spread, max_pixels: int) -> Iterator[Contents]:
    """Takes them out of `listing`, which is told of those that fail."""
    found = listing.take(is_archive)
    listing.archives = list(map(files.path, found.names))
    for shard in filter(None, map(_PACK_SHARD.fullmatch, found.names)):
        listing.indexes[shard[1]] = partial(files.read, f"{shard[1]}index.json")
    archives = list(map(partial(open_archive, files), found.names, found.sizes, found.mtimes))
    listed = spread(partial(list_contents, max_pixels=max_pixels), archives) if archives else ()
    for name, mode, contents in zip(found.names, found.modes, listed, strict=True):
        if isinstance(contents, Fault):
            found.unreadable[name] = contents
        else:
            contents.mode = mode
            yield contents
    listing.unreadable |= found.unreadable
    listing.unseen += sorted(set(map(folder_of, found.unreadable)))


def add_members(listing: Listing, archives: list[Contents], is_wanted: Wanted) -> Members:
    members, plain = Members(), {*listing.names, *listing.unreadable}
    for contents in archives:
        archive = contents.archive
        members.folders[archive] = contents.folder
        for inner, member in contents.members.items():
            if (name := contents.folder + inner) in plain or name in members.places:
                listing.ignore(name)
                continue
            members.places[name] = Place(archive, member)
            if not (is_wanted(basename(name)) or is_archive(name)):
                listing.ignore(name)
            elif isinstance(member, Fault):
                listing.unreadable[name] = member
            else:
                listing.add(name, member.size, archive.version_of(member), 0, contents.mode)
        _account_for_the_rest(listing, contents, is_wanted)
    _sort(listing)
    return members


def _account_for_the_rest(listing: Listing, contents: Contents, is_wanted: Wanted) -> None:
    for inner in contents.unsafe:
        if is_wanted(basename(inner)) or "\0" in inner:
            listing.unreadable[f"{contents.archive.name}:{defused(inner)}"] = _UNSAFE
        else:
            listing.ignored += 1
    for inner in contents.ignored:
        listing.ignore(inner)
    name = contents.archive.name
    if not (contents.members or contents.unsafe or contents.ignored or name in listing.unreadable):
        listing.ignore(name)


def _sort(listing: Listing) -> None:
    order = sorted(range(len(listing.names)), key=listing.names.__getitem__)
    listing.names = [listing.names[index] for index in order]
    for column in (listing.sizes, listing.mtimes, listing.inodes, listing.modes):
        column[:] = array(column.typecode, map(column.__getitem__, order))


def _earlier_packs(files: Source, listing: Listing) -> set[str]:
    """The shards that pixmill wrote to a folder inside SRC, unless SRC holds nothing else to read."""
    folders = {name: found[1] for name in listing.names if (found := _PACK_SHARD.fullmatch(name))}
    packs = {folder for folder in set(folders.values()) if folder and _is_pack(files, folder)}
    shards = {name for name, folder in folders.items() if folder in packs}
    others = (name for name in listing.names if name not in shards)
    return shards if any(is_picture(name) or is_archive(name) for name in others) else set()


def _is_pack(files: Source, folder: str) -> bool:
    with suppress(OSError):
        return b'"pixmill"' in files.read_range(f"{folder}index.json", 0, 32)
    return False
