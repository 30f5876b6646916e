"""The accounts of a run: every outcome goes through here to the summary, the report and the record."""

import json
import threading
from collections import Counter
from collections.abc import Iterable
from typing import IO

from .record import Entry, Record
from .storage import write_all
from .summary import Failure, Observer, Summary
from .timers import Timers


class Ledger:
    """Shared by the lanes."""

    def __init__(
        self, summary: Summary, record: Record, observer: Observer, report: IO[bytes] | None
    ) -> None:
        self.summary = summary
        self._record, self._observer, self._report = record, observer, report
        self._timers, self._notes = Timers(), Counter[str]()
        self._lock = threading.RLock()

    def declare(self, names: dict[str, list[str]]) -> int:
        with self._lock:
            return self._record.declare(names)

    def done(self, stamp: int, entries: list[Entry], notes: Counter[str], seconds: dict[str, float]) -> None:
        with self._lock:
            self.summary.done += len(entries)
            self._notes += notes
            self._timers.add(seconds)
            self.summary.notes, self.summary.phases = dict(self._notes), dict(self._timers)
            self._write_entries("done", entries)
            if entries:
                self._record.add(stamp, entries)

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

    def not_reached(self, sources: Iterable[str]) -> None:
        """They fail without a message each: the run's one cause is in the summary."""
        with self._lock:
            self._count([Failure(source, f"not done: {self.summary.stopped}") for source in sources])

    def advance(self, frames: int, more: int) -> None:
        with self._lock:
            self._observer.advanced(frames, more)

    def stop(self, cause: str) -> None:
        with self._lock:
            self.summary.stopped = self.summary.stopped or cause

    def _count(self, failures: list[Failure]) -> None:
        self.summary.failures += failures
        self._write((source, "failed", [], error) for source, error in failures)

    def _write_entries(self, status: str, entries: list[Entry]) -> None:
        self._write((each.source, status, [output.name for output in each.outputs], None) for each in entries)

    def _write(self, rows: Iterable[tuple[str, str, list[str], str | None]]) -> None:
        if not self._report:
            return
        keys = ("source", "status", "outputs", "error")
        text = "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows)
        try:
            write_all(self._report.fileno(), text.encode())
        except OSError as error:
            self.stop(f"{self._report.name}: the report cannot be written: {error.strerror}")
            self._report = None
