"""What the parts of one run share, and what a tree and a pack each provide."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from posixpath import dirname
from typing import NamedTuple

from ..process.loop import Failed, Outcome
from ..record.entries import WHOLE, Entry
from ..record.record import Record
from ..sinks.tree import Described
from ..sources import is_archive
from .dispatch import Dispatcher
from .ledger import Ledger
from .migration import is_first_version
from .plan import JobPlan


class Job(NamedTuple):
    plan: JobPlan
    record: Record
    ledger: Ledger
    dispatcher: Dispatcher

    def count_unchanged(self, entries: list[Entry]) -> None:
        """The record holds no draws, so for a report the workers draw them again, from the inputs' sizes."""
        plan, _, ledger, dispatcher = self
        if not (ledger.report and plan.settings.chain.is_random):
            return ledger.unchanged(entries)
        left = {entry.source: entry for entry in entries}

        def collect(outcome: Outcome) -> None:
            ledger.draws.update(outcome.draws)
            ledger.unchanged([left.pop(name) for name in outcome.draws])

        if drawn := [index for index in plan.chosen if plan.names[index] in left]:
            ledger.stop(
                dispatcher.process(plan, dispatcher.start(plan, drawn, "look at"), Described(), collect)
            )
        return ledger.unchanged(list(left.values()))

    def first_loss(self, failures: list[Failed], is_held: Callable[[str], bool]) -> Failed | None:
        """One that keeps out an input which may be sound, and which an earlier file of the whole set holds.

        That is one that cannot be reached, or that lies in a folder or an archive which cannot be listed.
        """
        listing, entries = self.plan.listing, self.record.entries
        unseen = tuple(listing.unseen)
        missing = entries.keys() - listing.names if unseen else set()
        hidden = (name for name in missing if name.startswith(unseen) and not name.startswith(WHOLE))
        hides_some = any(map(is_held, hidden)) or self.plan.settings.options.part.parts > 1
        for failure in failures:
            if failure.name.endswith("/") or is_archive(failure.name):
                if hides_some and failure.name.startswith(unseen):
                    return failure
            elif failure.is_outage and is_held(failure.name):
                return failure
        return None


class Product(ABC):
    """Making one sets the inputs against the record. It raises PixmillError if the run must not start."""

    def __init__(self, job: Job) -> None:
        self.job, self.options = job, job.plan.settings.options
        self.todo: list[int] = []
        self.unchanged: list[Entry] = []
        self.refused: list[Failed] = [each for each in job.plan.faults if self.options.part.holds(each.name)]
        self.wholes: set[str] = set()
        """What stands in the record for this run's outputs that belong to no one input."""

    def bare_of_labels(self, indices: list[int]) -> dict[int, Failed]:
        """A folder whose labels have all gone has more likely lost a mount than become background."""
        plan, entries, options = self.job.plan, self.job.record.entries, self.options
        named = map(str.lower, options.labels + options.masks)
        are_unused = options.pack == "npy" and not plan.settings.chain.needs_labels
        if options.overwrite or are_unused or "none" in named:
            return {}
        had = {n: _count_labels(entry) for n in indices if (entry := entries.get(plan.names[n]))}
        if not (poorer := [index for index, count in had.items() if count > plan.count_labels(index)]):
            return {}
        most: dict[str, int] = defaultdict(int)
        for index, folder in enumerate(map(dirname, plan.names)):
            most[folder] = max(most[folder], plan.count_labels(index))
        cause = "it had labels or a mask, and now nothing in its folder has; restore them, or add --overwrite"
        lost = (index for index in poorer if had[index] > most[dirname(plan.names[index])])
        return {index: Failed(plan.names[index], cause, is_outage=True) for index in lost}

    @abstractmethod
    def foresee(self, index: int, results: list[str]) -> list[str]:
        """For a dry run, the files that would hold these results. Raises PixmillError if they could not."""

    @abstractmethod
    def make(self) -> None: ...


def _count_labels(entry: Entry) -> int:
    """As `JobPlan.count_labels` was when the entry was made."""
    if is_first_version(entry.fingerprint):
        return int(any(each.name.endswith(".txt") and each.size for each in entry.outputs))
    parts = entry.fingerprint.split(".")
    return int(parts[1]) if len(parts) == 3 else 0
