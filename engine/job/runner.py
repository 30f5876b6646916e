"""A run, from its words to its summary."""

import gc
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from ..chain import Chain
from ..devices.choice import choose_device
from ..errors import PixmillError
from ..inputs import find_inputs
from ..job.places import open_destination
from ..options import Options
from ..parts import Part
from ..settings import Settings
from ..sources import open_source
from ..steps import Step
from ..storage.places import Location
from ..storage.urls import is_url, redacted
from .agenda import Agenda
from .bundles import Bundle, open_bundle
from .crews import Crew, hire
from .dispatch import dispatch
from .ledger import Ledger
from .means import Means
from .messages import FAIL_FAST, Setup
from .outline import describe_passes
from .record import Record
from .report import open_report
from .summary import Interrupted, Observer, Summary

Steps: TypeAlias = Iterable[str | Step] | str

_RENAMES_SHOWN = 10


def run(src: Location, dst: Location, steps: Steps = (), device: str = "auto", **options: Any) -> Summary:
    """Process a folder tree, or one file, into `dst`, as `pixmill run` does. Nothing is printed.

        summary = run("photos", "out", ["resize:short=256"], device="cpu", format="png")

    The command's options are keywords, such as `max_pixels`. Inputs that fail are listed in the summary;
    PixmillError means that the run could not start.
    """
    return run_observed(src, dst, steps, Options.of({"device": device, **options}), Observer())


def run_observed(src: Location, dst: Location, steps: Steps, options: Options, observer: Observer) -> Summary:
    start, summary = time.perf_counter(), Summary()
    try:
        _Job(src, dst, Settings(Chain(steps, options.volume), options), summary, observer).run()
    except KeyboardInterrupt:
        summary.stopped = "interrupted"
        raise Interrupted(summary) from None
    except BrokenPipeError:  # whoever read the observer's lines has seen enough
        raise
    except OSError as error:
        raise PixmillError(f"{error.filename or redacted(os.fspath(dst))}: {error.strerror}") from None
    finally:
        summary.seconds = time.perf_counter() - start
    return summary


class _Job:
    def __init__(
        self, src: Location, dst: Location, settings: Settings, summary: Summary, observer: Observer
    ) -> None:
        self.summary = summary
        self._options, self._observer, source = settings.options, observer, open_source(src)
        self._destination = open_destination(dst, source, self._options.overwrite)
        self._setup = Setup(settings, source, self._destination)
        self._record = Record(self._destination, Part.parse(self._options.shard))
        self._src = redacted(os.fspath(src))
        if self._options.pack and self._options.ray and is_url(self._destination.root):
            raise PixmillError(
                "--ray workers cannot share a pack in a store; pack into a folder that all nodes see, "
                "or leave out --ray"
            )

    def run(self) -> None:
        with ExitStack() as held, hire(self._setup.settings) as crew:
            if not self._options.dry_run and not self._record.journal.exists():
                crew.start(workers=1)  # with a record there may be nothing to do, so this waits
            with _collector_paused():
                listing, labelling, warnings, _ = find_inputs(
                    self._src, self._setup.source, self._setup.settings, self._destination.root
                )
            self.summary.ignored = listing.ignored
            if self._options.device.lower() != "auto" and not self._options.ray:
                self.summary.device = str(choose_device(self._options.device))
            means = Means(self._setup, listing, self.summary, self._observer)
            self._setup = self._setup._replace(settings=means.resolve(crew))
            with _collector_paused():
                agenda = Agenda(listing, self._setup, labelling)
                bundle = open_bundle(self._setup, agenda, labelling, self._record)
                ledger = self._open_accounts(agenda, bundle, held)
            for warning in [*warnings, *self._doubts(agenda)]:
                ledger.warn(warning)
            if self._options.dry_run:
                self._rehearse(agenda, bundle, ledger)
            else:
                means.keep(agenda, self._record)
                self._work(agenda, bundle, ledger, crew)
            if not self.summary.stopped:
                self._settle_stale(agenda)

    def _open_accounts(self, agenda: Agenda, bundle: Bundle, held: ExitStack) -> Ledger:
        if self._options.dry_run:
            self._record.load()
        else:
            held.enter_context(self._record)
        path, overwrite = self._options.report, self._options.overwrite
        report = None if path is None else held.enter_context(open_report(Path(path), overwrite))
        ledger = Ledger(self.summary, self._record, self._observer, report)
        bundle.compare()
        ledger.unchanged(agenda.unchanged)
        ledger.failed(agenda.refused)
        if agenda.refused and agenda.todo and self._options.fail_fast:
            ledger.stop(FAIL_FAST)
        return ledger

    def _doubts(self, agenda: Agenda) -> Iterator[str]:
        displaced = [] if self._options.pack else agenda.displaced()
        for source, output in displaced[:_RENAMES_SHOWN]:
            yield f"{source}: its output is {output}, since the plain name would be shared"
        if unshown := displaced[_RENAMES_SHOWN:]:
            yield f"{len(unshown):,} more outputs take other names; --report lists them"
        if self._options.copies > 1 and not self._setup.settings.is_random:
            yield "no step is random, so the copies are alike; add one, such as flip:p=0.5"

    def _rehearse(self, agenda: Agenda, bundle: Bundle, ledger: Ledger) -> None:
        for source, outputs in bundle.planned():
            ledger.planned(source, outputs)
        if agenda.todo and not self._options.ray:
            self.summary.device = str(choose_device(self._options.device))
        self.summary.passes = describe_passes(self._setup, agenda.singles())

    def _work(self, agenda: Agenda, bundle: Bundle, ledger: Ledger, crew: Crew) -> None:
        ledger.expect(agenda.sources())
        try:
            with bundle.filling(ledger):
                if agenda.todo:
                    dispatch(self._setup, agenda, ledger, crew, self._observer)
        except (KeyboardInterrupt, PixmillError) as cause:
            ledger.stop(str(cause) or "interrupted")
            raise
        finally:
            ledger.close()
            with suppress(OSError):
                self._record.clear_leftovers()

    def _settle_stale(self, agenda: Agenda) -> None:
        self.summary.stale = agenda.stale(self._record)
        if not self._options.prune or self._options.dry_run or not self.summary.stale:
            return
        try:
            for name in self.summary.stale:
                self._destination.remove(name)
            for name in agenda.gone(self._record):
                del self._record.entries[name]
            self._record.compact()
        except OSError as error:
            self.summary.stopped = f"{error.filename or self._destination.root}: {error.strerror}"


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Listing makes millions of objects and no garbage; looking for some would only slow it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
