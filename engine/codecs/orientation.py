"""EXIF orientation: finding it, and turning pixels by it."""

import struct
from typing import Any, TypeVar

from ..motion import Motion

Pixels = TypeVar("Pixels", bound=Any)

_TAG = 0x0112
_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_INTEGER_CODES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i"}


def known_orientation(value: Any) -> int:
    return int(value) if value in range(1, 9) else 1


def exif_orientation(exif: bytes) -> int:
    """The orientation, 1 to 8, in an EXIF block; 1 if it has none or cannot be read."""
    exif = exif.removeprefix(b"Exif\0\0")
    try:
        order = _BYTE_ORDERS[exif[:4]]
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == _TAG:
                (value,) = struct.unpack_from(order + _INTEGER_CODES[kind], exif, entry + 8)
                return known_orientation(value)
    except (KeyError, struct.error):
        pass
    return 1


def upright(array: Pixels, orientation: int) -> Pixels:
    """A view of a NumPy or CuPy `[..., H, W, C]` as a viewer shows it."""
    if orientation >= 5:
        array = array.swapaxes(-3, -2)
    if orientation in (3, 4, 7, 8):
        array = array[..., ::-1, :, :]
    if orientation in (2, 3, 6, 7):
        array = array[..., ::-1, :]
    return array


def turning(orientation: int, depth: int, height: int, width: int) -> Motion:
    """What `upright` does to the positions among pixels of that size."""
    before = [depth, height, width]
    x, y = [1.0, 0, 0], [0, 1.0, 0]
    if orientation >= 5:
        x, y, width, height = y, x, height, width
    if orientation in (3, 4, 7, 8):
        y = [-y[0], -y[1], height]
    if orientation in (2, 3, 6, 7):
        x = [-x[0], -x[1], width]
    return Motion(
        before, [depth, height, width], [x, y, [0, 0, 1]], [0, 0, width, height], ops=(), forms=(), row=0
    )
