"""A few inputs before and after a chain, with their labels. They are computed here, on the CPU."""

from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from ..chain import Chain
from ..errors import PixmillError
from ..inputs import Inputs, find_inputs
from ..job.plan import JobPlan
from ..job.pools.inline import run_here
from ..job.summary import Failure, Observer
from ..options import Options
from ..settings import Settings
from ..sinks.base import Frames, Item, Result, Sink
from ..sources import Source, open_source
from ..steps import Filter, Normalize, Step
from ..storage.urls import redacted
from .canvas import check_name
from .reading import pixel_chain, spare_drawing
from .sheet import Cell, Pair, draw_cell, draw_sheet

MOST_SHOWN = 60
_TRIES = 5
"""For each place on the sheet, how many neighbours are tried if inputs fail or are dropped."""


class _Drawing(Sink):
    """Of an input's first result: its first frame, or a volume's middle slice."""

    wants = "pixels"

    def __init__(self) -> None:
        self._cell: Cell | None = None

    def write(self, result: Result) -> None:
        if self._cell:
            return
        number = result.depth // 2 if result.batch.kind == "volume" else 0
        if isinstance(result.content, Frames):
            with closing(result.content.each(np.copy)) as frames:
                plane = next(islice(frames, number, None)).content
        else:
            plane = np.asarray(result.content)[number]
        height, width, _ = plane.shape
        figures = [figure for label in result.labels() for figure in label.figures(width, height)]
        self._cell = draw_cell(np.ascontiguousarray(plane), figures)

    def discard(self, item: Item) -> None:
        self._cell = None

    def close(self) -> Cell | None:
        return self._cell


def write_preview(
    src: str, path: str, steps: list[str], options: Options, count: int, observer: Observer
) -> tuple[int, list[Failure]]:
    """Returns how many inputs are shown, and those that would have been if they had not failed."""
    check_name(path)
    if not 1 <= count <= MOST_SHOWN:
        raise PixmillError(f"--count must be from 1 to {MOST_SHOWN}; got {count}")
    chain = pixel_chain(steps, options.volume)
    options = replace(options, color=Settings(chain, options).color, format="npy", copies=1)
    after = Settings(
        Chain([_as_levels(step, options.volume) for step in chain.steps], options.volume), options
    )
    source = open_source(src, max_pixels=options.max_pixels)
    inputs = _find_with_labels(redacted(src), source, after)
    spare_drawing(path, source, inputs.listing)
    for warning in inputs.warnings:
        observer.warned(warning)
    plan, before = JobPlan(source, inputs, after), Settings(Chain([], options.volume), options)
    pairs, failures = [], []
    for neighbours in np.array_split(np.array(plan.chosen, int), count):
        for index in neighbours[:_TRIES].tolist():
            outcome = run_here(after, _Drawing(), plan.chunk([index]))
            if outcome.findings and (given := run_here(before, _Drawing(), plan.chunk([index])).findings):
                pairs.append(Pair(plan.names[index], given, outcome.findings))
                break
            for name, error, _ in outcome.failed:
                failures.append(Failure(name, error))
                observer.failed(failures[-1])
    if not pairs:
        raise PixmillError(f"{redacted(src)}: no input could be shown")
    draw_sheet("  ".join(steps) or "no steps", pairs).save(path)
    return len(pairs), failures


def _as_levels(step: Step, volume: bool) -> Step:
    """A tensor is shown as the pixels that it stands for."""
    if isinstance(step, Filter) and step.yields == "tensor":
        return replace(step, dtype=None)
    if not isinstance(step, Normalize):
        return step
    if step.yields == "tensor" or step.mean == "auto":
        plain = {each.attribute: each.default for each in Normalize.arguments()}
        step = replace(step, **{**plain, "dtype": "uint8", "layout": "dhwc" if volume else "hwc"})
    return step


def _find_with_labels(src: str, source: Source, settings: Settings) -> Inputs:
    """A fault in labels that were not asked for does not stop the preview."""
    try:
        return find_inputs(src, source, settings)
    except PixmillError as error:
        if settings.options.labels or settings.options.masks:
            raise
        unlabelled = Settings(settings.chain, replace(settings.options, labels=("none",)))
        return find_inputs(src, source, unlabelled)._replace(
            warnings=[f"the labels in SRC are not drawn: {error}"]
        )
