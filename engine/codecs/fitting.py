"""Frames as a format can hold them, or the reason why it cannot."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from .colors import fitting_icc, has_bands, with_channels, without_alpha
from .formats import EXR, PNG, TIFF, Format
from .levels import check_range, loses_white, scaling, with_full_alpha, without_overshoot
from .metadata import put_right
from .picture import Frame, Picture, Planes


def fitted(
    frames: Iterator[Frame], count: int, like: Picture[Any], format: Format
) -> tuple[Iterator[Frame], Picture[Any]]:
    """C-contiguous frames, and `like` as it describes them."""
    first = next(frames)
    height, width, channels = first[0].shape
    _check_size(count, height, width, format)
    convert, like = conversion((count, height, width, channels), first[0].dtype, like, format)
    return ((convert(pixels), delay) for pixels, delay in chain([first], frames)), like


def conversion(
    shape: tuple[int, ...], dtype: np.dtype[Any], like: Picture[Any], format: Format
) -> tuple[Callable[[Array], Array], Picture[Any]]:
    """The function that fits each frame of `[D, H, W, C]` pixels to the format, and what they then are."""
    channels, held = _channels_held(shape[3], dtype, like, format), type_held(dtype, format)
    fits = shape == like.pixels.shape and channels == shape[3] and dtype == like.pixels.dtype == held
    if fits and channels in (1, 3) and not (like.alpha or like.icc or like.metadata or like.white):
        return contiguous, like
    is_scaled = held.kind != dtype.kind or held.itemsize < dtype.itemsize
    is_srgb = channels >= 3 and like.nodata is None and not like.is_linear and not has_bands(like, shape[3])
    to_linear = is_srgb and format == EXR
    scale, nodata = scaling(like, dtype, held, to_linear) if is_scaled else (None, like.nodata)
    alpha = like.alpha if channels == shape[3] and format.bands else channels in (2, 4)

    def convert(pixels: Array) -> Array:
        if scale and (dtype.kind == "i" or held.kind == "u"):
            check_range(pixels, like, format.name)
        pixels = with_channels(pixels, channels, like.white)
        if like.white and alpha and loses_white(like, dtype, format):
            pixels = with_full_alpha(pixels, like.white)
        elif format == TIFF and dtype == np.uint16:  # a range that its samples exceed is ignored when read
            pixels = without_overshoot(pixels, like)
        return contiguous(scale(pixels) if scale else pixels.astype(held, copy=False))

    return convert, replace(
        like,
        pixels=Planes((*shape[:3], channels), lambda: iter(()), held),
        alpha=alpha,
        white=None if scale else like.white,
        nodata=nodata,
        metadata=put_right(like.metadata, shape[2], shape[1]) if like.metadata and format.metadata else None,
        icc=fitting_icc(like.icc, channels) if format.profile else None,
    )


def contiguous(pixels: Array) -> Array:
    return pixels.ravel().reshape(pixels.shape)  # encoders check the stride even of an axis of length 1


@cache
def type_held(dtype: np.dtype[Any], format: Format) -> np.dtype[Any]:
    """The type itself or a wider one of its kind; failing that, the one that keeps most of its range."""
    types = sorted(map(np.dtype, format.types), key=lambda each: (each.kind == "u", each.itemsize))
    wider = (each for each in types if each.kind == dtype.kind and each.itemsize >= dtype.itemsize)
    return next(wider, types[-1])


def _check_size(frames: int, height: int, width: int, format: Format) -> None:
    if frames > 1 and not format.frames:
        raise PixmillError(f"{format.name} cannot hold several frames; use --format tiff, png, webp or npy")
    if max(width, height) > format.max_side:
        raise PixmillError(
            f"{format.name} holds at most {format.max_side} pixels a side, not {width}x{height}; "
            "resize it, or use --format png"
        )


def _channels_held(channels: int, dtype: np.dtype[Any], like: Picture[Any], format: Format) -> int:
    if format.bands:
        return channels
    may_be_alpha = like.may_be_alpha and like.times == 1 and channels in (2, 4)
    # PNG keeps all of such an array's values, whatever they mean.
    if has_bands(like, channels) and not (may_be_alpha and format == PNG and dtype.kind == "u"):
        as_alpha = ", or add --color rgba if the last is alpha" if may_be_alpha or channels == 4 else ""
        raise PixmillError(
            f"{format.name} cannot hold {channels} channels that are not colour and transparency; "
            f"use --format tiff or npy, or pick one or three with bands{as_alpha}"
        )
    if channels > 2 and not format.rgb:
        raise PixmillError(f"{format.name} cannot hold colour; add --color gray, or use --format ppm or png")
    colors = without_alpha(channels) if format.grey else 3
    return colors + 1 if format.alpha and channels in (2, 4) else colors
