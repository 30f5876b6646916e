"""The passes over a set that write nothing: one that measures inputs, and closer looks at a few."""

import hashlib
from contextlib import suppress
from functools import cached_property

import numpy as np

from ...kernels.geometry import Array, Integers
from ..chain import Chain
from ..errors import PixmillError
from ..inputs import Inputs
from ..job.dispatch import Dispatcher
from ..job.ledger import Ledger
from ..job.plan import JobPlan
from ..options import Options
from ..process.loop import Outcome
from ..settings import Settings
from ..sources import Source
from ..steps import Resize
from .comparing import Comparing, chunks_of
from .likeness import PORTRAIT, Likeness
from .measuring import MEASURE, Measuring
from .signatures import THUMBNAIL
from .views import QUARTERS

READING = "volume", "layout", "as_stored"
"""The options that change what an input is taken to show."""
_RUNNING = "device", "exact", "workers", "ray", "max_pixels"
_FILES_A_CALL = 16


def measuring_settings(options: Options, step: Resize | None = None, reads_all: bool = False) -> Settings:
    """They depend on none of a run's steps. Without a step, they give thumbnails."""
    given = {key: getattr(options, key) for key in READING + _RUNNING}
    own = Options(format="npy", draft=not step, frames=None if reads_all else QUARTERS + 1, **given)
    return Settings(Chain([step or Resize((THUMBNAIL, THUMBNAIL))], options.volume), own)


class Survey:
    """An input is known by its index in the listing."""

    def __init__(self, source: Source, inputs: Inputs, options: Options, dispatcher: Dispatcher) -> None:
        self.source, self.inputs, self.options, self._dispatcher = source, inputs, options, dispatcher
        self.measures: Array = np.zeros(len(inputs.listing.names), MEASURE)
        """A row for each input."""
        self.verdicts: dict[tuple[int, int], Likeness] = {}
        """Of pairs of inputs. The lower index is first."""

    @cached_property
    def plan(self) -> JobPlan:
        return JobPlan(self.source, self.inputs, measuring_settings(self.options), has_labels=False)

    def measure(self, indices: list[int], ledger: Ledger) -> None:
        """The ledger hears of those that fail."""

        def collect(outcome: Outcome) -> None:
            ledger.note(outcome)
            if outcome.findings:
                self.measures[outcome.findings.indices] = outcome.findings.measures

        if indices:
            chunks = self._dispatcher.start(self.plan, indices, "measure")
            _check(self._dispatcher.process(self.plan, chunks, Measuring(), collect))

    def confirmed(self, pairs: Integers, least: Likeness) -> Integers:
        """Those pairs of inputs that are so alike. One that cannot be read again is like no other."""
        keys = [(min(pair), max(pair)) for pair in pairs.tolist()]
        if unknown := sorted(set(keys) - self.verdicts.keys()):
            self._compare(np.array(unknown))
        return pairs.compress([self.verdicts.get(key, 0) >= least for key in keys], axis=0)

    def _compare(self, pairs: Integers) -> None:
        settings = measuring_settings(self.options, Resize((PORTRAIT, PORTRAIT), upscale=False))
        plan = JobPlan(self.source, self.inputs, settings, has_labels=False)
        shares = len(self._dispatcher.start(plan, np.unique(pairs).tolist(), "compare"))
        chunks = (self.in_reading_order(chunk) for chunk in chunks_of(pairs, shares))

        def collect(outcome: Outcome) -> None:
            self.verdicts.update(outcome.findings or {})

        _check(self._dispatcher.process(plan, chunks, Comparing(pairs), collect))

    def sum_files(self, indices: list[int]) -> None:
        """Fill in their checksums. That of a file which cannot be read stays 0."""
        checksums, listing = self.measures["checksum"], self.inputs.listing
        indices = self.in_reading_order([index for index in indices if not checksums[index]])
        parts = [indices[start : start + _FILES_A_CALL] for start in range(0, len(indices), _FILES_A_CALL)]
        calls = []
        for part in parts:
            names = [listing.names[index] for index in part]
            calls.append((self.source.narrowed(names), names, [listing.sizes[index] for index in part]))
        for part, found in zip(parts, self._dispatcher.map(_checksums, calls) if calls else (), strict=True):
            checksums[part] = found

    def in_reading_order(self, indices: list[int]) -> list[int]:
        names = self.inputs.listing.names
        return [indices[place] for place in self.source.order([names[index] for index in indices])]


def _checksums(call: tuple[Source, list[str], list[int]]) -> Array:
    source, names, sizes = call
    checksums = np.zeros(len(names), np.uint64)
    with source.fetching(names, sizes):
        for number, name in enumerate(names):
            with suppress(OSError, PixmillError), open(source.file(name), "rb") as file:
                checksums[number] = int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
    return checksums


def _check(stopped: str | None) -> None:
    if stopped:
        raise PixmillError(f"the inputs could not be measured: {stopped}")
