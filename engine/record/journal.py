"""The files that hold a record's lines, and the lock that keeps overlapping runs apart."""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any, Protocol, Self, TypeAlias

from ..errors import PixmillError
from ..parts import Part
from ..storage.destination import Destination
from ..storage.files import write_all
from ..storage.urls import is_url

VERSION = 2
STEM = r"\.pixmill(?:-([0-9]+)of([0-9]+))?"
"""How the name of each of a part's files begins."""

Line: TypeAlias = dict[str, Any]

_LOCKED: set[IO[bytes]] = set()


class Journal(Protocol):
    """One part's. Used as a context, it holds the lock and may be written."""

    has_stamps: bool
    """Whether outputs bear their run's stamp. If not, lines are read in the order they were written."""

    @property
    def is_scattered(self) -> bool:
        """Whether it has so many files that rewriting it pays."""

    def __enter__(self) -> Self: ...

    def __exit__(self, error: object, *_: object) -> None: ...

    def exists(self) -> bool:
        """Whether any part has written one."""

    def lines(self) -> Iterator[Line]:
        """Those of all parts that are whole."""

    def landmark(self) -> str:
        """The name of a file that is in DST for as long as the lock is held."""

    def stamp(self) -> int:
        """A time for this run's outputs."""

    def append(self, line: Line, is_urgent: bool = False) -> None:
        """An urgent line outlasts a power cut."""

    def flush(self) -> None:
        """Returns once what was appended is in DST."""

    def rewrite(self, lines: Iterable[Line]) -> None:
        """Put these in place of this part's lines, and of those of the parts that it covers."""


class FolderJournal:
    """One JSON Lines file for each part, under `flock`."""

    has_stamps, is_scattered = True, False

    def __init__(self, folder: str, part: Part) -> None:
        self._part = part
        self._path = Path(folder, f"{stem_of(part)}.jsonl")
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._made_folders = [folder for folder in self._path.parents if not folder.exists()]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._lock(self._path)
        try:
            for path, part in self._files().items():
                if path != self._path and part.overlaps(self._part):
                    with suppress(FileNotFoundError), path.open("rb") as other:
                        self._take(other, fcntl.LOCK_SH)
        except BaseException:
            self.__exit__(BaseException)
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """A run that did not start leaves nothing."""
        with self._held, suppress(OSError):
            if not os.fstat(self._file.fileno()).st_size:
                self._path.unlink()
                for folder in self._made_folders if error else ():
                    folder.rmdir()

    def exists(self) -> bool:
        return bool(self._files())

    def lines(self) -> Iterator[Line]:
        for path in self._files():
            with suppress(FileNotFoundError), path.open("rb") as file:
                yield from decoded(file, str(path))

    def landmark(self) -> str:
        return self._path.name

    def stamp(self) -> int:
        now = time.time_ns()
        with suppress(OSError):
            os.utime(self._file.fileno(), ns=(now, now))
            now = os.fstat(self._file.fileno()).st_mtime_ns  # as this file system keeps it
        return now

    def append(self, line: Line, is_urgent: bool = False) -> None:
        descriptor = self._file.fileno()
        size = os.fstat(descriptor).st_size
        is_torn = size and os.pread(descriptor, 1, size - 1) != b"\n"
        write_all(descriptor, b"\n" + encoded(line) if is_torn else encoded(line))
        if is_urgent:
            with suppress(OSError):  # some mounts cannot
                os.fsync(descriptor)

    def flush(self) -> None:
        """Nothing is held back."""

    def rewrite(self, lines: Iterable[Line]) -> None:
        fresh = self._path.with_suffix(".tmp")
        file = self._lock(fresh)
        try:
            file.truncate(0)
            for line in lines:
                write_all(file.fileno(), encoded(line))
            os.fsync(file.fileno())
            fresh.replace(self._path)
        finally:
            fresh.unlink(missing_ok=True)
        self._file = file
        for path, part in self._files().items():
            if path != self._path and self._part.covers(part):
                path.unlink()

    def _files(self) -> dict[Path, Part]:
        paths = self._path.parent.glob(".pixmill*")
        matches = ((path, re.fullmatch(rf"{STEM}\.jsonl", path.name)) for path in paths)
        return {path: part_in(match) for path, match in matches if match}

    def _lock(self, path: Path) -> IO[bytes]:
        file = self._held.enter_context(path.open("a+b", buffering=0))
        self._take(file, fcntl.LOCK_EX)
        _LOCKED.add(file)
        self._held.callback(_LOCKED.discard, file)
        return file

    def _take(self, file: IO[bytes], lock: int) -> None:
        try:
            fcntl.flock(file, lock | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise another_run(str(self._path.parent)) from None
        except OSError:
            pass  # some cluster file systems have no locks, and must still be usable


def open_journal(destination: Destination, part: Part) -> Journal:
    if not is_url(destination.root):
        return FolderJournal(destination.root, part)
    from ..storage.store_destination import StoreDestination
    from .store_journal import StoreJournal

    assert isinstance(destination, StoreDestination)
    return StoreJournal(destination.store, part)


def _let_go_of_locks() -> None:
    """A forked process shares its parent's locks, and would hold them for as long as it lives."""
    while _LOCKED:
        _LOCKED.pop().close()


os.register_at_fork(after_in_child=_let_go_of_locks)


def stem_of(part: Part) -> str:
    return f".pixmill-{part.part}of{part.parts}" if part.parts > 1 else ".pixmill"


def part_in(name: re.Match[str]) -> Part:
    return Part(int(name[1] or 0), int(name[2] or 1))


def another_run(place: str) -> PixmillError:
    return PixmillError(
        f"{place}: another run is writing here; wait for it, "
        "or give each run its own --shard I/N with the same N"
    )


def decoded(texts: Iterable[bytes], file: str) -> Iterator[Line]:
    """The lines that are whole, whatever ends an editor has given them."""
    for text in chain.from_iterable(map(bytes.splitlines, texts)):
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if isinstance(line, dict) and isinstance(version := line.get("pixmill", VERSION), int | float | str):
            if version not in range(1, VERSION + 1):
                raise PixmillError(f"{file}: was written by a newer pixmill; upgrade, or use another folder")
            yield line


def encoded(line: Line) -> bytes:
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"
