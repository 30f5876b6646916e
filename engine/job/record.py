"""What has been done into DST, by whichever run. docs/safety.md has the format."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from sys import intern
from typing import Any, NamedTuple, Self

from ..errors import PixmillError
from ..parts import Part
from ..storage.destination import Destination, Output
from ..storage.urls import is_url
from .journal import FolderJournal, Journal, Line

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


class Record:
    """The entries of one shard's inputs, whichever run made them. Used as a context, it may be written."""

    def __init__(self, destination: Destination, shard: Part) -> None:
        self.entries: dict[str, Entry] = {}
        self.former: list[Entry] = []
        """Entries whose outputs may still exist, though no input counts on them."""
        self.journal = _journal_in(destination, shard)
        self._destination, self._shard = destination, shard
        self._intents: dict[int, dict[str, list[str]]] = {}
        """By stamp, the outputs that were declared for inputs which are not known to be done."""
        self._rows_read = 0

    def __enter__(self) -> Self:
        self.journal.__enter__()
        try:
            self.load()
            self._tidy()
        except BaseException:
            self.__exit__(BaseException)
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            left_nothing = error is PixmillError and not (self.entries or self.former or self._intents)
            if left_nothing or (self.journal.is_scattered and not error):
                with suppress(OSError):
                    self.compact()
        finally:
            self.journal.__exit__(error)

    def load(self) -> None:
        for line in self.journal.lines():
            with suppress(*_DAMAGE):
                self._take_in(line)

    def declare(self, names: dict[str, list[str]]) -> int:
        """Say which outputs these inputs may be about to get, and return the stamp that they must bear."""
        stamp = self.journal.declare(names)
        self._intents.setdefault(stamp, {}).update(names)
        return stamp

    def add(self, stamp: int, entries: list[Entry]) -> None:
        self._finish(stamp, entries)
        self.journal.append({"stamp": stamp, "done": entries})

    def clear_leftovers(self) -> None:
        """Remove the drafts of unfinished inputs, and remember the outputs that they did get."""
        for stamp, declared in self._intents.items():
            with suppress(*_DAMAGE):
                self._adopt(stamp, {each: declared[each] for each in declared if self._shard.holds(each)})
        self._intents.clear()
        self._destination.refresh()

    def _adopt(self, stamp: int, declared: dict[str, list[str]]) -> None:
        found = self._destination.leftovers([_inside(n) for names in declared.values() for n in names], stamp)
        adopted = [
            Entry(source, 0, 0, "", outputs)
            for source, names in declared.items()
            if (outputs := [output for name in names for output in found[name]])
        ]
        self.former += adopted
        if adopted and not self.journal.has_stamps:
            self.journal.append({"former": adopted})

    def _take_in(self, line: Line) -> None:
        self._destination.stamps.add(stamp := int(line.get("stamp", -1)))
        if "writing" in line:
            self._intents.setdefault(stamp, {}).update(line["writing"].items())
        self.former += self._read_entries(line.get("former", ()))
        self._finish(stamp, self._read_entries(line.get("done", ())))

    def _read_entries(self, rows: Iterable[Any]) -> list[Entry]:
        """Equal texts become one object: there may be millions of rows."""
        entries, stamps = [], self._destination.stamps
        for source, size, mtime, fingerprint, files in rows:
            outputs = []
            for name, length, stamp in files:
                outputs.append(Output(_inside(source if name == source else name), int(length), int(stamp)))
                stamps.add(stamp)
            if outputs and self._shard.holds(source):
                entries.append(Entry(str(source), size, mtime, intern(fingerprint), outputs))
        self._rows_read += len(entries)
        return entries

    def _finish(self, stamp: int, entries: list[Entry]) -> None:
        declared = self._intents.get(stamp, {})
        for entry in entries:
            self._keep(entry)
            declared.pop(entry.source, None)
        if not declared:
            self._intents.pop(stamp, None)  # an emptied dict keeps its room

    def _keep(self, entry: Entry) -> None:
        if other := self.entries.get(entry.source):
            if self.journal.has_stamps and other.outputs[0].mtime > entry.outputs[0].mtime:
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
        """Rewrite this shard's lines with what still counts."""
        former = {entry.outputs[0]: entry for entry in self.former if any(map(self.is_intact, entry.outputs))}
        self.former = list(former.values())
        self.journal.rewrite(self._lines())

    def _lines(self) -> Iterator[Line]:
        for key, rows in (("former", self.former), ("done", list(self.entries.values()))):
            for start in range(0, len(rows), _ROWS_A_LINE):
                yield {key: rows[start : start + _ROWS_A_LINE]}

    def is_intact(self, output: Output) -> bool:
        status = self._destination.status(output.name)
        return status is not None and (status.st_size, status.st_mtime_ns) == output[1:]


def _journal_in(destination: Destination, shard: Part) -> Journal:
    if not is_url(destination.root):
        return FolderJournal(destination.root, shard)
    from ..storage.store_destination import StoreDestination
    from .store_journal import StoreJournal

    assert isinstance(destination, StoreDestination)
    return StoreJournal(destination.store, shard)


def _inside(name: object) -> str:
    """A record may be damaged, and what it names may be pruned."""
    if not isinstance(name, str) or not name or "\0" in name or "/../" in f"/{name}/":
        raise ValueError(name)
    return name
