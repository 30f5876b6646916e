"""A run, from its words to its summary."""

import gc
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

from ..chain import Chain
from ..devices import choose_device
from ..errors import PixmillError
from ..media.formats import format_of
from ..steps import Step
from .agenda import Agenda
from .hardware import Hardware
from .lanes import Lanes
from .ledger import Ledger
from .messages import CLIPS_AHEAD, FAIL_FAST, Setup
from .outline import describe_passes
from .record import Record, record_files
from .settings import Options, Settings
from .shards import Shard
from .storage import Destination, Listing, Source
from .summary import Interrupted, Observer, Summary
from .workers import usable_cores

Location: TypeAlias = str | os.PathLike[str]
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
    start = time.perf_counter()
    job = _Job(os.fspath(src), os.fspath(dst), Settings(Chain(steps, options.volume), options), observer)
    try:
        job.run()
    except KeyboardInterrupt:
        job.summary.stopped = "interrupted"
        raise Interrupted(job.summary) from None
    except OSError as error:
        raise PixmillError(f"{error.filename or dst}: {error.strerror}") from None
    finally:
        job.summary.seconds = time.perf_counter() - start
    return job.summary


class _Job:
    def __init__(self, src: str, dst: str, settings: Settings, observer: Observer) -> None:
        self.summary = Summary()
        self._settings, self._options, self._observer = settings, settings.options, observer
        self._source = Source(src)
        self._destination = Destination(str(Path(dst).absolute()), self._options.overwrite)
        self._shard = Shard.parse(self._options.shard)
        self._record = Record(self._destination, self._shard)
        self._src = src
        _check_places(src, dst)

    def run(self) -> None:
        with ExitStack() as held, Hardware(self._settings) as hardware:
            if not self._options.dry_run and not record_files(self._destination):
                hardware.start(workers=1)  # with a record there may be nothing to do, so this waits
            with _collector_paused():
                agenda = Agenda(self._scan(), self._settings, self._source, self._destination)
                if self._options.device.lower() != "auto":
                    self.summary.device = str(choose_device(self._options.device))
                ledger = self._open_accounts(agenda, held)
            if self._options.dry_run:
                self._rehearse(agenda, ledger)
            elif agenda.todo:
                self._work(agenda, ledger, hardware)
            if not self.summary.stopped:
                self._settle_stale(agenda)

    def _scan(self) -> Listing:
        listing = self._source.scan(self._settings.route, self._destination)
        self.summary.ignored = listing.ignored
        if not listing.names and not listing.unreadable:
            wanted = "point files (.npy or .csv)" if self._settings.chain.is_on_points else "images or videos"
            ignored = f"; {listing.ignored:,} hidden or with other suffixes were ignored" * bool(
                listing.ignored
            )
            raise PixmillError(f"{self._src}: no {wanted} found{ignored}")
        return listing

    def _open_accounts(self, agenda: Agenda, held: ExitStack) -> Ledger:
        if self._options.dry_run:
            self._record.load()
        else:
            held.enter_context(self._record)
        ledger = Ledger(self.summary, self._record, self._observer, self._open_report(held))
        agenda.compare(self._record, self._shard)
        ledger.unchanged(agenda.unchanged)
        ledger.failed(agenda.refused)
        if agenda.refused and agenda.todo and self._options.fail_fast:
            ledger.stop(FAIL_FAST)
        self._warn(agenda)
        return ledger

    def _open_report(self, held: ExitStack) -> IO[bytes] | None:
        if self._options.report is None:
            return None
        path = Path(self._options.report)
        if format_of(path.name) and path.exists():
            raise PixmillError(f"{path}: the report would replace this file; name it report.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        return held.enter_context(path.open("wb", buffering=0))

    def _warn(self, agenda: Agenda) -> None:
        displaced = agenda.displaced()
        for source, output in displaced[:_RENAMES_SHOWN]:
            self._observer.warned(f"{source}: its output is {output}, since the plain name would be shared")
        if unshown := displaced[_RENAMES_SHOWN:]:
            self._observer.warned(f"{len(unshown):,} more outputs take other names; --report lists them")
        if self._options.copies > 1 and not self._settings.is_random:
            self._observer.warned("no step is random, so the copies are alike; add one, such as flip:p=0.5")

    def _rehearse(self, agenda: Agenda, ledger: Ledger) -> None:
        for source, outputs in agenda.planned():
            ledger.planned(source, outputs)
        if agenda.todo:
            self.summary.device = str(choose_device(self._options.device))
        setup = Setup(self._settings, self._source, self._destination, None, 1)
        self.summary.passes = describe_passes(setup, agenda.first_chunks())

    def _work(self, agenda: Agenda, ledger: Ledger, hardware: Hardware) -> None:
        ledger.expect(agenda.sources())
        try:
            chunks = agenda.cut(hardware.lanes)
            hardware.start(workers=len(chunks))
            for worker, indices in zip(hardware.workers, chunks, strict=False):
                if agenda.chunk(indices[:1]).kind == "clips":
                    worker.send(CLIPS_AHEAD)
            device, service = hardware.wait()
            self.summary.device = str(device)
            self._observer.started(device.describe(), len(agenda.todo))
            threads = max(usable_cores() // len(hardware.workers), 1)
            abilities = service.abilities if service else None
            setup = Setup(self._settings, self._source, self._destination, abilities, threads)
            Lanes(hardware.workers, setup, service, ledger).run(map(agenda.chunk, chunks))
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


def _check_places(src: str, dst: str) -> None:
    if not dst:
        raise PixmillError("DST is empty; name a folder")
    if os.path.lexists(dst) and not os.path.isdir(dst):
        raise PixmillError(f"{dst}: is not a folder")
    if os.path.isdir(dst) and os.path.samefile(src, dst):
        raise PixmillError(f"{dst}: is SRC itself, and inputs are never replaced; choose another folder")
    if os.path.isfile(src) and format_of(dst) and not os.path.isdir(dst):
        raise PixmillError(f"{dst}: DST is a folder, also for one file; name a folder, and give --format")
