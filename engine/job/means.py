"""`mean=auto`: measuring the numbers, and keeping them in DST for a rerun and for the user."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..chain import Chain
from ..errors import PixmillError
from ..settings import Settings, digest
from ..sources import Listing
from ..steps import Normalize
from .agenda import Agenda
from .crews import Crew
from .messages import Setup
from .record import Record
from .summary import Observer, Summary
from .survey import Survey, SurveySettings, joined_levels, mean_and_std
from .whole import WholeFiles

FILE_NAME, VERSION = ".pixmill-mean.json", 1
_DIGITS = 7
"""As many as float32 tells apart. The run uses them as printed, so typing them gives the same bytes."""


class Means:
    def __init__(self, setup: Setup, listing: Listing, summary: Summary, observer: Observer) -> None:
        self._setup, self._listing, self._summary, self._observer = setup, listing, summary, observer
        self._options = setup.settings.options
        self._found: dict[str, dict[str, object]] = {}

    def resolve(self, crew: Crew) -> Settings:
        """The settings with numbers in place of each `auto`. Every shard measures all the inputs."""
        settings = self._setup.settings
        steps = list(settings.chain.steps)
        for index, step in enumerate(steps):
            if isinstance(step, Normalize) and step.mean == "auto":
                steps[index] = self._resolve(step, SurveySettings(steps[: index + 1], settings), crew)
                settings = Settings(Chain(steps, self._options.volume), self._options)
        return settings

    def _resolve(self, step: Normalize, settings: SurveySettings, crew: Crew) -> Normalize:
        survey = Survey(self._setup._replace(settings=settings), self._listing, _Unfailing(self._observer))
        key = digest(survey.agenda.whole_fingerprint(), step.unit, self._options.exact)
        if not (measured := self._recall(key, step)):
            if self._options.dry_run:
                return replace(step, mean=(0,))
            measured = _measure(step, survey, crew)
        assert measured.mean != "auto"
        self._summary.mean, self._summary.std = list(measured.mean), list(measured.std)
        self._found[key] = {"step": str(measured), "mean": measured.mean, "std": measured.std}
        self._observer.measured(str(measured))
        return measured

    def _recall(self, key: str, step: Normalize) -> Normalize | None:
        with suppress(OSError, ValueError, LookupError, TypeError, PixmillError):
            kept = json.loads(self._setup.destination.read(FILE_NAME))
            if kept["pixmill"] == VERSION:
                return replace(step, mean=kept["measured"][key]["mean"], std=kept["measured"][key]["std"])
        return None

    def keep(self, agenda: Agenda, record: Record) -> None:
        whole = WholeFiles("mean", self._setup, record)
        if not self._found or not whole.is_ours:
            return
        agenda.wholes.add(whole.key)
        text = json.dumps({"pixmill": VERSION, "measured": self._found}, indent=1) + "\n"
        if not whole.are_current(digest(text)):
            if self._setup.destination.status(FILE_NAME):
                self._setup.destination.remove(FILE_NAME)  # pixmill's own by its name, whatever its time
            with whole.writing([FILE_NAME], digest(text)) as draft:
                Path(draft(FILE_NAME)).write_text(text)


def _measure(step: Normalize, survey: Survey, crew: Crew) -> Normalize:
    survey.take(crew)
    if not survey.summary.done:
        source, error = survey.summary.failures[0]
        raise PixmillError(f"mean=auto has no input to measure; the first, {source}: {error}")
    means, stds = mean_and_std(joined_levels(survey.counts))
    white = 255 / step.unit

    def printed(values: list[float]) -> tuple[float, ...]:
        return tuple(float(f"{value / white:.{_DIGITS}g}") for value in values)

    # A channel that never varies becomes 0, whatever it is divided by.
    return replace(step, mean=printed(means), std=printed([std or white for std in stds]))


class _Unfailing(Observer):
    """Shows the progress alone: the run itself will name the inputs that fail."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def started(self, device: str, inputs: int, purpose: str) -> None:
        self._observer.started(device, inputs, purpose)

    def advanced(self, frames: int, more: int) -> None:
        self._observer.advanced(frames, more)
