"""Frames as a format can hold them, or the reason why it cannot."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..errors import PixmillError
from .colors import fitting_icc, with_channels, without_alpha
from .formats import Format
from .picture import Frame, Picture, Planes


def fitted(
    frames: Iterator[Frame], count: int, like: Picture[Any], format: Format
) -> tuple[Iterator[Frame], Picture[Any]]:
    """C-contiguous frames, and `like` as it describes them."""
    first = next(frames)
    height, width, channels = first[0].shape
    _check_size(count, height, width, format)
    held = _channels_held(channels, format)
    like = replace(
        like,
        pixels=Planes((count, height, width, held), lambda: iter(()), first[0].dtype),
        alpha=like.alpha if format.bands else held in (2, 4),
        icc=fitting_icc(like.icc, held) if format.profile else None,
    )
    all_frames = chain([first], frames)
    return ((np.ascontiguousarray(with_channels(pixels, held)), delay) for pixels, delay in all_frames), like


def _check_size(frames: int, height: int, width: int, format: Format) -> None:
    if frames > 1 and not format.frames:
        raise PixmillError(f"{format.name} cannot hold several frames; use --format tiff, png, webp or npy")
    if max(width, height) > format.max_side:
        raise PixmillError(
            f"{format.name} holds at most {format.max_side} pixels a side, not {width}x{height}; "
            "resize it, or use --format png"
        )


def _channels_held(channels: int, format: Format) -> int:
    if format.bands:
        return channels
    if channels > 4:
        raise PixmillError(f"{format.name} cannot hold {channels} channels; use --format npy")
    colors = without_alpha(channels) if format.grey else 3
    return colors + 1 if format.alpha and channels in (2, 4) else colors
