"""A picture's pixels as sRGB, where its profile or its HDR tags cannot go with them."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...kernels.geometry import Array
from ...kernels.ops import ColorTable
from .color_tables import Levels, recolored, srgb_signal
from .formats import AVIF, HEIC, PNG, Format
from .hdr import tone_table
from .icc import differs_from_srgb, is_grey, profile_table, to_light
from .picture import Picture

CONVERTED, TONE_MAPPED = "colour profile converted to sRGB", "HDR tone-mapped to sRGB"
_BLOCK = 1 << 18


def holds_colors(format: Format, picture: Picture[Any], channels: int) -> bool:
    """Whether a file of that format can say what the picture's levels mean, once it has so many channels."""
    if picture.hdr:
        return format == PNG
    if not picture.icc or not format.profile or is_grey(picture.icc) != (channels < 3):
        return False
    is_widened = channels == 2 and format in (AVIF, HEIC)  # to RGBA
    return channels >= 3 or (format.grey and not is_widened)


def with_table(picture: Picture[Any]) -> tuple[Picture[Any], ColorTable | None]:
    """The picture as it is described once in sRGB, and the table that its pixels must yet go through."""
    icc, dtype = picture.icc, picture.pixels.dtype
    if picture.hdr:
        return _as_tone_mapped(picture), tone_table(*picture.hdr, dtype, dtype)
    if not icc or dtype.kind == "i" or not differs_from_srgb(icc):  # signed integers are no colours
        return picture, None
    described = replace(picture, icc=None, notes=(*picture.notes, CONVERTED))
    if dtype.kind == "f":  # which has no levels to look up
        return described.mapped(partial(_floats_in_srgb, icc)), None
    return described, profile_table(icc, Levels.of(dtype, picture.white))


def in_srgb(picture: Picture[Any]) -> Picture[Any]:
    """Converted now, on the CPU."""
    picture, table = with_table(picture)
    return picture.mapped(partial(recolored, table=table)) if table else picture


def tone_mapped_to_8_bits(picture: Picture[Any]) -> Picture[Any]:
    """HDR, from all its bits. Any other picture stays as it is."""
    if not picture.hdr:
        return picture
    table = tone_table(*picture.hdr, picture.pixels.dtype)
    return _as_tone_mapped(picture).mapped(partial(recolored, table=table))


def _as_tone_mapped(picture: Picture[Any]) -> Picture[Any]:
    return replace(picture, hdr=None, notes=(*picture.notes, TONE_MAPPED))


def _floats_in_srgb(icc: bytes, pixels: Array) -> Array:
    """Nothing is clipped."""
    result = pixels.copy()
    colors = [0, 0, 0] if pixels.shape[-1] < 3 else [0, 1, 2]
    flat = result.reshape(-1, pixels.shape[-1])
    for start in range(0, len(flat), _BLOCK):
        block = flat[start : start + _BLOCK]
        block[:, colors] = srgb_signal(to_light(icc, block[:, colors]))
    return result
