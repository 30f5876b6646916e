"""The range of a picture's values, and scaling it to another type's."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import UINT8, full_white, is_missing
from ...kernels.ops import Linear
from ..errors import PixmillError
from .color_tables import srgb_light, srgb_signal
from .formats import J2K, JP2, JXL, TIFF, Format
from .picture import Picture

CURVED = "linear light converted to sRGB"
_DIM = 8192
"""uint16 that stays below this was not meant for the full range, and would come out nearly black."""
_SLACK = 0.5 / 255
"""So little beyond 0..1 is a rounding error."""
_BLOCK = 1 << 13


def white_level(dtype: np.dtype[Any], stated: int | None = None) -> float:
    """Also the level of an opaque pixel."""
    return stated if stated and dtype == np.uint16 else full_white(dtype)


def stated_bits(picture: Picture[Any]) -> int:
    """Those of its type, unless its stated range is that of fewer."""
    dtype, white = picture.pixels.dtype, picture.white
    if dtype == np.uint16 and white and white > 255 and (white + 1).bit_count() == 1:
        return white.bit_length()
    return int(8 * dtype.itemsize)


def loses_white(like: Picture[Any], dtype: np.dtype[Any], format: Format) -> bool:
    """Whether uint16 keeps its values in a file that cannot state their range."""
    if not like.white or like.white == 0xFFFF or dtype != np.uint16 or "uint16" not in format.types:
        return False
    if format in (JXL, J2K, JP2):
        return like.white < 256 or (like.white + 1).bit_count() > 1
    return format != TIFF and format.codec != "pnm"


def with_full_alpha(pixels: Array, white: int) -> Array:
    """uint16 whose last channel is opaque at 65,535, and no longer at `white`."""
    result = pixels.copy()
    result[..., -1] = np.rint(np.minimum(pixels[..., -1], white) * (0xFFFF / white))
    return result


def without_overshoot(pixels: Array, like: Picture[Any]) -> Array:
    """uint16 within its stated range, unless its input or its no-data was beyond that already."""
    if not like.white or pixels.max() <= like.white or (like.nodata or 0) >= like.white:
        return pixels
    is_known = like.extremes and _has_known_range(like.extremes(), like.white)
    return np.minimum(pixels, like.white) if is_known else pixels


def widened(levels: Array, highest: int) -> Array:
    """Levels of up to 8 bits as uint8 of the full range."""
    if highest == 255:
        return levels.astype(np.uint8, copy=False)
    table = np.rint(np.arange(256).clip(0, highest) * (255 / highest))
    return np.asarray(table.astype(np.uint8)[levels])


def with_nan_as_nodata(picture: Picture[Any]) -> Picture[Any]:
    """Floats need not declare that NaN is no measurement."""
    if picture.nodata is not None or picture.pixels.dtype.kind != "f":
        return picture
    has_nan = any(np.isnan(plane.min()) for plane in picture.pixels)
    return replace(picture, nodata=np.nan) if has_nan else picture


def with_extremes(picture: Picture[Any]) -> Picture[Any]:
    if picture.pixels.dtype == np.uint8:
        return picture
    return replace(picture, extremes=cache(lambda: _extremes(picture.pixels, picture)))


def _extremes(planes: Iterable[Array], like: Picture[Any]) -> Array:
    """The lowest and highest value, leaving out transparency and no-data. Empty if that leaves none."""
    found = []
    for plane in planes:
        colors = plane[..., :-1] if like.alpha else plane
        values = colors if like.nodata is None else colors[~is_missing(colors, like.nodata)]
        if values.size:
            found += [values.min(), values.max()]
    return np.array([np.min(found), np.max(found)] if found else [], plane.dtype)


def check_range(plane: Array, like: Picture[Any], format: str) -> None:
    """Refuse a result whose black and white are not known, for a format that cannot hold its type.

    A dark tile, or a sharpened edge that overshoots, passes if the input that it came from does.
    """
    extremes = _extremes([plane], like)
    if _has_known_range(extremes, like.white):
        return
    if (
        like.extremes
        and (given := like.extremes()).dtype == plane.dtype
        and _has_known_range(given, like.white)
    ):
        return
    raise _unknown_range(extremes, f"{format} cannot hold", ", or use --format tiff or npy")


def _has_known_range(extremes: Array, white: int | None) -> bool:
    if not extremes.size:
        return True
    low, high = extremes.tolist()
    if extremes.dtype == np.uint16:
        return bool(high <= white if white else high >= _DIM)
    return extremes.dtype.kind == "f" and low >= -_SLACK and high <= 1 + _SLACK


def _unknown_range(extremes: Array, subject: str, other_mend: str = "") -> PixmillError:
    low, high = extremes.tolist()
    is_spread = np.isfinite(extremes).all() and low < high
    return PixmillError(
        f"{subject} {extremes.dtype} values from {low:g} to {high:g} without knowing black and white; "
        f"add a step such as rescale:{f'{low:g},{high:g}' if is_spread else 'p1,p99'}{other_mend}"
    )


def at_8_bits(picture: Picture[Any]) -> Picture[Any]:
    """By the stated range or the type's, which for floats is 0..1."""
    dtype = picture.pixels.dtype
    if dtype == np.uint8:
        return picture

    scale, nodata = scaling(picture, dtype, UINT8)

    def checked(plane: Array) -> Array:
        if dtype.kind == "f" or picture.white:
            extremes = _extremes([plane], picture)
            if not _has_known_range(extremes, picture.white):
                raise _unknown_range(extremes, "--depth 8 cannot scale", " in its place")
        return scale(plane)

    notes: tuple[str, ...] = (*picture.notes, f"{dtype} scaled to 8 bits")
    if takes_curve(picture, dtype, UINT8):
        notes += (CURVED,)
    return replace(picture.mapped(checked), white=None, nodata=nodata, is_linear=False, notes=notes)


