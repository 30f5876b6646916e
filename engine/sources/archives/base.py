"""What an archive format provides, and what it is given."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import IO, Any, NamedTuple, Self, TypeAlias, TypeVar

from ...errors import PixmillError
from ...storage.urls import is_url
from ..base import Fault, Source

T = TypeVar("T")

_DISK_BUFFER, _STORE_BUFFER = 16 << 10, 2 << 20
_WIDEST_GAP, _LONGEST_REQUEST = 256 << 10, 8 << 20
_MOST_CURSORS = 4
_cursors: dict[Hashable, Any] = {}
_cursors_lock = Lock()


class Member(NamedTuple):
    start: int
    stop: int
    """Where it lies, in the format's own unit: bytes or rows."""
    size: int
    check: int
    """A CRC-32, of its content unless the format says otherwise."""
    kind: int = 0
    """The format's own: a compression method, or a column."""


Entry: TypeAlias = tuple[str, Member | Fault]


class Unreachable(Exception):
    """Carries an OSError through libraries that would take it for damage."""


@dataclass(eq=False)
class Archive(ABC):
    """It is listed in one process and read in others, so it must pickle."""

    source: Source
    name: str
    size: int
    version: int

    @abstractmethod
    def entries(self) -> Iterator[Entry]:
        """The files in it, under their names as stored. Raises if the archive is not whole."""

    @abstractmethod
    def read(self, members: list[Member]) -> list[bytes]:
        """They are sorted, and each continues those before it."""

    def fetch(self, members: list[Member]) -> list[bytes]:
        """`read`, with its errors explained."""
        with explained():
            return self.read(members)

    def continues(self, run: list[Member], member: Member) -> bool:
        """Whether to read it in one go with these."""
        return member.start - run[-1].stop <= _WIDEST_GAP and member.stop - run[0].start <= _LONGEST_REQUEST

    def narrowed(self, members: list[Member]) -> Self:
        """Without what only other members need."""
        return self

    def version_of(self, member: Member) -> int:
        return member.check

    def packed_size(self, member: Member) -> int:
        """The most that it can take up in the archive."""
        return self.size

    @property
    def path(self) -> str:
        return self.source.path(self.name)

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_RangeFile(self), _STORE_BUFFER if is_url(self.path) else _DISK_BUFFER)

    def read_range(self, start: int, stop: int) -> bytes:
        try:
            content = self.source.read_range(self.name, start, stop)
        except OSError as error:
            raise Unreachable(error) from None
        if len(content) < stop - start:
            raise changed()
        return content

    def slices(self, members: list[Member]) -> list[memoryview]:
        """Their stored bytes, from one request."""
        first = members[0].start
        content = memoryview(self.read_range(first, max(member.stop for member in members)))
        return [content[member.start - first : member.stop - first] for member in members]

    @contextmanager
    def cursor(self, make: Callable[[], T], purpose: Hashable = None) -> Iterator[T]:
        """A reader that outlasts the chunk, so that the next one goes on where this one stopped."""
        key = self.path, self.size, self.version, purpose
        with _cursors_lock:
            cursor = _cursors.pop(key, None)
        yield (cursor := cursor or make())
        with _cursors_lock:
            _cursors[key] = cursor
            if len(_cursors) > _MOST_CURSORS:
                del _cursors[next(iter(_cursors))]


class _RangeFile(io.RawIOBase):
    """Holds no descriptor and no connection, so it need not be closed."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._position = archive, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._archive.size)[whence]) < 0:
            raise OSError("it is too short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._archive.size - self._position))
        if count:
            buffer[:count] = self._archive.read_range(self._position, self._position + count)
        self._position += count
        return count


def damaged(cause: object) -> PixmillError:
    return PixmillError(f"the archive is damaged or truncated ({cause}); fetch it again")


def changed() -> PixmillError:
    return PixmillError("the archive has changed since it was listed; run again")


def refused(cause: str) -> Fault:
    return Fault(cause, is_outage=False)


@contextmanager
def explained() -> Iterator[None]:
    """OSError comes out only for an archive that cannot be reached, and PixmillError for damage."""
    try:
        yield
    except Unreachable as error:
        raise error.args[0] from None
    except (PixmillError, MemoryError):
        raise
    except Exception as error:  # each library has exceptions of its own, OSError among them
        raise damaged(" ".join(str(error).split()).rstrip(".") or type(error).__name__) from None
