"""A pass over the inputs that writes nothing, and counts their sizes and levels: for stats and mean=auto."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...kernels.geometry import Array
from ..chain import Chain
from ..codecs.formats import CSV, Format
from ..errors import PixmillError
from ..settings import Route, Settings
from ..sources import Listing
from ..steps import Normalize, Step
from .agenda import Agenda
from .crews import Crew
from .dispatch import dispatch
from .ledger import Ledger
from .messages import Setup
from .record import Entry
from .summary import Observer, Summary
from .tasks.counting import Counting, Counts


class SurveySettings(Settings):
    """A run's settings, for the pixels that `steps` give. A last step that normalizes is not applied."""

    def __init__(self, steps: Sequence[Step], run: Settings) -> None:
        if steps and isinstance(last := steps[-1], Normalize) and (last.is_final or last.mean == "auto"):
            steps = [*steps[:-1], *last.prelude()]
        options = replace(run.options, color=run.color, format=None, pack=None, fail_fast=False)
        super().__init__(Chain(steps, options.volume), options)
        if not self.chain.yields_pictures:
            raise PixmillError(f"{self.chain.steps[-1].name} yields no levels from 0 to 255 to count")

    def _route(self, given: Format) -> Route | None:
        if given == CSV:
            return None
        levels = Format("levels", (".levels",), alpha=self.color == "rgba")
        kind = "clips" if given.video else "stills"
        return Route(kind, levels, None, True, False, self._fingerprint(given, levels))


class Survey:
    def __init__(self, setup: Setup, listing: Listing, observer: Observer) -> None:
        self.summary, self.counts = Summary(ignored=listing.ignored), Counts()
        self.agenda = Agenda(listing, setup)
        self._setup, self._observer = setup, observer
        self._ledger = Ledger(self.summary, None, observer, None)

    def take(self, crew: Crew) -> None:
        agenda, ledger = self.agenda, self._ledger
        agenda.take_all()
        agenda.sink, ledger.collector = Counting(), self
        ledger.failed(agenda.refused)
        ledger.expect(agenda.sources())
        if agenda.todo:
            dispatch(self._setup, agenda, ledger, crew, self._observer, "measure")
        ledger.close()
        if self.summary.stopped:
            raise PixmillError(f"the inputs could not be measured: {self.summary.stopped}")

    def collect(self, handed_in: list[Entry], findings: Counts) -> None:
        self.counts.add(findings)
        self._ledger.done(0, handed_in)


def joined_levels(counts: Counts) -> Array:
    """One `[C, 256]` histogram of all the results. Among colour, grey counts in all three channels."""
    levels = counts.levels
    if levels.keys() == {1, 3}:
        return np.asarray(levels[1] + levels[3])
    if len(levels) > 1:
        found = " and ".join(map(str, sorted(levels)))
        raise PixmillError(f"the inputs have {found} channels, and so no common mean; add --color rgb")
    return next(iter(levels.values()), np.empty((0, 256), np.int64))


def mean_and_std(levels: Array) -> tuple[list[float], list[float]]:
    """For each channel. The sums are Python's whole numbers, so nothing is rounded before the end."""
    means, stds = [], []
    for counts in levels.tolist():
        total, first, second = (sum(n * level**power for level, n in enumerate(counts)) for power in range(3))
        means.append(first / total)
        stds.append(math.sqrt((total * second - first**2) / total**2))
    return means, stds
