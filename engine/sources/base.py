"""What every kind of SRC provides."""

import posixpath
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import compress
from operator import and_, not_
from typing import Any, NamedTuple, TypeAlias

from ..storage.places import is_clutter

ANYONE = 0o666
"""The mode of a file that no permission guards."""

Wanted: TypeAlias = Callable[[str], object]
Spread: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""`map`, perhaps over the workers: the function, its arguments and its results must pickle."""


def shared_mode(modes: Iterable[int]) -> int:
    """The widest permissions of a file that is made from files with all of these."""
    return reduce(and_, modes, ANYONE)


class Fault(NamedTuple):
    cause: str
    is_outage: bool = True
    """False for what is wrong in itself, and would be again."""


@dataclass
class Listing:
    """Files, sorted by name, as columns."""

    names: list[str] = field(default_factory=list)
    sizes: "array[int]" = field(default_factory=lambda: array("q"))
    mtimes: "array[int]" = field(default_factory=lambda: array("q"))
    """Or whatever else changes with a file's content."""
    inodes: "array[int]" = field(default_factory=lambda: array("Q"))
    modes: "array[int]" = field(default_factory=lambda: array("H"))
    """The widest permissions that a file made from it may have."""
    unreadable: dict[str, Fault] = field(default_factory=dict)
    """Files, and folders with a closing slash, that cannot be looked at."""
    unseen: list[str] = field(default_factory=list)
    """How the names begin that may be missing from the listing for that reason."""
    empty: dict[str, int] = field(default_factory=dict)
    """Folders with nothing visible in them, each with a closing slash, and their modification times."""
    archives: list[str] = field(default_factory=list)
    """The paths of the archives in SRC. They are inputs too, and so are never replaced."""
    indexes: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    """For each folder with shards that are named as a pack's are, what reads the `index.json` beside them."""
    ignored: int = 0
    ignored_suffixes: Counter[str] = field(default_factory=Counter)

    def add(self, name: str, size: int, mtime: int, inode: int, mode: int = ANYONE) -> None:
        self.names.append(name)
        self.sizes.append(size)
        self.mtimes.append(mtime)
        self.inodes.append(inode)
        self.modes.append(mode)

    def ignore(self, name: str) -> None:
        self.ignored += 1
        if not is_clutter(name):
            self.ignored_suffixes[posixpath.splitext(name)[1].lower()] += 1

    def lose(self, folder: str, fault: Fault) -> None:
        self.unreadable[folder or "./"] = fault
        self.unseen.append(folder)

    def take(self, is_taken: Wanted) -> "Listing":
        """Move some of the files into another listing."""
        taken, chosen = Listing(unseen=self.unseen), list(map(is_taken, self.names))
        for column in ("names", "sizes", "mtimes", "inodes", "modes"):
            values = getattr(self, column)
            getattr(taken, column).extend(compress(values, chosen))
            kept = values[:0]
            kept.extend(compress(values, map(not_, chosen)))
            setattr(self, column, kept)
        taken.unreadable = {name: self.unreadable.pop(name) for name in [*self.unreadable] if is_taken(name)}
        return taken


class Source(ABC):
    """Names are relative to `root`.

    A file that cannot be reached raises OSError, and a damaged member of an archive PixmillError.
    """

    root: str
    only: str
    """The name of SRC in `root`, if it is one file."""

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def archive_of(self, name: str) -> str | None:
        """The name of the archive in SRC that this file is a member of."""
        return None

    @property
    def home(self) -> str:
        """What the record knows this SRC by. Files of one folder share it, as their names cannot clash."""
        return self.root

    @abstractmethod
    def scan(self, is_wanted: Wanted, dst: str | None = None, spread: Spread = map) -> Listing:
        """`is_wanted` goes by a name's last part. DST is left out, if it lies inside."""

    def narrowed(self, names: list[str]) -> "Source":
        """A source that can read these files, and is small enough to travel to a worker with them."""
        return self

    def order(self, names: list[str]) -> Sequence[int]:
        """The indices of these files, in the order that is cheapest to read. Chunks are cut from it."""
        return range(len(names))

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    def read_range(self, name: str, start: int, stop: int) -> bytes:
        """`start` must lie in the file."""
        return self.read(name)[start:stop]

    @abstractmethod
    def file(self, name: str) -> str:
        """A path to the input on this machine, for a reader that seeks. It lasts until the next call."""

    @contextmanager
    def fetching(self, names: list[str], sizes: list[int]) -> Iterator[None]:
        """These files are about to be read, in this order."""
        yield

    @abstractmethod
    def has(self, name: str) -> bool: ...

    def can_read(self, name: str) -> bool:
        return self.has(name)
