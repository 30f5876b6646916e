"""One Pillow frame, of any mode and depth, as 8-bit grey or RGB with its transparency."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import avif

_BITS, _PHOTOMETRIC, _SAMPLE_FORMAT = 258, 262, 339
_WHITE_IS_ZERO, _SIGNED = 0, 2
_PNG_DEPTH_AT = 24


def source_bits(image: Any, data: bytes) -> int:
    """The bits of a sample in the file, which Pillow's mode does not tell."""
    if image.format == "PNG":
        return data[_PNG_DEPTH_AT]
    if image.format == "TIFF":
        return int(max(image.tag_v2.get(_BITS, (1,))))
    if image.format == "AVIF":
        return avif.sample_bits(data)
    return int(image.info.get("bit_depth", 8))


def eight_bit_pixels(image: Any, bits: int, reopen: Callable[[], Any]) -> Array:
    """`[H, W, C]`. Pillow itself keeps the high byte of 16-bit colour, which is within one level."""
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" or _SIGNED in tags.get(_SAMPLE_FORMAT, ()):
        raise PixmillError(
            "signed and 32-bit samples have no fixed black and white; scale them to 8 or 16 bits, unsigned"
        )
    if image.mode == "F" or image.mode.startswith("I;16"):
        pixels = scaled(np.atleast_3d(image), bits if tags else 16)  # only TIFF leaves 12 bits as they are
        pixels = ~pixels if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else pixels
    elif image.mode in ("L", "LA", "RGB", "RGBA"):
        pixels = np.atleast_3d(image)
    else:
        mode = "L" if image.mode == "1" else "RGB"
        return np.atleast_3d(image.convert(mode + "A" if image.has_transparency_data else mode))
    if "transparency" not in image.info or image.mode in ("LA", "RGBA"):
        return pixels
    return np.dstack([pixels, _keyed_alpha(image, bits, reopen)])


def scaled(samples: Array, bits: int) -> Array:
    if samples.dtype.kind == "u":
        table: Array = np.rint(np.arange(1 << bits) * (255 / ((1 << bits) - 1))).astype(np.uint8)
        return table[samples]
    if not 0 <= samples.min() <= samples.max() <= 1:
        raise PixmillError(
            f"float samples run from {samples.min():g} to {samples.max():g}; "
            "scale them to 0..1, or to 8 or 16 bits"
        )
    return np.asarray(np.rint(samples * 255), np.uint8)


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
