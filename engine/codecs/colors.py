"""Changing a picture's channels: grey, RGB and transparency."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from ..options import Color
from .levels import white_level
from .picture import Picture, ReadOptions
from .profiles import in_srgb

CHANNELS: dict[Color, int] = {"gray": 1, "rgb": 3, "rgba": 4}
_BLOCK = 1 << 15
"""Pixels converted at a time, so that wide intermediate values stay in the cache."""


def in_color(picture: Picture[Any], options: ReadOptions) -> Picture[Any]:
    """The picture with the channels that `options` ask for."""
    if has_bands(picture, picture.pixels.shape[-1]):
        if options.color == "auto" or options.keep_bands:
            return picture
        picture = _bands_as_color(picture, options.color)
    present: int = picture.pixels.shape[-1]
    wanted = CHANNELS.get(options.color, present)
    if not options.keep_alpha:
        wanted = without_alpha(wanted)
    if options.keep_mask and picture.masked is not None:
        wanted = without_alpha(wanted) + 1
    if wanted == present:
        return picture
    # A profile is applied while it still fits, and before white shows through, as a viewer does it.
    is_carried = not picture.hdr and (not options.output or options.output.profile)
    changes_colors = without_alpha(wanted) != without_alpha(present)
    loses_alpha = present in (2, 4) and wanted in (1, 3)
    if (changes_colors or (loses_alpha and not is_carried)) and not options.as_stored:
        picture = in_srgb(picture)
    converted = picture.mapped(lambda pixels: with_channels(pixels, wanted, picture.white))
    return replace(converted, alpha=wanted in (2, 4), icc=fitting_icc(picture.icc, wanted))


def has_bands(picture: Picture[Any], channels: int) -> bool:
    """Whether so many channels are other than grey or RGB, with or without transparency."""
    return picture.times > 1 or channels - picture.alpha not in (1, 3)


def _bands_as_color(picture: Picture[Any], color: Color) -> Picture[Any]:
    channels = picture.pixels.shape[-1]
    if picture.times == 1 and not picture.alpha:
        if (picture.may_be_alpha and channels in (2, 4)) or (channels == 4 and color == "rgba"):
            return replace(picture, alpha=True)
        if channels == 4:
            rgb = picture.mapped(lambda pixels: np.ascontiguousarray(pixels[..., :3]))
            return replace(rgb, notes=(*picture.notes, "a fourth band left out by --color"))
    raise PixmillError(
        f"{channels} channels cannot become {color}; use --color auto, and pick some with bands"
    )


def without_alpha(channels: int) -> int:
    return 1 if channels < 3 else 3


def with_channels(pixels: Array, channels: int, white: int | None = None) -> Array:
    """Grey, grey and alpha, RGB or RGBA as any other of them. Transparency that goes is put over white."""
    if pixels.shape[-1] == channels:
        return pixels
    if pixels.dtype == np.uint8:
        return in_blocks(_convert, pixels, channels)
    return in_blocks(partial(_convert_deep, white_level(pixels.dtype, white)), pixels, channels)


def in_blocks(convert: Callable[[Array, Array], None], pixels: Array, channels: int) -> Array:
    """Fill a new array of the same type by `convert(source, target)`, each `[channels, some pixels]`."""
    result = np.empty((*pixels.shape[:-1], channels), pixels.dtype)
    source, target = pixels.reshape(-1, pixels.shape[-1]), result.reshape(-1, channels)
    for start in range(0, len(source), _BLOCK):
        convert(source[start : start + _BLOCK].T, target[start : start + _BLOCK].T)
    return result


def _convert(source: Array, target: Array) -> None:
    count = without_alpha(len(target))
    colors, alpha = list(source[: without_alpha(len(source))]), source[-1] if len(source) in (2, 4) else None
    if count < len(target):
        target[-1] = 255 if alpha is None else alpha
    elif alpha is not None:
        colors = [255 - multiply(255 - color, alpha) for color in colors]
    if len(colors) > count:
        red, green, blue = (color.astype(np.uint32) for color in colors)
        colors = [(19595 * red + 38470 * green + 7471 * blue + 32768) >> 16]  # BT.601, as Pillow rounds it
    for channel in range(count):
        target[channel] = colors[channel % len(colors)]


def _convert_deep(white: float, source: Array, target: Array) -> None:
    count, has_alpha = without_alpha(len(target)), len(source) in (2, 4)
    colors = source[: without_alpha(len(source))].astype(np.float64)
    if count < len(target):
        target[-1] = source[-1] if has_alpha else white
    elif has_alpha:
        opacity = (source[-1].astype(np.float64) / white).clip(0, 1)
        colors = colors * opacity + white * (1 - opacity)
    if len(colors) > count:
        colors = (299 * colors[0] + 587 * colors[1] + 114 * colors[2]) / 1000
    target[:count] = colors if target.dtype.kind == "f" else np.rint(colors)


def multiply(first: Array, second: Array) -> Array:
    """The product of two levels, as fractions of 255, to the nearest level."""
    return (first.astype(np.uint16) * second + 127) // 255


def fitting_icc(icc: bytes | None, channels: int) -> bytes | None:
    """The profile, if it describes pixels of this many channels."""
    return icc if icc and icc[16:20] == (b"GRAY" if channels < 3 else b"RGB ") else None
