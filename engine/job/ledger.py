"""The accounts of a run: every outcome goes through here to the summary, the report and the record."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any, Protocol

from ..errors import PixmillError
from ..storage.destination import write_all
from ..timers import PHASES, Timers
from .messages import Outcome
from .record import Entry, Record
from .report import Row, report_lines
from .summary import Failure, Observer, Summary


class Collector(Protocol):
    """The parent's end of a sink. It says when its inputs are done, through `Ledger.done`."""

    def collect(self, handed_in: list[Entry], findings: Any) -> None:
        """Raises PixmillError if the run cannot go on."""


class Ledger:
    """Shared by the lanes. A pass that writes nothing has no record."""

    def __init__(
        self, summary: Summary, record: Record | None, observer: Observer, report: IO[bytes] | None
    ) -> None:
        self.summary = summary
        self.collector: Collector | None = None
        self.refusal: PixmillError | None = None
        """What the collector raised."""
        self.pieces: dict[str, list[bytes]] = {}
        self._record, self._observer, self._report = record, observer, report
        self._timers, self._notes, self._tally = Timers(), Counter[str](), Counter[str]()
        self._waiting: dict[str, None] = {}
        self._lock = threading.RLock()

    @property
    def landmark(self) -> str | None:
        """A file that is in DST while the run holds it."""
        return self._record.journal.landmark() if self._record else None

    def declare(self, names: dict[str, list[str]]) -> int:
        """What goes to a collector has no files of its own."""
        with self._lock:
            return self._record.declare(names) if self._record and not self.collector else 0

    def expect(self, sources: Iterable[str]) -> None:
        self._waiting = dict.fromkeys(sources)

    def settle(self, stamp: int, outcome: Outcome) -> None:
        with self._lock:
            if outcome.halt:
                self.stop(outcome.halt)
            self.failed(outcome.failures)
            self._notes += outcome.notes
            self._tally.update(outcome.tally)
            self._timers.add(outcome.seconds)
            self.pieces.update(outcome.pieces)
            if not self.collector:
                self.done(stamp, outcome.done)
                return
            try:
                self.collector.collect(outcome.done, outcome.findings)
            except PixmillError as error:
                self.refusal = self.refusal or error
                self.stop(str(error))

    def done(self, stamp: int, entries: list[Entry]) -> None:
        with self._lock:
            for entry in entries:
                del self._waiting[entry.source]
            self.summary.done += len(entries)
            self._write_entries("done", entries)
            if self._record:
                self._record.add(stamp, entries)

    def warn(self, message: str) -> None:
        self.summary.warnings.append(message)
        self._observer.warned(message)

    def unchanged(self, entries: list[Entry]) -> None:
        self.summary.unchanged += len(entries)
        self._write_entries("unchanged", entries)

    def planned(self, source: str, outputs: list[str]) -> None:
        self.summary.planned += 1
        self._observer.planned(source, outputs)
        self._write([(source, "planned", outputs, None)])

    def failed(self, failures: list[Failure]) -> None:
        with self._lock:
            self._count(failures)
            for failure in failures:
                self._observer.failed(failure)

    def close(self) -> None:
        """The inputs still waiting fail without a message each: the one cause is in the summary."""
        with self._lock:
            error = f"not done: {self.summary.stopped or 'nothing came of it'}"
            self._count([Failure(source, error) for source in self._waiting])
            self.summary.failures.sort()
            self.summary.notes, self.summary.labels = dict(self._notes), dict(self._tally)
            self.summary.phases = {phase: self._timers[phase] for phase in PHASES}
            try:
                if self._record:
                    self._record.journal.flush()
            except OSError as error:
                self.stop(f"{error.filename}: {error.strerror}")

    def advance(self, frames: int, more: int) -> None:
        with self._lock:
            self._observer.advanced(frames, more)

    def stop(self, cause: str) -> None:
        with self._lock:
            self.summary.stopped = self.summary.stopped or cause

    def _count(self, failures: list[Failure]) -> None:
        self.summary.failures += failures
        for failure in failures:
            self._waiting.pop(failure.source, None)
        self._write((source, "failed", [], error) for source, error in failures)

    def _write_entries(self, status: str, entries: list[Entry]) -> None:
        self._write((each.source, status, [output.name for output in each.outputs], None) for each in entries)

    def _write(self, rows: Iterable[Row]) -> None:
        if not self._report:
            return
        try:
            write_all(self._report.fileno(), report_lines(rows))
        except OSError as error:
            self.stop(f"{self._report.name}: the report cannot be written: {error.strerror}")
            self._report = None
