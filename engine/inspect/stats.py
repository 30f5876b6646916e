"""What a folder holds, with the exact mean and standard deviation of what a chain makes of it."""

import time
from collections import Counter
from dataclasses import dataclass

from ..codecs.formats import format_of
from ..errors import PixmillError
from ..inputs import find_inputs
from ..job.dispatch import Dispatcher
from ..job.ledger import Ledger
from ..job.means import survey
from ..job.plan import JobPlan
from ..job.pools import open_pool
from ..job.summary import Observer, Summary
from ..options import Options
from ..settings import Settings
from ..sinks.counts import Counts, Figures
from ..sources import open_source
from ..steps import Normalize
from ..storage.urls import redacted
from .canvas import check_name
from .reading import pixel_chain, spare_drawing


@dataclass
class Stats:
    summary: Summary
    counts: Counts
    figures: Figures
    formats: Counter[str]
    """By their suffixes. This and the next two are of the inputs that could be read."""
    folders: Counter[str]
    bytes: int


def take_stats(
    src: str, steps: list[str], options: Options, observer: Observer, plot: str | None = None
) -> Stats:
    start, chain = time.perf_counter(), pixel_chain(steps, options.volume)
    settings = Settings(chain, options).measuring(chain.steps)
    source, ledger = open_source(src, max_pixels=options.max_pixels), Ledger(Summary(), observer)
    if plot is not None:
        check_name(plot)
    with open_pool(settings) as pool:
        pool.start(workers=1)
        dispatcher, needs_labels = Dispatcher(pool, settings, observer), settings.chain.needs_labels
        inputs = find_inputs(
            redacted(src), source, settings, None, dispatcher.map, only_pixels=not needs_labels
        )
        if plot:
            spare_drawing(plot, source, inputs.listing)
        if settings.chain.steps != chain.steps and isinstance(chain.steps[-1], Normalize):
            observer.warned(f"the figures are of the levels that {chain.steps[-1].name} is given")
        plan = JobPlan(source, inputs, settings, has_labels=needs_labels)
        counts = survey(plan, dispatcher, ledger)
    try:
        figures = counts.figures()
    except PixmillError as error:
        observer.warned(str(error))
        figures = Counts().figures()
    ledger.summary.ignored = inputs.listing.ignored
    failed = {failure.name for failure in ledger.failures}
    read = {plan.names[n]: inputs.listing.sizes[n] for n in plan.chosen if plan.names[n] not in failed}
    formats = Counter(format.name for format in map(format_of, read) if format)
    folders = Counter(name.partition("/")[0] for name in read if "/" in name)
    stats = Stats(ledger.summary, counts, figures, formats, folders, sum(read.values()))
    if plot and read:
        from .plot import draw_plot

        draw_plot(stats).save(plot)
    stats.summary.seconds = time.perf_counter() - start
    return stats
