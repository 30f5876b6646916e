"""What a folder holds, with the exact mean and standard deviation of what a chain makes of it."""

import time
from collections import Counter
from dataclasses import dataclass

from ...kernels.geometry import Array
from ..codecs.formats import format_of
from ..errors import PixmillError
from ..inputs import find_inputs
from ..job.crews import hire
from ..job.summary import Observer, Summary
from ..job.survey import Survey, SurveySettings, joined_levels, mean_and_std
from ..job.tasks.counting import Counts
from ..options import Options
from ..settings import Settings
from ..steps import Normalize
from ..storage.urls import redacted
from .canvas import check_name
from .reading import pixel_chain, reading_setup, spare_drawing


@dataclass
class Stats:
    summary: Summary
    counts: Counts
    levels: Array
    """`[C, 256]`, over all results."""
    mean: list[float]
    std: list[float]
    formats: Counter[str]
    """By their suffixes. This and the next two are of the inputs that could be read."""
    folders: Counter[str]
    bytes: int


def take_stats(
    src: str, steps: list[str], options: Options, observer: Observer, plot: str | None = None
) -> Stats:
    start, chain = time.perf_counter(), pixel_chain(steps, options.volume)
    setup = reading_setup(src, SurveySettings(chain.steps, Settings(chain, options)))
    if plot is not None:
        check_name(plot)
    with hire(setup.settings) as crew:
        crew.start(workers=1)
        listing = find_inputs(redacted(src), setup.source, setup.settings, only_pixels=True).listing
        if plot:
            spare_drawing(plot, setup, listing)
        if setup.settings.chain.steps != chain.steps and isinstance(chain.steps[-1], Normalize):
            observer.warned(
                f"the figures are of the levels from 0 to 255 that {chain.steps[-1].name} is given"
            )
        survey = Survey(setup, listing, observer)
        survey.take(crew)
    try:
        levels = joined_levels(survey.counts)
    except PixmillError as error:
        observer.warned(str(error))
        levels = joined_levels(Counts())
    failed = {failure.source for failure in survey.summary.failures}
    read = {name: size for name, size in zip(listing.names, listing.sizes, strict=True) if name not in failed}
    formats = Counter(format.name for format in map(format_of, read) if format)
    folders = Counter(name.partition("/")[0] for name in read if "/" in name)
    stats = Stats(
        survey.summary, survey.counts, levels, *mean_and_std(levels), formats, folders, sum(read.values())
    )
    if plot and read:
        from .plot import draw_plot

        draw_plot(stats).save(plot)
    stats.summary.seconds = time.perf_counter() - start
    return stats
