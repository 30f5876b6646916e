"""A run, from its words to its summary."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from .chain import Chain
from .collector import collector_paused
from .devices.choice import choose_device
from .errors import PixmillError
from .inputs import Inputs, find_inputs
from .job import stale
from .job.dispatch import Dispatcher
from .job.job import Job, Product
from .job.ledger import Ledger
from .job.means import Means
from .job.places import check_direction, open_destination
from .job.plan import JobPlan
from .job.pools import open_pool
from .job.pools.base import Pool
from .job.report import check_report, open_report
from .job.summary import Interrupted, Observer, Summary
from .job.tree import TreeProduct
from .options import Options
from .process.context import FAIL_FAST
from .record.origins import home_of, is_same_source, notice_unmounted
from .record.record import Record
from .settings import Settings
from .sources import Listing, open_source
from .steps import Step
from .storage.places import Location, plain
from .storage.urls import is_url, redacted

if TYPE_CHECKING:
    from .curation.curator import Curator

Steps: TypeAlias = Iterable[str | Step] | str

_RENAMES_SHOWN = 10


def run(src: Location, dst: Location, steps: Steps = (), device: str = "auto", **options: Any) -> Summary:
    """Process a folder tree, or one file, into `dst`, as `pixmill run` does. Nothing is printed.

        summary = run("photos", "out", ["resize:short=256"], device="cpu", format="png")

    The command's options are keywords, such as `max_pixels`. Inputs that fail are listed in the summary;
    PixmillError means that the run could not start.
    """
    return run_observed(src, dst, steps, Options.of({"device": device, **options}), Observer())


def run_observed(
    src: Location,
    dst: Location,
    steps: Steps,
    options: Options,
    observer: Observer,
    open_pool: Callable[[Settings], Pool] = open_pool,
) -> Summary:
    start, summary = time.perf_counter(), Summary()
    try:
        settings = Settings(Chain(steps, options.volume), options)
        with ExitStack() as held, open_pool(settings) as pool:  # the workers end before the lock does
            _Run(src, dst, settings, pool, Ledger(summary, observer), observer).run(held)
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


class _Run:
    def __init__(
        self, src: Location, dst: Location, settings: Settings, pool: Pool, ledger: Ledger, observer: Observer
    ) -> None:
        self._settings, self._options, self._pool = settings, settings.options, pool
        self._ledger, self._summary, self._observer = ledger, ledger.summary, observer
        self._src, self._source = plain(src, "SRC"), open_source(src, max_pixels=self._options.max_pixels)
        self._destination = open_destination(dst, self._source, self._options.overwrite)
        self._home = home_of(self._source, self._destination)
        self._record = Record(self._destination, self._options.part, self._home)
        self._dispatcher = Dispatcher(pool, settings, observer)
        if self._options.pack and self._options.ray and is_url(self._destination.root):
            raise PixmillError(
                "--ray workers cannot share a pack in a store; pack into a folder that all nodes see, "
                "or leave out --ray"
            )
        if self._options.report:
            check_report(Path(self._options.report), self._options.overwrite)

    def run(self, held: ExitStack) -> None:
        options, source, destination = self._options, self._source, self._destination
        shown = redacted(self._src)
        has_work = not options.dry_run and not self._record.journal.exists()  # a record may leave none
        if has_work:
            self._pool.start(workers=1)
        if not source.only:
            check_direction(self._src, destination)
        with collector_paused():
            inputs = find_inputs(shown, source, self._settings, destination.root, self._dispatcher.map)
        self._summary.ignored = inputs.listing.ignored
        self._summary.ignored_suffixes = dict(inputs.listing.ignored_suffixes.most_common())
        if self._settings.chain.needs_labels and not inputs.labelling.has_positions:
            raise PixmillError("tile: empty goes by labels or masks; give --labels or --masks")
        if options.device.lower() != "auto" and not options.ray:
            self._summary.device = str(choose_device(options.device))
        with collector_paused():
            self._load_record(inputs.listing, held)
        curator = self._curator(inputs) if options.dedupe or options.split else None
        inputs = curator.curate() if curator else inputs
        means = Means(source, inputs.for_training(), destination, self._dispatcher)
        settings = means.resolve(self._settings)
        for step in means.measured.values():
            assert isinstance(step.mean, tuple) and isinstance(step.std, tuple)
            self._summary.mean, self._summary.std = list(step.mean), list(step.std)
            self._observer.measured(str(step))
        with collector_paused():
            job = Job(JobPlan(source, inputs, settings), self._record, self._ledger, self._dispatcher)
            if has_work and not options.shard:  # they start while the work is planned
                self._pool.start(workers=len(job.plan.chosen))
            product = self._compare(job, held)
        for warning in [*inputs.warnings, *self._doubts(product)]:
            self._ledger.warn(warning)
        product.wholes |= means.keep(self._record, settings) | (curator.keep() if curator else set())
        if options.dry_run:
            from .job.dry_run import rehearse

            rehearse(product)
            if product.todo and not options.ray:
                self._summary.device = str(choose_device(options.device))
        else:
            self._make(product)
        if not self._summary.stopped:
            self._settle_stale(product)

    def _load_record(self, listing: Listing, held: ExitStack) -> None:
        options, record = self._options, self._record
        if not options.dry_run:
            held.enter_context(record)
            self._dispatcher.lock = self._destination, record.journal.landmark()
        record.load(partial(is_same_source, self._home, self._destination.root, listing))
        notice_unmounted(listing, record.entries)
        if not options.dry_run:
            record.tidy()

    def _curator(self, inputs: Inputs) -> "Curator":
        from .curation.curator import Curator

        return Curator(self._source, inputs, self._settings, self._record, self._dispatcher)

    def _compare(self, job: Job, held: ExitStack) -> Product:
        options = self._options
        if options.pack:
            from .job.pack import PackProduct

            product: Product = PackProduct(job)
        else:
            product = TreeProduct(job)
        if product.todo:
            job.plan.guard(self._destination)
        if options.report:
            self._ledger.report = held.enter_context(open_report(Path(options.report)))
        job.count_unchanged(product.unchanged)
        self._ledger.failed(product.refused)
        if product.refused and product.todo and options.fail_fast:
            self._ledger.stop(FAIL_FAST)
        return product

    def _doubts(self, product: Product) -> Iterator[str]:
        plan = product.job.plan
        displaced = [] if self._options.pack else sorted(plan.outputs.displaced.intersection(product.todo))
        for index in displaced[:_RENAMES_SHOWN]:
            output = plan.likely_results(index)[0]
            yield f"{plan.names[index]}: its output is {output}, since the plain name would be shared"
        if unshown := displaced[_RENAMES_SHOWN:]:
            yield f"{len(unshown):,} more outputs take other names; --report lists them"
        if self._options.copies > 1 and not plan.settings.chain.is_random:
            yield "no step is random, so the copies are alike; add one, such as flip:p=0.5"

    def _make(self, product: Product) -> None:
        plan, record, ledger, dispatcher = product.job
        ledger.waiting = dict.fromkeys(plan.names[index] for index in product.todo)
        try:
            product.make()
        except (KeyboardInterrupt, PixmillError) as cause:
            ledger.stop(str(cause) or "interrupted")
            if isinstance(cause, KeyboardInterrupt):
                self._destination.hurry()
            raise
        finally:
            self._summary.device = dispatcher.device or self._summary.device
            unfinished = (index for index in dispatcher.sent if plan.names[index] in ledger.waiting)
            with self._stopping_at_error():
                record.end(dispatcher.has_lost_work, plan.output_starts(unfinished))
            ledger.close()

    def _settle_stale(self, product: Product) -> None:
        job, options = product.job, self._options
        with self._stopping_at_error():
            gone = stale.gone(job, product.wholes)
            if not options.dry_run:
                stale.hide_misleading(job, gone)
            self._summary.stale = stale.stale(job, gone)
            if options.prune and not options.dry_run and self._summary.stale:
                stale.prune(job, self._summary.stale, gone)

    @contextmanager
    def _stopping_at_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._ledger.stop(f"{error.filename or self._destination.root}: {error.strerror}")
