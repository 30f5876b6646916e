"""What has been done into DST: one hidden JSON Lines file for each shard. docs/safety.md has the format."""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from ..errors import PixmillError
from .shards import Shard
from .storage import Destination, Output, write_all

VERSION = 1
_FILE_NAME = re.compile(r"\.pixmill(?:-([0-9]+)of([0-9]+))?\.jsonl")
_ROWS_A_LINE = 1000
_DAMAGE = (ValueError, TypeError, AttributeError, OverflowError)
"""What a line of the wrong shape raises. It is skipped, and its inputs are done again."""


class Entry(NamedTuple):
    """An input as it was, how it was processed, and what came of it."""

    source: str
    size: int
    mtime: int
    fingerprint: str
    outputs: list[Output]


def record_files(destination: Destination) -> dict[Path, Shard]:
    matches = ((path, _FILE_NAME.fullmatch(path.name)) for path in Path(destination.root).glob(".pixmill*"))
    return {path: Shard(int(match[1] or 0), int(match[2] or 1)) for path, match in matches if match}


class Record:
    """The entries of one shard's inputs, whichever run made them. Used as a context, it may be written."""

    def __init__(self, destination: Destination, shard: Shard) -> None:
        self.entries: dict[str, Entry] = {}
        self.former: list[Entry] = []
        """Entries whose outputs may still exist, though no input counts on them."""
        self._destination, self._shard = destination, shard
        part = f"-{shard.part}of{shard.parts}" if shard.parts > 1 else ""
        self._path = Path(destination.path(f".pixmill{part}.jsonl"))
        self._intents: dict[int, dict[str, list[str]]] = {}
        """By stamp, the outputs that were declared for inputs which are not known to be done."""
        self._rows_read = 0
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._made_folder = not self._path.parent.exists()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._lock(self._path)
        try:
            for path, shard in record_files(self._destination).items():
                if path != self._path and shard.overlaps(self._shard):
                    with suppress(FileNotFoundError), path.open("rb") as other:
                        self._take(other, fcntl.LOCK_SH)
            self.load()
            self._tidy()
        except BaseException:
            self.__exit__(BaseException)
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """A run that did not start leaves nothing."""
        with self._held, suppress(OSError):
            if not self._path.stat().st_size:
                self._path.unlink()
                if error and self._made_folder:
                    self._path.parent.rmdir()

    def load(self) -> None:
        for path in record_files(self._destination):
            with suppress(FileNotFoundError), path.open("rb") as file:
                for line in _parsed(file, path):
                    with suppress(*_DAMAGE):
                        self._take_in(line)

    def declare(self, names: dict[str, list[str]]) -> int:
        """Say which outputs these inputs may be about to get, and return the stamp that they must bear."""
        now = time.time_ns()
        with suppress(OSError):
            os.utime(self._file.fileno(), ns=(now, now))
            now = os.fstat(self._file.fileno()).st_mtime_ns  # as this file system keeps it
        self._append({"stamp": now, "writing": names})
        self._intents.setdefault(now, {}).update(names)
        return now

    def add(self, stamp: int, entries: list[Entry]) -> None:
        self._finish(stamp, entries)
        self._append({"stamp": stamp, "done": entries})

    def clear_leftovers(self) -> None:
        """Remove the drafts of unfinished inputs, and remember the outputs that they did get."""
        for stamp, declared in self._intents.items():
            for source in filter(self._shard.holds, declared):
                with suppress(*_DAMAGE):
                    self._adopt(source, stamp, map(_inside, declared[source]))
        self._intents.clear()

    def _adopt(self, source: str, stamp: int, names: Iterable[str]) -> None:
        outputs = []
        for name in names:
            self._destination.clear_draft(name)
            for file, status in self._destination.files_at(name).items():
                if status.st_mtime_ns == stamp:
                    outputs.append(Output(file, status.st_size, stamp))
        if outputs:
            self.former.append(Entry(source, 0, 0, "", outputs))

    def _take_in(self, line: dict[str, Any]) -> None:
        self._destination.stamps.add(stamp := int(line.get("stamp", -1)))
        if "writing" in line:
            self._intents.setdefault(stamp, {}).update(line["writing"].items())
        self.former += self._read_entries(line.get("former", ()))
        self._finish(stamp, self._read_entries(line.get("done", ())))

    def _read_entries(self, rows: Iterable[Any]) -> list[Entry]:
        entries, stamps = [], self._destination.stamps
        for source, size, mtime, fingerprint, files in rows:
            outputs = []
            for name, length, stamp in files:
                outputs.append(Output(_inside(name), int(length), int(stamp)))
                stamps.add(stamp)
            if outputs and self._shard.holds(source):
                entries.append(Entry(str(source), size, mtime, str(fingerprint), outputs))
        self._rows_read += len(entries)
        return entries

    def _finish(self, stamp: int, entries: list[Entry]) -> None:
        declared = self._intents.get(stamp, {})
        for entry in entries:
            self._keep(entry)
            declared.pop(entry.source, None)

    def _keep(self, entry: Entry) -> None:
        if other := self.entries.get(entry.source):
            if other.outputs[0].mtime > entry.outputs[0].mtime:
                entry, other = other, entry
            if {output.name for output in other.outputs} - {output.name for output in entry.outputs}:
                self.former.append(other)
        self.entries[entry.source] = entry

    def _tidy(self) -> None:
        """Clear what killed runs left, and compact the record if much of it no longer counts."""
        unfinished = sum(
            self._shard.holds(source) for declared in self._intents.values() for source in declared
        )
        dead_rows = self._rows_read - len(self.entries) - len(self.former) + unfinished
        self.clear_leftovers()
        if 2 * dead_rows > len(self.entries):
            with suppress(OSError):  # a full disk, most likely; the long record serves as well
                self.compact()

    def compact(self) -> None:
        """Rewrite this shard's file with what still counts, and drop the files that it then replaces."""
        former = {entry.outputs[0]: entry for entry in self.former if any(map(self.is_intact, entry.outputs))}
        self.former = list(former.values())
        draft = self._path.with_suffix(".tmp")
        file = self._lock(draft)
        try:
            file.truncate(0)
            write_all(file.fileno(), _line({"pixmill": VERSION}))
            for key, rows in (("former", self.former), ("done", list(self.entries.values()))):
                for start in range(0, len(rows), _ROWS_A_LINE):
                    write_all(file.fileno(), _line({key: rows[start : start + _ROWS_A_LINE]}))
            os.fsync(file.fileno())
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)
        self._file = file
        for path, shard in record_files(self._destination).items():
            if path != self._path and self._shard.covers(shard):
                path.unlink()

    def is_intact(self, output: Output) -> bool:
        status = self._destination.status(output.name)
        return status is not None and (status.st_size, status.st_mtime_ns) == output[1:]

    def _append(self, line: dict[str, Any]) -> None:
        descriptor = self._file.fileno()
        if size := os.fstat(descriptor).st_size:
            before = b"" if os.pread(descriptor, 1, size - 1) == b"\n" else b"\n"  # ends a torn line
        else:
            before = _line({"pixmill": VERSION})
        write_all(descriptor, before + _line(line))

    def _lock(self, path: Path) -> IO[bytes]:
        file = self._held.enter_context(path.open("a+b", buffering=0))
        self._take(file, fcntl.LOCK_EX)
        return file

    def _take(self, file: IO[bytes], lock: int) -> None:
        try:
            fcntl.flock(file, lock | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise PixmillError(
                f"{self._destination.root}: another run is writing here; wait for it, "
                "or give each run its own --shard I/N with the same N"
            ) from None
        except OSError:
            pass  # some cluster file systems have no locks, and must still be usable


def _parsed(lines: Iterable[bytes], path: Path) -> Iterator[dict[str, Any]]:
    """The lines that are whole."""
    for text in lines:
        try:
            line = json.loads(text)
        except ValueError:
            continue
        if isinstance(line, dict):
            if line.get("pixmill", VERSION) != VERSION:
                raise PixmillError(f"{path}: was written by a newer pixmill; upgrade, or use another folder")
            yield line


def _inside(name: object) -> str:
    """A record may be damaged, and what it names may be pruned."""
    if not isinstance(name, str) or not name or "\0" in name or "/../" in f"/{name}/":
        raise ValueError(name)
    return name


def _line(content: dict[str, Any]) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"
