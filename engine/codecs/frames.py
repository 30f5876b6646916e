"""The frames of a file as one picture: in memory if they are few, else decoded again as they are needed."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from .colors import CHANNELS, with_channels, without_alpha
from .orientation import upright
from .picture import Frame, Picture, Planes, ReadOptions


def admit_frames(shape: tuple[int, ...], decoder_bytes: int, options: ReadOptions, itemsize: int = 1) -> None:
    """Ask for the memory of the `[D, H, W, C]` that a header announces, and of its decoder."""
    if options.admit:
        held = (1, *shape[1:]) if _is_lazy(shape, itemsize, options) else shape
        options.admit(decoder_bytes + 2 * _stack_bytes(held, itemsize, options))  # as decoded, and as stacked


def still(pixels: Array, options: ReadOptions, **fields: Any) -> Picture[Any]:
    """The picture of one `[H, W, C]` frame."""
    return Picture(np.ascontiguousarray(pixels)[None], "volume" if options.volume else "image", **fields)


def stack_frames(
    frames: Iterable[Frame],
    decode_again: Callable[[], Iterable[Frame]],
    announced: tuple[int, ...],
    options: ReadOptions,
    orientation: int = 1,
    drop_opaque_alpha: bool = False,
) -> Picture[Any]:
    """One pass over `frames` of one type finds their delays, and the channels that hold them all."""
    kept: deque[Array] = deque()
    delays: list[int] = []
    size, channels, is_lazy = (0, 0), 1, False
    for frame, delay in frames:
        if delays and frame.shape[:2] != size:
            raise PixmillError(
                f"page {len(delays) + 1} is {frame.shape[1]}x{frame.shape[0]} but page 1 is "
                f"{size[1]}x{size[0]}; save pages of different sizes as separate files"
            )
        size, channels = frame.shape[:2], _common_channels(channels, frame.shape[2])
        if drop_opaque_alpha and frame.shape[2] in (2, 4):
            drop_opaque_alpha = frame[..., -1].min() == 255
        delays.append(delay or 0)
        kept.append(frame)
        dtype, so_far = frame.dtype, (max(len(delays), announced[0]), *size, max(channels, announced[3]))
        is_lazy = is_lazy or _is_lazy(so_far, dtype.itemsize, options)
        if is_lazy and len(delays) > 1:
            kept.clear()

    def shown(frame: Array) -> Array:
        frame = upright(with_channels(frame, channels), 1 if options.as_stored else orientation)
        return frame[..., :3] if drop_opaque_alpha else frame

    shape = len(delays), *shown(np.empty((0, *size, channels), dtype)).shape[1:]
    pixels: Array | Planes
    if len(delays) == 1:
        pixels = np.ascontiguousarray(shown(kept[0]))[None]
    elif is_lazy:
        pixels = Planes(shape, lambda: (shown(frame) for frame, _ in decode_again()), dtype)
    else:
        pixels = np.empty(shape, dtype)
        for plane in pixels:
            plane[:] = shown(kept.popleft())
    return Picture(
        pixels,
        "volume" if options.volume else "frames" if len(delays) > 1 else "image",
        alpha=shape[3] in (2, 4),
        delays=tuple(delays) if len(delays) > 1 else None,
        orientation=orientation,
    )


def _common_channels(first: int, second: int) -> int:
    colors = max(without_alpha(first), without_alpha(second))
    return colors + 1 if first in (2, 4) or second in (2, 4) else colors


def _is_lazy(shape: tuple[int, ...], itemsize: int, options: ReadOptions) -> bool:
    limit = options.lazy_bytes
    return limit is not None and shape[0] > 1 and _stack_bytes(shape, itemsize, options) > limit


def _stack_bytes(shape: tuple[int, ...], itemsize: int, options: ReadOptions) -> int:
    return itemsize * math.prod(shape[:3]) * max(shape[3], CHANNELS.get(options.color, 1))
