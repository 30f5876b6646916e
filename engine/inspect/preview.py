"""A few inputs before and after a chain, with their labels. They are computed here, on the CPU."""

from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np

from ...kernels.geometry import Array
from ..chain import Chain
from ..codecs.colors import in_color
from ..codecs.contents import is_clip
from ..codecs.formats import format_of
from ..codecs.picture import Picture, ReadOptions
from ..codecs.stills import read_picture
from ..errors import PixmillError, explain
from ..inputs import Inputs, find_inputs
from ..job.compute import CpuCompute
from ..job.messages import Setup
from ..job.summary import Failure, Observer
from ..job.tasks.base import Context
from ..labels.base import Label
from ..labels.labelling import Labelling
from ..options import Options
from ..samples import Kind, Samples, sample_seeds
from ..settings import Settings
from ..steps import Normalize, Step
from ..storage.urls import redacted
from ..timers import Timers
from .canvas import check_name
from .reading import clip_frames, pixel_chain, reading_setup, spare_drawing
from .sheet import Cell, Pair, draw_cell, draw_sheet

MOST_SHOWN = 60
_TRIES = 5
"""For each place on the sheet, how many neighbours are tried if inputs fail."""


def write_preview(
    src: str, path: str, steps: list[str], options: Options, count: int, observer: Observer
) -> tuple[int, list[Failure]]:
    """Returns how many inputs are shown, and those that would have been if they had not failed."""
    check_name(path)
    if not 1 <= count <= MOST_SHOWN:
        raise PixmillError(f"--count must be from 1 to {MOST_SHOWN}; got {count}")
    chain = pixel_chain(steps, options.volume)
    options = replace(options, color=Settings(chain, options).color)
    shown = Chain([_as_levels(step, options.volume) for step in chain.steps], options.volume)
    setup = reading_setup(src, Settings(shown, options))
    listing, labelling, warnings, _ = _find_with_labels(redacted(src), setup)
    spare_drawing(path, setup, listing)
    for warning in warnings:
        observer.warned(warning)
    pairs, failures = [], []
    for neighbours in np.array_split(np.arange(len(listing.names)), count):
        for name in map(listing.names.__getitem__, neighbours[:_TRIES]):
            try:
                pairs.append(_pair(setup, labelling, name))
                break
            except Exception as error:
                failures.append(Failure(name, explain(error)))
                observer.failed(failures[-1])
    if not pairs:
        raise PixmillError(f"{redacted(src)}: no input could be shown")
    draw_sheet("  ".join(steps) or "no steps", pairs).save(path)
    return len(pairs), failures


def _as_levels(step: Step, volume: bool) -> Step:
    """A tensor is shown as the pixels that it stands for."""
    if not isinstance(step, Normalize) or not (step.is_final or step.mean == "auto"):
        return step
    plain = {each.attribute: each.default for each in Normalize.arguments()}
    plain.update(dtype="uint8", layout="dhwc" if volume else "hwc")
    return replace(step, **plain)


def _find_with_labels(src: str, setup: Setup) -> Inputs:
    """Labels that were not asked for are shown too, but a fault in them does not stop the preview."""
    try:
        return find_inputs(src, setup.source, setup.settings)
    except PixmillError as error:
        options = setup.settings.options
        if options.labels or options.masks:
            raise
        plain = Settings(setup.settings.chain, replace(options, labels=("none",)))
        return find_inputs(src, setup.source, plain)._replace(
            warnings=[f"the labels in SRC are not drawn: {error}"]
        )


def _pair(setup: Setup, labelling: Labelling, name: str) -> Pair:
    options, timers = setup.settings.options, Timers()
    context = Context(setup.settings, setup.source, setup.destination, CpuCompute(timers), timers, print)
    picture = _read(setup, name)
    pixels = picture.pixels if options.volume else picture.pixels[:1]
    *size, channels = pixels.shape
    seeds = sample_seeds(options.seed, [name])
    kind: Kind = "volume" if options.volume else "image"
    lowered = context.lower(Samples(np.array([size]), channels, kind, seeds, picture.alpha))
    result = np.asarray(context.compute.run(lowered.plan, [pixels])[0])
    labels = [ticket.load(setup.source) for ticket in labelling.tickets(name)]
    (motion,) = lowered.motions([size])
    moved = [label.moved(motion, Counter()) for label in labels]
    return Pair(name, _cell(pixels, labels), _cell(result, moved))


def _cell(pixels: Array, labels: list[Label]) -> Cell:
    """Of a volume's middle slice."""
    plane = np.clip(pixels[len(pixels) // 2], 0, 255).astype(np.uint8)
    height, width, _ = plane.shape
    return draw_cell(plane, [figure for label in labels for figure in label.figures(width, height)])


def _read(setup: Setup, name: str) -> Picture:
    options, format = setup.settings.options, format_of(name)
    reading = ReadOptions(options.volume, setup.settings.color, options.max_pixels)
    if format and format.video and is_clip(path := setup.source.file(name)):
        with closing(clip_frames(path, reading)) as frames:
            return in_color(Picture(next(frames)[None]), reading)
    return read_picture(setup.source.read(name), reading)
