"""Changing a picture's channels: grey, RGB and transparency."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from ..options import Color
from .picture import Picture, Planes, ReadOptions

CHANNELS: dict[Color, int] = {"gray": 1, "rgb": 3, "rgba": 4}
_BLOCK = 1 << 15
"""Pixels converted at a time, so that wide intermediate values stay in the cache."""


def in_color(picture: Picture[Any], options: ReadOptions) -> Picture[Any]:
    """The picture with the channels that `options` ask for."""
    present: int = picture.pixels.shape[-1]
    wanted = CHANNELS.get(options.color, present)
    if not options.keep_alpha and (picture.alpha or options.color == "rgba"):
        wanted = without_alpha(wanted)
    if wanted == present and options.color != "rgba":
        return picture
    if present > 4:
        raise PixmillError(f"{present} channels cannot become {options.color}; use --color auto")
    source = picture.pixels
    pixels: Array | Planes
    if isinstance(source, Planes):
        pixels = Planes((*source.shape[:3], wanted), lambda: (with_channels(each, wanted) for each in source))
    else:
        pixels = with_channels(source, wanted)
    return replace(picture, pixels=pixels, alpha=wanted in (2, 4), icc=fitting_icc(picture.icc, wanted))


def without_alpha(channels: int) -> int:
    return 1 if channels < 3 else 3


def with_channels(pixels: Array, channels: int) -> Array:
    """Grey, grey and alpha, RGB or RGBA as any other of them. Transparency that goes is put over white."""
    if pixels.shape[-1] == channels:
        return pixels
    return in_blocks(_convert, pixels, channels)


def in_blocks(convert: Callable[[Array, Array], None], pixels: Array, channels: int) -> Array:
    """Fill a new uint8 array by `convert(source, target)`, each `[channels, some pixels]`."""
    result = np.empty((*pixels.shape[:-1], channels), np.uint8)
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


def multiply(first: Array, second: Array) -> Array:
    """The product of two levels, as fractions of 255, to the nearest level."""
    return (first.astype(np.uint16) * second + 127) // 255


def fitting_icc(icc: bytes | None, channels: int) -> bytes | None:
    """The profile, if it describes pixels of this many channels."""
    return icc if icc and icc[16:20] == (b"GRAY" if channels < 3 else b"RGB ") else None
