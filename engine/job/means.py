"""Counting the levels of all the inputs, for `stats` and `mean=auto`, whose numbers are kept in DST."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..chain import Chain
from ..errors import PixmillError
from ..inputs import Inputs
from ..process.loop import Failed, Outcome
from ..record.record import Record
from ..settings import RECIPE_MARK, Settings, digest
from ..sources import Source
from ..sources.base import ANYONE
from ..steps import Normalize
from ..storage.destination import Destination
from .dispatch import Dispatcher
from .ledger import Ledger
from .plan import JobPlan
from .summary import Observer, Summary
from .whole import WholeFiles

if TYPE_CHECKING:
    from ..sinks.counts import Counts

FILE_NAME, VERSION = ".pixmill-mean.json", 2
"""The numbers of version 1 may be of only some inputs, so they are measured again."""
_MEASURED = "mean", "std", "unit"


def survey(plan: JobPlan, dispatcher: Dispatcher, ledger: Ledger) -> "Counts":
    """A pass over the chosen inputs that writes nothing."""
    from ..sinks.counts import Counting, Counts

    counts = Counts()

    def collect(outcome: Outcome) -> None:
        ledger.note(outcome)
        ledger.done([plan.entry(each, "") for each in outcome.finished])
        counts.add(outcome.findings or Counts())

    ledger.failed(plan.faults)
    if plan.chosen:
        chunks = dispatcher.start(plan, plan.chosen, "measure")
        if stopped := dispatcher.process(plan, chunks, Counting(), collect):
            raise PixmillError(f"the inputs could not be measured: {stopped}")
    ledger.close()
    ledger.summary.device = dispatcher.device or ledger.summary.device
    return counts


@dataclass
class Means:
    source: Source
    inputs: Inputs
    destination: Destination
    dispatcher: Dispatcher
    measured: dict[str, Normalize] = field(default_factory=dict)
    _mode: int = ANYONE

    def resolve(self, settings: Settings) -> Settings:
        """With numbers in place of each `auto`. Every part of a job measures all the inputs."""
        steps, options = list(settings.chain.steps), settings.options
        for index, step in enumerate(steps):
            if isinstance(step, Normalize) and step.mean == "auto":
                measuring = settings.measuring(steps[: index + 1])
                plan = JobPlan(self.source, self.inputs, measuring, has_labels=measuring.chain.needs_labels)
                steps[index] = self._resolve(step, plan)
                settings = Settings(Chain(steps, options.volume), options)
        return settings

    def _resolve(self, step: Normalize, plan: JobPlan) -> Normalize:
        _check_reach(plan.faults)
        options, self._mode = plan.settings.options, plan.common_mode(plan.chosen)
        key = digest(plan.whole_fingerprint(plan.chosen), step.unit)
        if not (measured := self._recall(key, step)):
            if options.dry_run:
                return replace(step, mean=(0,))
            measured = _measure(step, plan, self.dispatcher)
        self.measured[key] = measured
        return measured

    def _recall(self, key: str, step: Normalize) -> Normalize | None:
        with suppress(OSError, ValueError, LookupError, TypeError, PixmillError):
            kept = json.loads(self.destination.read(FILE_NAME))
            if kept["pixmill"] == VERSION:
                return replace(step, **{name: kept["measured"][key][name] for name in _MEASURED})
        return None

    def keep(self, record: Record, settings: Settings) -> set[str]:
        """Returns what stands for the file in the record, if there is one."""
        if not self.measured:
            return set()
        whole = WholeFiles("mean", record, settings.options, self._mode)
        found = {
            key: {"step": str(step)} | {name: getattr(step, name) for name in _MEASURED}
            for key, step in self.measured.items()
        }
        text = json.dumps({"pixmill": VERSION, "measured": found}, indent=1) + "\n"
        fingerprint = RECIPE_MARK + digest(text)
        if whole.is_ours and not settings.options.dry_run and not whole.are_current(fingerprint):
            self.destination.remove(FILE_NAME)  # pixmill's own by its name, whatever its time
            with whole.writing(fingerprint) as change:
                change.write(FILE_NAME, text.encode())
        return {whole.key}


def _measure(step: Normalize, plan: JobPlan, dispatcher: Dispatcher) -> Normalize:
    from ..sinks.counts import BYTES

    ledger = Ledger(Summary(), Observer())  # the run itself will name the inputs that fail
    counts = survey(plan, dispatcher, ledger)
    _check_reach(ledger.failures)
    if not ledger.summary.done:
        causes = [f"the first, {source}: {error}" for source, error in ledger.summary.failures]
        raise PixmillError(f"mean=auto has no input to measure; {causes[0] if causes else 'all are dropped'}")
    channels, white, is_mixed = counts.figures()
    unit = step.unit
    if is_mixed and not isinstance(unit, int):
        unit = 1
    elif unit is None and white != 255:
        unit = "own"
    size, is_deep = white / unit if white and isinstance(unit, int) else 1, list(counts.types) != [BYTES]
    means, stds = zip(*(each.printed(size, is_deep) for each in channels), strict=True)
    return replace(step, mean=means, std=stds, unit=unit)


def _check_reach(failures: list[Failed]) -> None:
    """A damaged file is no part of the set. One that is out of reach is."""
    for name, error, is_outage in failures:
        if is_outage:
            raise PixmillError(
                f"mean=auto needs every input, but {name}: {error}; mend that, or leave it out with --exclude"
            )
