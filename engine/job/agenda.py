"""The inputs set against the record: what is left to do, in chunks, and what no longer belongs in DST."""

from collections.abc import Iterator
from itertools import filterfalse, groupby
from typing import TYPE_CHECKING, cast

import numpy as np

from ..parts import Part
from ..settings import GPU_DECODED, Route, digest
from ..sources import Listing
from ..storage.destination import not_ours
from ..storage.places import is_clutter
from .guard import InputGuard
from .messages import Chunk, Setup
from .naming import folded, label_outputs, name_outputs, possible_outputs
from .record import Entry, Record
from .summary import Failure
from .tasks.base import Sink

if TYPE_CHECKING:
    from ..labels.base import Ticket
    from ..labels.labelling import Labelling

CHUNK_FILES, CHUNK_BYTES = 256, 64 << 20
CHUNKS_A_LANE = 4
"""At least, so that a small job spreads over all lanes and they finish together."""


class Agenda:
    def __init__(self, listing: Listing, setup: Setup, labelling: "Labelling | None" = None) -> None:
        settings, self._source, self._destination = setup[:3]
        self._listing, self._options, self.names = listing, settings.options, listing.names
        self._labelling = labelling if labelling and labelling.sets else None
        self._routes = cast(list[Route], list(map(settings.route, listing.names)))
        self._names = name_outputs(listing.names, self._routes, self._options.copies)
        self.todo: list[int] = []
        self.unchanged: list[Entry] = []
        self.refused: list[Failure] = []
        self.sink: Sink | None = None
        self.wholes: set[str] = set()
        """What stands in the record for this run's outputs that belong to no one input."""

    def take_all(self) -> None:
        """For a pack or a survey, which no input can be left out of."""
        self.refused = [Failure(name, fault.cause) for name, fault in self._listing.unreadable.items()]
        self.todo = list(range(len(self.names)))

    def compare(self, record: Record, shard: Part) -> None:
        """Sort the shard's inputs into `todo`, `unchanged` and `refused`."""
        self.refused += (Failure(n, f.cause) for n, f in self._listing.unreadable.items() if shard.holds(n))
        unfit = self._unfit_for_labels() if self._labelling else {}
        for index, name in enumerate(self._listing.names):
            if name in unfit:
                self.refused += [Failure(name, unfit[name])] * shard.holds(name)
            elif entry := record.entries.get(name):
                self._compare(index, entry)
            elif shard.holds(name):
                self.todo.append(index)
        if self.todo and (self._destination.may_replace or self._options.dry_run):
            self._refuse_obstructed()

    def _unfit_for_labels(self) -> dict[str, str]:
        unfit, owners = {}, dict(zip(map(folded, self._names.targets), self.names, strict=True))
        for index, name in enumerate(self.names):
            if self._routes[index].kind == "clips" and any(
                each.is_positional for each in self._tickets(index)
            ):
                unfit[name] = "labels belong to images; write its frames with --format png, and label those"
            for label in self._label_outputs(index):
                if (owner := owners.setdefault(folded(label), name)) != name:
                    unfit[name] = f"its labels would go to {label}, which {owner} needs too; rename one"
        return unfit

    def _tickets(self, index: int) -> tuple["Ticket", ...]:
        return self._labelling.tickets(self.names[index]) if self._labelling else ()

    def _fingerprint(self, index: int) -> str:
        plain = self._routes[index].fingerprint
        return (
            digest(plain, *(ticket.version for ticket in self._tickets(index))) if self._labelling else plain
        )

    def whole_fingerprint(self) -> str:
        """Changes with any input, and with what is done to it."""
        listing, fingerprints = self._listing, map(self._fingerprint, range(len(self.names)))
        return digest(listing.names, listing.sizes, listing.mtimes, *fingerprints)

    def _compare(self, index: int, entry: Entry) -> None:
        first = self.outputs(index)
        name = entry.outputs[0].name
        if name not in first and name.rpartition("/")[0] not in first:
            self.todo.append(index)
            return
        is_current = self._is_same_work(index, entry)
        overwrite = self._destination.overwrite
        for name, size, mtime in entry.outputs:
            if not (status := self._destination.status(name)):
                is_current = False
            elif status.st_mtime_ns != mtime:
                is_current &= self._destination.is_copy(status, size)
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
        now = self._listing.sizes[index], self._listing.mtimes[index], self._fingerprint(index)
        return (entry.size, entry.mtime, fingerprint) == now

    def _refuse_obstructed(self) -> None:
        guard, allowed = self._guard(), []
        for index in self.todo:
            if cause := self._obstacle(index, guard):
                self.refused.append(Failure(self.names[index], cause))
            else:
                allowed.append(index)
        self.todo = allowed

    def _obstacle(self, index: int, guard: InputGuard) -> str | None:
        """Someone else's file is found by the worker as it writes, which a dry run must foresee."""
        labels, destination = self._label_outputs(index), self._destination
        for clash in filter(None, map(guard.input_at, self.outputs(index) + labels)):
            return f"its output {clash} is an input, which is never replaced; choose another DST"
        for name in self._likely_outputs(index) if self._options.dry_run else ():
            for file, status in destination.files_at(name).items():
                if destination.is_guarded(status) and not is_clutter(file):
                    return not_ours(file)
        return None

    def _guard(self) -> InputGuard:
        return InputGuard(self._listing, self._source, self._destination)

    def sources(self) -> Iterator[str]:
        return map(self._listing.names.__getitem__, self.todo)

    def outputs(self, index: int) -> list[str]:
        return possible_outputs(self._names.targets[index], self._names.folders[index], self._options.copies)

    def _label_outputs(self, index: int) -> list[str]:
        return label_outputs(self._tickets(index), self._names.targets[index], self._options.copies)

    def _likely_outputs(self, index: int) -> list[str]:
        """If the input is what its name says."""
        return self.outputs(index)[: self._options.copies] + self._label_outputs(index)

    def planned(self) -> Iterator[tuple[str, list[str]]]:
        return ((self.names[index], self._likely_outputs(index)) for index in self.todo)

    def displaced(self) -> list[tuple[str, str]]:
        """The inputs to do that had to take another name, and that name."""
        indices = sorted(self._names.displaced.intersection(self.todo))
        return [(self._listing.names[index], self.outputs(index)[0]) for index in indices]

    def clips(self) -> list[int]:
        return [index for index in self.todo if self._routes[index].kind == "clips"]

    def cut(self, lanes: int, most_files: int = CHUNK_FILES) -> list[list[int]]:
        """The inputs to do, chunk by chunk. Clips take longest, so they go first, and each alone."""
        others = [index for index in self.todo if self._routes[index].kind != "clips"]
        chunks = [
            [index] for index in sorted(self.clips(), key=self._listing.sizes.__getitem__, reverse=True)
        ]
        weights = np.maximum(np.array(self._listing.sizes)[others] / CHUNK_BYTES, 1 / most_files)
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
            fingerprints=list(map(self._fingerprint, indices)),
            places=indices,
            tickets=list(map(self._tickets, indices)),
            sink=self.sink,
        )

    def singles(self) -> Iterator[Chunk]:
        """Each input alone."""
        return (self.chunk([index]) for index in range(len(self.names)))

    def gone(self, record: Record) -> list[str]:
        """Recorded inputs that are no longer in SRC. One file says nothing of its neighbours."""
        unknown = tuple(self._listing.unseen)
        unlisted = set() if self._source.only else record.entries.keys() - self.names - self.wholes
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
        spare = intact - {output.name for output in kept if record.is_intact(output)}
        return sorted(filterfalse(self._guard().belongs_to_source, spare))
