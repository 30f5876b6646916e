"""BMP, through Pillow but for the bit fields that it does not know."""

import struct
from typing import Any

import numpy as np

from . import pillow_reader
from .frames import admit_frames, still
from .picture import Data, Picture, ReadOptions, damaged, truncated, unread
from .pillow_writer import write

__all__ = ["read", "write"]

_BIT_FIELDS, _ALPHA_BIT_FIELDS = 3, 6
_HEADER = struct.Struct("<10xIIii2xHI")
_MASKS_AT, _HEADER_WITH_ALPHA = 54, 56
_USUAL_MASKS = {(16, 0xF800, 0x7E0, 0x1F, 0), (16, 0x7C00, 0x3E0, 0x1F, 0)}


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    start, header_size, width, height, bits, compression = _HEADER.unpack(data[:34].ljust(34, b"\0"))
    if header_size < 40 or compression not in (_BIT_FIELDS, _ALPHA_BIT_FIELDS) or bits == 24:
        return pillow_reader.read(data, options)
    if bits not in (16, 32):
        raise unread(f"a BMP of {bits} bits with fax compression or bit fields")
    if width <= 0 or not height:
        raise damaged("BMP", "its header gives no size")
    options.check_size(width, abs(height))
    stride = (width * bits + 31) // 32 * 4
    if len(data) < max(start + stride * abs(height), _MASKS_AT + 12):
        raise truncated("BMP")
    masks = list(struct.unpack("<4I", data[_MASKS_AT : _MASKS_AT + 16].ljust(16, b"\0")))
    if header_size < _HEADER_WITH_ALPHA and compression == _BIT_FIELDS:
        masks[3] = 0
    if not any(masks) or (compression == _BIT_FIELDS and (bits, *masks) in _USUAL_MASKS):
        return pillow_reader.read(data, options)
    admit_frames((1, abs(height), width, 4), 16 * width * abs(height), options, itemsize=2)
    words = np.ndarray((abs(height), width), f"<u{bits // 8}", data, start, (stride, bits // 8))
    is_deep = max(mask.bit_count() for mask in masks) > 8
    pixels = np.empty((*words.shape, 4 if masks[3] else 3), np.uint16 if is_deep else np.uint8)
    for channel in range(pixels.shape[2]):
        mask = masks[channel]  # its own value is the channel's highest level
        pixels[..., channel] = np.rint((words & np.uint32(mask)) * (np.iinfo(pixels.dtype).max / (mask or 1)))
    shown = pixels if height < 0 else pixels[::-1]
    return still(shown, options, alpha=bool(masks[3]), white=65535 if is_deep else None)
