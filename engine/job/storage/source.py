"""SRC on a disk, and the walk that lists its inputs."""

import os
import stat
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from operator import not_
from pathlib import Path

from ...errors import PixmillError
from .destination import Destination, Status

_CLUTTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_MOST_DEPTH = 256


@dataclass
class Listing:
    """The inputs, sorted by name, as columns."""

    names: list[str] = field(default_factory=list)
    sizes: "array[int]" = field(default_factory=lambda: array("q"))
    mtimes: "array[int]" = field(default_factory=lambda: array("q"))
    inodes: "array[int]" = field(default_factory=lambda: array("Q"))
    unreadable: dict[str, str] = field(default_factory=dict)
    """Inputs and folders that cannot be looked at, with the cause."""
    ignored: int = 0

    def add(self, name: str, status: Status) -> None:
        self.names.append(name)
        self.sizes.append(status.st_size)
        self.mtimes.append(status.st_mtime_ns)
        self.inodes.append(status.st_ino)


def take(listing: Listing, is_taken: Callable[[str], object]) -> Listing:
    """Move some of a listing's files into another."""
    taken, chosen = Listing(), list(map(is_taken, listing.names))
    for column in ("names", "sizes", "mtimes", "inodes"):
        values = getattr(listing, column)
        getattr(taken, column).extend(compress(values, chosen))
        kept = values[:0]
        kept.extend(compress(values, map(not_, chosen)))
        setattr(listing, column, kept)
    taken.unreadable = {
        name: listing.unreadable.pop(name) for name in [*listing.unreadable] if is_taken(name)
    }
    return taken


class Source:
    """SRC: a folder tree, or one file."""

    def __init__(self, path: str) -> None:
        if not os.path.exists(path):
            raise PixmillError(f"{path}: no such file or folder" if path else "SRC is empty; name a folder")
        whole = str(Path(path).absolute())
        self.root, self.only = (whole, "") if os.path.isdir(path) else os.path.split(whole)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def read(self, name: str) -> bytes:
        with open(self.path(name), "rb", buffering=0) as file:
            return file.readall()

    def file(self, name: str) -> str:
        """A path to the input on this machine, for a reader that seeks. It lasts until the next call."""
        return self.path(name)

    @contextmanager
    def fetching(self, names: list[str], sizes: list[int]) -> Iterator[None]:
        """These inputs are about to be read, in this order."""
        yield

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def can_read(self, name: str) -> bool:
        return self.has(name)

    def scan(self, is_input: Callable[[str], object], destination: Destination) -> Listing:
        walk = _Walk(self, is_input, destination)
        if self.only:
            walk.look_at(self.only, is_input(self.only))
        else:
            walk.enter("", set(map(_identity, Path(self.root).resolve().parents)))
        return walk.found


@dataclass
class _Walk:
    """Links are followed, except to a folder that holds them, and to the destination."""

    source: Source
    is_input: Callable[[str], object]
    destination: Destination
    found: Listing = field(default_factory=Listing)

    def enter(self, folder: str, ancestors: set[tuple[int, int] | None]) -> None:
        path = self.source.path(folder)
        identity = _identity(path)
        # DST is looked up each time, since another shard may create it during the walk.
        if identity and (identity in ancestors or identity == _identity(self.destination.root)):
            return
        if folder.count("/") > _MOST_DEPTH:
            self.found.unreadable[folder] = f"lies more than {_MOST_DEPTH} folders deep; move it up"
            return
        try:
            with os.scandir(path) as entries:
                children = sorted(entry.name + "/" if _is_folder(entry) else entry.name for entry in entries)
        except OSError as error:
            self.found.unreadable[folder or "./"] = f"cannot list the folder: {error.strerror}"
            return
        for child in children:
            if child[-1] != "/":
                self.look_at(folder + child, child[0] != "." and self.is_input(child))
            elif is_clutter(child):
                self.found.ignored += sum(len(files) for _, _, files in os.walk(path + child))
            else:
                self.enter(folder + child, ancestors | {identity})

    def look_at(self, name: str, is_wanted: object) -> None:
        try:
            if is_wanted and stat.S_ISREG((status := os.stat(self.source.path(name))).st_mode):
                self.found.add(name, status)
            else:
                self.found.ignored += 1
        except FileNotFoundError:
            self.found.unreadable[name] = "is a link to a file that does not exist"
        except OSError as error:
            self.found.unreadable[name] = str(error.strerror)


def is_clutter(name: str) -> bool:
    """Whether it is hidden, or in a folder that is hidden or a system's own."""
    return "/." in f"/{name}" or not _CLUTTER_FOLDERS.isdisjoint(name.split("/")[:-1])


def _is_folder(entry: "os.DirEntry[str]") -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
