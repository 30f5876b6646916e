"""A few inputs before and after a chain, with their labels. They are computed here, on the CPU."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...kernels.levels import DType
from ..batch import Batch
from ..chain import Chain
from ..errors import PixmillError
from ..inputs import Inputs, find_inputs
from ..job.plan import JobPlan
from ..job.pools.inline import run_here
from ..job.summary import Failure, Observer
from ..options import Options
from ..settings import Settings
from ..sinks.base import Item, Result, Sink
from ..sources import Source, open_source
from ..steps import CropMirrorNormalize, Normalize, Step
from ..storage.urls import redacted
from .canvas import check_name
from .display import Span, shown
from .reading import pixel_chain, shown_plane, spare_drawing
from .sheet import Cell, Pair, draw_cell, draw_sheet

MOST_SHOWN, MOST_DRAWS, USUAL_DRAWS = 60, 8, 3
_TRIES = 5
"""For each place on the sheet, how many neighbours are tried if inputs fail or are dropped."""
_NOTE_LETTERS = 44
_PLACING = ("size", "pos", "at", "rounding", "outside", "mirror")


class _Drawn(NamedTuple):
    cell: Cell
    dtype: DType
    span: Span | None


class _Drawing(Sink):
    """Of each copy's first result: its first frame, or a volume's middle slice."""

    wants = "pixels"

    def __init__(self, like: _Drawn | None = None) -> None:
        self._like = like
        """A drawing whose black and white are used, if its values mean the same."""
        self._drawn: dict[int, _Drawn] = {}

    def write(self, result: Result) -> None:
        if result.copy in self._drawn:
            return
        batch, like = result.batch, self._like
        plane = shown_plane(result)
        height, width, _ = plane.shape
        figures = [figure for label in result.labels() for figure in label.figures(width, height)]
        keeps_levels = all(op.keeps_levels and op.picked_channels is None for op in batch.ops)
        span = like.span if like and keeps_levels and like.dtype == plane.dtype else None
        display = shown(plane, batch, span)
        cell = draw_cell(display, figures)
        drawn = [line for each in batch.draws for line in _in_words(each.of_row(result.row))]
        self._drawn[result.copy] = _Drawn(cell._replace(notes=cell.notes + drawn), plane.dtype, display.span)

    def discard(self, item: Item) -> None:
        self._drawn = {}

    def close(self) -> list[_Drawn]:
        return list(self._drawn.values())


def _in_words(draws: dict[str, Any]) -> list[str]:
    """What one step drew, as lines under a picture."""
    step, is_applied = draws.pop("step"), draws.pop("applied", None)
    values = [
        f"{key}={','.join(f'{round(each, 2):g}' for each in np.ravel(it).tolist())}"
        for key, it in draws.items()
    ]
    return textwrap.wrap(" ".join([step, *values]), _NOTE_LETTERS) if values or is_applied else []


def write_preview(
    src: str, path: str, steps: list[str], options: Options, count: int, observer: Observer, draws: int | None
) -> tuple[int, list[Failure]]:
    """Returns how many inputs are shown, and those that would have been if they had not failed."""
    check_name(path)
    if not 1 <= count <= MOST_SHOWN:
        raise PixmillError(f"--count must be from 1 to {MOST_SHOWN}; got {count}")
    chain = pixel_chain(steps, options.volume)
    needs_rgb = Settings(chain, options).color == "rgb"
    draws = min(draws or USUAL_DRAWS, MOST_DRAWS) if chain.is_random else 1
    before, after = (
        Settings(
            Chain(each, options.volume), replace(options, format="npy", copies=copies), needs_rgb=needs_rgb
        )
        for each, copies in [(list[Step](), 1), (list(_as_levels(chain)), draws)]
    )
    source = open_source(src, max_pixels=options.max_pixels)
    inputs = _find_with_labels(redacted(src), source, after)
    spare_drawing(path, source, inputs.listing)
    for warning in inputs.warnings:
        observer.warned(warning)
    plan, pairs, failures = JobPlan(source, inputs, after), [], []
    for neighbours in np.array_split(np.array(plan.chosen, int), count):
        for index in neighbours[:_TRIES].tolist():
            given = next(iter(run_here(before, _Drawing(), plan.chunk([index])).findings), None)
            outcome = run_here(after, _Drawing(given), plan.chunk([index]))
            if given and outcome.findings:
                pairs.append(Pair(plan.names[index], given.cell, [each.cell for each in outcome.findings]))
                break
            for name, error, _ in outcome.failed:
                failures.append(Failure(name, error))
                observer.failed(failures[-1])
    if not pairs:
        raise PixmillError(f"{redacted(src)}: no input could be shown")
    draw_sheet("  ".join(steps) or "no steps", pairs).save(path)
    return len(pairs), failures


class _Unnormalized(CropMirrorNormalize):
    """Crops and mirrors with the same random choices, and leaves the levels alone."""

    def apply(self, batch: Batch) -> Batch:
        return CropMirrorNormalize.apply(replace(self, dtype=batch.form.dtype.name), batch)

    def normalized(self, batch: Batch, added: Any = 0) -> Batch:
        return batch


def _as_levels(chain: Chain) -> Iterator[Step]:
    """A tensor is shown as the pixels that it stands for."""
    for step in chain.steps:
        if isinstance(step, Normalize) and (
            step is chain.tensor_step is chain.steps[-1] or step.mean == "auto"
        ):
            placing = {key: getattr(step, key) for key in _PLACING if hasattr(step, key)}
            yield _Unnormalized(layout="dhwc" if chain.volume else "hwc", **placing)
        else:
            yield step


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
