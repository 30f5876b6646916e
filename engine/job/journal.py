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
from ..storage.destination import write_all

VERSION = 1
STEM = r"\.pixmill(?:-([0-9]+)of([0-9]+))?"
"""How the name of each of a shard's files begins."""

Line: TypeAlias = dict[str, Any]


class Journal(Protocol):
    """One shard's. Used as a context, it holds the lock and may be written."""

    has_stamps: bool
    """Whether outputs bear their chunk's stamp. If not, lines are read in the order they were written."""

    @property
    def is_scattered(self) -> bool:
        """Whether it has so many files that rewriting it pays."""

    def __enter__(self) -> Self: ...

    def __exit__(self, error: object, *_: object) -> None: ...

    def exists(self) -> bool:
        """Whether any shard has written one."""

    def lines(self) -> Iterator[Line]:
        """Those of all shards that are whole."""

    def landmark(self) -> str:
        """The name of a file that is in DST for as long as the lock is held."""

    def declare(self, names: dict[str, list[str]]) -> int:
        """Note the outputs that inputs may be about to get, and return the stamp for them."""

    def append(self, line: Line) -> None: ...

    def flush(self) -> None:
        """Returns once what was appended is in DST."""

    def rewrite(self, lines: Iterable[Line]) -> None:
        """Put these in place of this shard's lines, and of those of the shards that it covers."""


class FolderJournal:
    """One JSON Lines file for each shard, under `flock`."""

    has_stamps, is_scattered = True, False

    def __init__(self, folder: str, shard: Part) -> None:
        self._shard = shard
        self._path = Path(folder, f"{stem_of(shard)}.jsonl")
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._made_folder = not self._path.parent.exists()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._lock(self._path)
        try:
            for path, shard in self._files().items():
                if path != self._path and shard.overlaps(self._shard):
                    with suppress(FileNotFoundError), path.open("rb") as other:
                        self._take(other, fcntl.LOCK_SH)
        except BaseException:
            self.__exit__(BaseException)
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """A run that did not start leaves nothing."""
        with self._held, suppress(OSError):
            if os.pread(self._file.fileno(), len(HEADER) + 1, 0) in (b"", HEADER):
                self._path.unlink()
                if error and self._made_folder:
                    self._path.parent.rmdir()

    def exists(self) -> bool:
        return bool(self._files())

    def lines(self) -> Iterator[Line]:
        for path in self._files():
            with suppress(FileNotFoundError), path.open("rb") as file:
                yield from decoded(file, str(path))

    def landmark(self) -> str:
        return self._path.name

    def declare(self, names: dict[str, list[str]]) -> int:
        now = time.time_ns()
        with suppress(OSError):
            os.utime(self._file.fileno(), ns=(now, now))
            now = os.fstat(self._file.fileno()).st_mtime_ns  # as this file system keeps it
        self.append({"stamp": now, "writing": names})
        return now

    def append(self, line: Line) -> None:
        descriptor = self._file.fileno()
        if size := os.fstat(descriptor).st_size:
            before = b"" if os.pread(descriptor, 1, size - 1) == b"\n" else b"\n"  # ends a torn line
        else:
            before = HEADER
        write_all(descriptor, before + encoded(line))

    def flush(self) -> None:
        """Nothing is held back."""

    def rewrite(self, lines: Iterable[Line]) -> None:
        draft = self._path.with_suffix(".tmp")
        file = self._lock(draft)
        try:
            file.truncate(0)
            write_all(file.fileno(), HEADER)
            for line in lines:
                write_all(file.fileno(), encoded(line))
            os.fsync(file.fileno())
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)
        self._file = file
        for path, shard in self._files().items():
            if path != self._path and self._shard.covers(shard):
                path.unlink()

    def _files(self) -> dict[Path, Part]:
        paths = self._path.parent.glob(".pixmill*")
        matches = ((path, re.fullmatch(rf"{STEM}\.jsonl", path.name)) for path in paths)
        return {path: shard_in(match) for path, match in matches if match}

    def _lock(self, path: Path) -> IO[bytes]:
        file = self._held.enter_context(path.open("a+b", buffering=0))
        self._take(file, fcntl.LOCK_EX)
        return file

    def _take(self, file: IO[bytes], lock: int) -> None:
        try:
            fcntl.flock(file, lock | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise another_run(str(self._path.parent)) from None
        except OSError:
            pass  # some cluster file systems have no locks, and must still be usable


def stem_of(shard: Part) -> str:
    return f".pixmill-{shard.part}of{shard.parts}" if shard.parts > 1 else ".pixmill"


def shard_in(name: re.Match[str]) -> Part:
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
        if isinstance(line, dict):
            if line.get("pixmill", VERSION) != VERSION:
                raise PixmillError(f"{file}: was written by a newer pixmill; upgrade, or use another folder")
            yield line


def encoded(line: Line) -> bytes:
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"


HEADER = encoded({"pixmill": VERSION})
