"""One Pillow frame, of any mode and depth, as 8-bit grey or RGB with its transparency."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from . import avif

_PNG_DEPTH_AT = 24


def source_bits(image: Any, data: bytes) -> int:
    """The bits of a sample in the file, which Pillow's mode does not tell."""
    if image.format == "PNG":
        return data[_PNG_DEPTH_AT]
    if image.format == "AVIF":
        return avif.sample_bits(data)
    return int(image.info.get("bit_depth", 8))


def eight_bit_pixels(image: Any, bits: int, reopen: Callable[[], Any]) -> Array:
    """`[H, W, C]`. Pillow itself keeps the high byte of 16-bit colour, which is within one level."""
    if image.mode.startswith("I;16"):
        pixels: Array = np.rint(np.atleast_3d(image) / 257).astype(np.uint8)
    elif image.mode in ("L", "LA", "RGB", "RGBA"):
        pixels = np.atleast_3d(image)
    else:
        mode = "L" if image.mode == "1" else "RGB"
        return np.atleast_3d(image.convert(mode + "A" if image.has_transparency_data else mode))
    if "transparency" not in image.info or image.mode in ("LA", "RGBA"):
        return pixels
    return np.dstack([pixels, _keyed_alpha(image, bits, reopen)])


def _keyed_alpha(image: Any, bits: int, reopen: Callable[[], Any]) -> Array:
    """One colour is transparent, and is named at the file's own depth."""
    samples, key = np.atleast_3d(image), np.array(image.info["transparency"])
    if bits < 8:
        key = (key & (1 << bits) - 1) * (255 // ((1 << bits) - 1))
    elif bits == 16 and image.mode == "RGB" and not image.is_animated:
        with reopen() as low:  # read with the wrong byte order, the low bytes are the ones kept
            low.tile = [tile._replace(args="RGB;16L") for tile in low.tile]
            samples = samples.astype(np.uint16) << 8 | np.asarray(low)
    return np.where((samples == key).all(axis=2), np.uint8(0), np.uint8(255))
