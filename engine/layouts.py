"""Between the axes of a user's array, named by letters, and the `[D, H, W, C]` that the steps take."""

from functools import cache
from typing import Any

import numpy as np

from ..kernels.geometry import Array
from .batch import AXIS_LETTERS, Batch, Kind
from .errors import PixmillError

_ORDER = "nfdhwc"
"""`n` counts the samples of a stack."""


def letters_of(shape: tuple[int, ...], layout: str | None, volume: bool) -> str:
    """Of one sample. Where channels would come last, their axis may be left out."""
    choices = _choices(layout, volume)
    if len(shape) in choices and 0 not in shape:
        return choices[len(shape)]
    forms = " or ".join(f"[{','.join(letters.upper())}]" for letters in choices.values())
    cause = f" for the layout {layout}" if layout else " for a volume" if volume else ""
    raise PixmillError(f"pixels must be {forms}{cause}, with no empty axis; got {list(shape)}")


@cache
def _choices(layout: str | None, volume: bool) -> dict[int, str]:
    layout = layout or (AXIS_LETTERS["volume"] if volume else None)
    choices = (layout.removesuffix("c"), layout) if layout else ("hw", "hwc", "fhwc")
    return {len(letters): letters for letters in choices}


@cache
def kind_of(letters: str) -> Kind:
    return "volume" if "d" in letters else "frames" if "f" in letters else "image"


def channels_last(array: Any, letters: str) -> Any:
    """A view as `[..., D, H, W, C]`. Before those are the axes of a stack, and of a sequence of volumes."""
    if "c" in letters[:-1]:
        array = array.transpose([letters.index(letter) for letter in _ORDER if letter in letters])
    shape = array.shape if "c" in letters else (*array.shape, 1)
    return array.reshape((*shape[:-3], 1, *shape[-3:]) if kind_of(letters) == "image" else shape)


def array_shape(shape: tuple[int, ...], batch: Batch) -> tuple[int, ...]:
    """Of a result that is stored with `shape`: an image loses its depth, and a sequence gains its time."""
    if not batch.is_sequence:
        return shape[1:] if batch.kind == "image" else shape
    sides = list(shape)
    sides[batch.form.axes.index(3)] = batch.bands
    sides.insert(batch.axis_letters.index("f"), batch.times)
    return tuple(sides)


def with_time_axis(pixels: Array, batch: Batch) -> Array:
    """A view of a sequence's result, with its sets of channels along an axis of their own."""
    channel = batch.form.axes.index(3)
    sets = pixels.reshape(*pixels.shape[:channel], batch.times, batch.bands, *pixels.shape[channel + 1 :])
    return np.moveaxis(sets, channel, batch.axis_letters.index("f"))