def takes_curve(like: Picture[Any], dtype: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Whether linear light becomes whole levels, which would look dark without sRGB's curve."""
    return like.is_linear and dtype.kind == "f" and target.kind == "u"


def scaling(
    like: Picture[Any], dtype: np.dtype[Any], target: np.dtype[Any], to_linear: bool = False
) -> tuple[Callable[[Array], Array], float | None]:
    """A function from the range of `dtype` to that of an unsigned or float `target`, and the new no-data.

    `to_linear` takes sRGB's curve out of the colours.
    """
    black, white = np.iinfo(dtype).min if dtype.kind == "i" else 0, white_level(dtype, like.white)
    line = Linear(np.array([[black, full_white(target) / (white - black), 0]]), target)
    nodata = None
    if like.nodata is not None:
        nodata = line.formula(np.array([[like.nodata]]), 0).item()
        line = replace(line, nodata=like.nodata, blank=nodata, reserves_blank=True)

    def levels(values: Array) -> Array:
        return line.formula(values.reshape(-1, 1), 0).reshape(values.shape)

    def scale(pixels: Array) -> Array:
        has_few_levels = dtype.kind == "u" and pixels.size > 256**dtype.itemsize
        convert = levels(np.arange(256**dtype.itemsize)).take if has_few_levels else levels
        result = np.empty(pixels.shape, target)
        given, scaled = pixels.reshape(-1, pixels.shape[-1]), result.reshape(-1, pixels.shape[-1])
        colors = np.s_[:, : 1 if pixels.shape[-1] < 3 else 3]
        for start in range(0, len(given), _BLOCK):
            block, out = given[start : start + _BLOCK], scaled[start : start + _BLOCK]
            if takes_curve(like, dtype, target):
                block = block.astype(np.float64)
                block[colors] = srgb_signal(block[colors])
            out[:] = convert(block)
            if to_linear:
                out[colors] = srgb_light(out[colors])
        return result

    return scale, nodata
