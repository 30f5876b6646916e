"""A clip's frames between RGB and 8-bit 4:2:0. Their sides are even, and each one's planes lie in a row."""

import math

import numpy as np

from ..ops import Mixing
from .compiler import Program
from .runtime import DeviceArray, allocate, launch

THREADS = 256
_MIXING = np.dtype([("weights", "f4", 9), ("black", "f4")])


def to_rgb(address: int, size: list[int], mixing: Mixing) -> DeviceArray:
    """`[F, H, W, 3]` pixels from the frames at `address`. `size` is `[F, H, W]`."""
    pixels = allocate(3 * math.prod(size)).reshape(*size, 3)
    _convert("to_rgb", address, pixels, size, mixing)
    return pixels


def from_rgb(address: int, size: list[int], mixing: Mixing) -> DeviceArray:
    """The frames' bytes, from the `[F, H, W, 3]` pixels at `address`."""
    frames = allocate(3 * math.prod(size) // 2)
    _convert("from_rgb", address, frames, size, mixing)
    return frames


def _convert(entry: str, address: int, out: DeviceArray, size: list[int], mixing: Mixing) -> None:
    count, height, width = size
    blocks = math.ceil(height * width / 4 / THREADS), count
    arguments = np.int64(address), out, np.int32(height), np.int32(width), np.array([mixing], _MIXING)
    launch(Program("cuda/yuv.cu"), entry, blocks, THREADS, *arguments)
