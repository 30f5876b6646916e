"""The inputs set against the record: what is left to do, in chunks, and what no longer belongs in DST."""

import os
from collections.abc import Iterator
from itertools import groupby
from typing import cast

import numpy as np

from .messages import Chunk
from .naming import folded, name_outputs, possible_outputs
from .record import Entry, Record
from .settings import GPU_DECODED, Route, Settings
from .shards import Shard
from .storage import Destination, Listing, Source, not_ours
from .summary import Failure

CHUNK_FILES, CHUNK_BYTES = 256, 64 << 20
CHUNKS_A_LANE = 4
"""At least, so that a small job spreads over all lanes and they finish together."""


class Agenda:
    def __init__(
        self, listing: Listing, settings: Settings, source: Source, destination: Destination
    ) -> None:
        self._listing, self._options = listing, settings.options
        self._source, self._destination = source, destination
        self._routes = cast(list[Route], list(map(settings.route, listing.names)))
        self._names = name_outputs(listing.names, self._routes, self._options.copies)
        self.todo: list[int] = []
        self.unchanged: list[Entry] = []
        self.refused: list[Failure] = []

    def compare(self, record: Record, shard: Shard) -> None:
        """Sort the shard's inputs into `todo`, `unchanged` and `refused`."""
        self.refused += (Failure(*pair) for pair in self._listing.unreadable.items() if shard.holds(pair[0]))
        for index, name in enumerate(self._listing.names):
            if entry := record.entries.get(name):
                self._compare(index, entry)
            elif shard.holds(name):
                self.todo.append(index)
        if self.todo and self._destination.may_replace:
            self._protect_inputs()

    def _compare(self, index: int, entry: Entry) -> None:
        first = self.outputs(index)
        name = entry.outputs[0].name
        if name not in first and name.rpartition("/")[0] not in first:
            self.todo.append(index)
            return
        is_current = self._is_same_work(index, entry)
        overwrite, stamps = self._destination.overwrite, self._destination.stamps
        for name, size, mtime in entry.outputs:
            if not (status := self._destination.status(name)):
                is_current = False
            elif status.st_mtime_ns != mtime:
                # A copy of DST has new times, and needs no work; but a later run's file is not this one.
                is_current &= status.st_size == size and not overwrite and status.st_mtime_ns not in stamps
            elif status.st_size != size:
                if status.st_size and not overwrite:  # edited with its time kept; a power cut leaves it empty
                    self.refused.append(Failure(entry.source, not_ours(name)))
                    return
                is_current = False
        if is_current:
            self.unchanged.append(entry)
        else:
            self.todo.append(index)

    def _is_same_work(self, index: int, entry: Entry) -> bool:
        fingerprint = (
            entry.fingerprint if self._options.exact else entry.fingerprint.removesuffix(GPU_DECODED)
        )
        now = self._listing.sizes[index], self._listing.mtimes[index], self._routes[index].fingerprint
        return (entry.size, entry.mtime, fingerprint) == now

    def _protect_inputs(self) -> None:
        """An output can be an input through a link, or where SRC lies inside DST."""
        inputs: dict[int, list[str]] = {}
        for inode, name in zip(self._listing.inodes, self._listing.names, strict=True):
            inputs.setdefault(inode, []).append(name)
        allowed = []
        for index in self.todo:
            clashes = (
                file
                for name in self.outputs(index)
                for file, status in self._destination.files_at(name).items()
                for source in inputs.get(status.st_ino, ())
                if _real(self._source.path(source)) == _real(self._destination.path(file))
            )
            if clash := next(clashes, None):
                cause = f"its output {clash} is an input, which is never replaced; choose another DST"
                self.refused.append(Failure(self._listing.names[index], cause))
            else:
                allowed.append(index)
        self.todo = allowed

    def sources(self) -> Iterator[str]:
        return map(self._listing.names.__getitem__, self.todo)

    def outputs(self, index: int) -> list[str]:
        return possible_outputs(self._names.targets[index], self._names.folders[index], self._options.copies)

    def planned(self) -> Iterator[tuple[str, list[str]]]:
        """Each input to do, with its outputs if it is what its name says."""
        for index in self.todo:
            yield self._listing.names[index], self.outputs(index)[: self._options.copies]

    def displaced(self) -> list[tuple[str, str]]:
        """The inputs to do that had to take another name, and that name."""
        indices = sorted(self._names.displaced.intersection(self.todo))
        return [(self._listing.names[index], self.outputs(index)[0]) for index in indices]

    def cut(self, lanes: int) -> list[list[int]]:
        """The inputs to do, chunk by chunk. Clips take longest, so they go first, and each alone."""
        clips = [index for index in self.todo if self._routes[index].kind == "clips"]
        others = [index for index in self.todo if self._routes[index].kind != "clips"]
        chunks = [[index] for index in sorted(clips, key=self._listing.sizes.__getitem__, reverse=True)]
        weights = np.maximum(np.array(self._listing.sizes)[others] / CHUNK_BYTES, 1 / CHUNK_FILES)
        most = min(1, weights.sum() / (CHUNKS_A_LANE * lanes))
        numbers = iter(((weights.cumsum() - weights) // most).tolist())
        return chunks + [list(chunk) for _, chunk in groupby(others, lambda _: next(numbers))]

    def chunk(self, indices: list[int]) -> Chunk:
        routes = [self._routes[index] for index in indices]
        return Chunk(
            kind=routes[0].kind,
            sources=[self._listing.names[index] for index in indices],
            sizes=[self._listing.sizes[index] for index in indices],
            formats=[route.format for route in routes],
            targets=[self._names.targets[index] for index in indices],
            folders=[self._names.folders[index] for index in indices],
            mtimes=[self._listing.mtimes[index] for index in indices],
            fingerprints=[route.fingerprint for route in routes],
        )

    def first_chunks(self) -> Iterator[Chunk]:
        """The first few inputs, each alone."""
        return (self.chunk([index]) for index in range(len(self._routes))[:8])

    def gone(self, record: Record) -> list[str]:
        """Recorded inputs that are no longer in SRC. One file says nothing of its neighbours."""
        unknown = tuple(name.removeprefix("./") for name in self._listing.unreadable)
        unlisted = set() if self._source.only else record.entries.keys() - self._listing.names
        return [name for name in unlisted if not name.startswith(unknown) and not self._source.has(name)]

    def stale(self, record: Record) -> list[str]:
        """Files that are as pixmill wrote them, and that no input accounts for."""
        gone = set(self.gone(record))
        entries = [*record.former, *(record.entries[name] for name in gone)]
        if not (
            intact := {each.name for entry in entries for each in entry.outputs if record.is_intact(each)}
        ):
            return []
        living = (entry for name, entry in record.entries.items() if name not in gone)
        kept = {output for entry in living for output in entry.outputs if output.name in intact}
        return sorted(intact - {output.name for output in kept if record.is_intact(output)})


def _real(path: str) -> str:
    return folded(os.path.realpath(path))
