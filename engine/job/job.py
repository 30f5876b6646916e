"""What the parts of one run share, and what a tree and a pack each provide."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..process.loop import Failed
from ..record.entries import Entry
from ..record.record import Record
from .dispatch import Dispatcher
from .ledger import Ledger
from .plan import JobPlan


class Job(NamedTuple):
    plan: JobPlan
    record: Record
    ledger: Ledger
    dispatcher: Dispatcher


class Product(ABC):
    """Making one sets the inputs against the record. It raises PixmillError if the run must not start."""

    def __init__(self, job: Job) -> None:
        self.job, self.options = job, job.plan.settings.options
        self.todo: list[int] = []
        self.unchanged: list[Entry] = []
        self.refused: list[Failed] = [each for each in job.plan.faults if self.options.part.holds(each.name)]
        self.wholes: set[str] = set()
        """What stands in the record for this run's outputs that belong to no one input."""

    @abstractmethod
    def foresee(self, index: int, results: list[str]) -> list[str]:
        """For a dry run, the files that would hold these results. Raises PixmillError if they could not."""

    @abstractmethod
    def make(self) -> None: ...
