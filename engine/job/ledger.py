"""The accounts of a run: what becomes of each input goes through here to the summary and the report."""

from collections import Counter
from collections.abc import Iterable
from typing import IO

from ..process.loop import Failed, Outcome
from ..record.entries import Entry
from ..storage.files import write_all
from ..timers import PHASES, Timers
from .report import report_line
from .summary import Failure, Observer, Summary


class Ledger:
    def __init__(self, summary: Summary, observer: Observer) -> None:
        self.summary, self._observer = summary, observer
        self.report: IO[bytes] | None = None
        self.failures: list[Failed] = []
        self.waiting: dict[str, None] = {}
        """The inputs that are to do, and have not been heard of."""
        self.draws: dict[str, object] = {}
        self._timers, self._notes, self._tally = Timers(), Counter[str](), Counter[str]()

    def note(self, outcome: Outcome) -> None:
        """All but its finished inputs, which count once they are in DST."""
        self.failed(outcome.failed)
        self.draws.update(outcome.draws)
        self._notes += outcome.notes
        self._tally.update(outcome.tally)
        self._timers.add(outcome.seconds)

    def done(self, entries: list[Entry]) -> None:
        self.summary.done += self._account("done", entries)

    def unchanged(self, entries: list[Entry]) -> None:
        self.summary.unchanged += self._account("unchanged", entries)

    def planned(self, source: str, outputs: list[str]) -> None:
        self.summary.planned += 1
        self._observer.planned(source, outputs)
        self._write([report_line(source, "planned", outputs)])

    def failed(self, failures: list[Failed]) -> None:
        self.failures += failures
        named = [Failure(each.name, each.error) for each in failures]
        self._fail(named)
        for failure in named:
            self._observer.failed(failure)

    def warn(self, message: str) -> None:
        self.summary.warnings.append(message)
        self._observer.warned(message)

    def stop(self, cause: str | None) -> None:
        self.summary.stopped = self.summary.stopped or cause

    def close(self) -> None:
        """The inputs still waiting fail without a message each: the one cause is in the summary."""
        error = f"not done: {self.summary.stopped or 'nothing came of it'}"
        self._fail([Failure(source, error) for source in self.waiting])
        self.summary.failures.sort()
        self.summary.notes, self.summary.labels = dict(self._notes), dict(self._tally)
        self.summary.phases = {phase: self._timers[phase] for phase in PHASES}

    def _account(self, status: str, entries: list[Entry]) -> int:
        """Returns how many have results. The others are dropped, by this run or an earlier one."""
        if self.waiting:
            for entry in entries:
                self.waiting.pop(entry.source, None)
        done, dropped = [it for it in entries if not it.reason], [it for it in entries if it.reason]
        self.summary.dropped += len(dropped)
        self._write(self._line(entry, status) for entry in done)
        self._write(report_line(it.source, "dropped", [], reason=it.reason) for it in dropped)
        return len(done)

    def _line(self, entry: Entry, status: str) -> str:
        more = {"draws": draws} if (draws := self.draws.pop(entry.source, None)) else {}
        return report_line(entry.source, status, [file.name for file in entry.outputs], None, **more)

    def _fail(self, failures: list[Failure]) -> None:
        self.summary.failures += failures
        for failure in failures:
            self.waiting.pop(failure.source, None)
        self._write(report_line(source, "failed", [], error) for source, error in failures)

    def _write(self, lines: Iterable[str]) -> None:
        if not self.report:
            return
        try:
            write_all(self.report.fileno(), "".join(lines).encode())
        except OSError as error:
            self.stop(f"{self.report.name}: the report cannot be written: {error.strerror}")
            self.report = None
