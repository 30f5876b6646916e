"""JPEG 2000: the codestream through OpenJPEG, and here the boxes of a JP2 file around it."""

import struct
from collections.abc import Iterator
from typing import IO, Any

import imagecodecs
import numpy as np

from ...kernels.geometry import Array
from .colors import fitting_icc
from .containers import box, boxes
from .formats import JP2
from .frames import admit_frames, still
from .inks import CMYK_CONVERTED, inks_to_rgb
from .levels import stated_bits, widened
from .picture import Data, Frame, Picture, ReadOptions, WriteOptions, damaged, truncated, unread

_NAME = "JPEG 2000"
_START, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_SIZES = struct.Struct(">8x4I16xH")
_SIGNED = 0x80
_CMYK, _SRGB, _GREY = 12, 16, 17
_ENUMERATED, _BY_PROFILE = b"\1\0\0", b"\2\0\0"
_COLOR, _OPACITY, _PREMULTIPLIED, _UNKNOWN = 0, 1, 2, 0xFFFF
_GEO_BOX = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
_DECODER_BYTES = 12
"""For each sample: OpenJPEG holds a tile and the whole picture in 32 bits."""


def read(mapped: Data, options: ReadOptions) -> Picture[Any]:
    data = mapped[:]
    top = [(b"jp2c", memoryview(data))] if data.startswith(_START) else list(boxes(memoryview(data)))
    first = dict(reversed(top))
    header = dict(reversed(list(boxes(first.get(b"jp2h", memoryview(b""))))))
    code = bytes(first.get(b"jp2c", b""))
    if not code.rstrip(b"\0\r\n").endswith(_END) or len(code) < _SIZES.size + 3:
        raise truncated(_NAME)
    right, bottom, left, upper, components = _SIZES.unpack_from(code)
    width, height, fields = right - left, bottom - upper, code[_SIZES.size :][: 3 * components]
    if min(width, height, components) < 1:
        raise damaged(_NAME, "its header gives no size")
    options.check_size(width, height, -(-components // 4))
    if len(set(fields[::3])) > 1:
        raise unread(f"{_NAME} whose components differ in depth")
    admit_frames((1, height, width, components), _DECODER_BYTES * width * height * components, options, 2)

    colr = bytes(header.get(b"colr", b""))
    icc = colr[3:] if colr[:1] in (b"\2", b"\3") else None
    if icc:  # OpenJPEG would apply it
        plain = _ENUMERATED + (_SRGB if components > 2 else _GREY).to_bytes(4)
        data = _jp2({**header, b"colr": plain}, code)
    pixels = _decoded(data)
    bits = (fields[0] & ~_SIGNED) + 1 if b"pclr" not in header else 8 * pixels.itemsize
    if pixels.dtype == np.uint8:
        pixels = widened(pixels, (1 << bits) - 1)
    notes = ["its position in the world is not carried" for name, it in top if it[:16] == _GEO_BOX][:1]
    if colr == _ENUMERATED + _CMYK.to_bytes(4) or (icc and icc[16:20] == b"CMYK"):
        if pixels.shape[2] != 4 or pixels.dtype != np.uint8:
            raise unread(f"{_NAME} in CMYK with transparency or over 8 bits")
        pixels, notes = inks_to_rgb(pixels, None if options.as_stored else icc), [*notes, CMYK_CONVERTED]
    return still(
        pixels,
        options,
        alpha=_has_alpha(header.get(b"cdef"), pixels.shape[2]),
        white=(1 << bits) - 1 if pixels.dtype == np.uint16 and bits < 16 else None,
        icc=fitting_icc(icc, pixels.shape[2]),
        notes=tuple(notes),
    )


def _decoded(data: bytes) -> Array:
    try:
        pixels = np.atleast_3d(imagecodecs.jpeg2k_decode(data, planar=False, numthreads=1))
    except NotImplementedError as error:
        raise unread(f"a rare {_NAME} ({error})") from None
    except (RuntimeError, ValueError) as error:
        raise damaged(_NAME, error) from None
    return pixels.view(np.int32) if pixels.dtype == np.uint32 else pixels  # which has at most 31 bits


def _has_alpha(definitions: memoryview | None, channels: int) -> bool:
    entries = definitions[2:] if definitions and len(definitions) % 6 == 2 else b""
    kinds = {channel: kind for channel, kind, _ in struct.iter_unpack(">3H", entries)}
    if _PREMULTIPLIED in kinds.values():
        raise unread(f"{_NAME} with premultiplied transparency")
    return channels in (2, 4) and _OPACITY in kinds.values()  # OpenJPEG puts the colours first


def _jp2(header: dict[bytes, Any], code: bytes) -> bytes:
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    return start + box(b"jp2h", b"".join(box(*each) for each in header.items())) + box(b"jp2c", code)


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    """Without loss."""
    ((pixels, _),) = frames
    height, width, channels = pixels.shape
    bits = stated_bits(like)
    if pixels.dtype == np.uint16:
        pixels = np.minimum(pixels, (1 << bits) - 1)
    code = bytes(
        imagecodecs.jpeg2k_encode(
            pixels, codecformat="j2k", planar=False, bitspersample=bits, reversible=True, numthreads=1
        )
    )
    if options.format != JP2:
        file.write(code)
        return
    colors, depth = (
        3 if channels - like.alpha >= 3 else 1,
        bits - 1 | (_SIGNED if pixels.dtype.kind == "i" else 0),
    )
    header = {
        b"ihdr": struct.pack(">IIHBB2x", height, width, channels, depth, 7),
        b"colr": _BY_PROFILE + like.icc
        if like.icc
        else _ENUMERATED + (_SRGB if colors == 3 else _GREY).to_bytes(4),
    }
    if channels > colors:
        meanings = [(_COLOR, color + 1) for color in range(colors)] + [(_UNKNOWN, _UNKNOWN)] * (
            channels - colors
        )
        if like.alpha:
            meanings[-1] = _OPACITY, 0
        entries = (struct.pack(">3H", channel, *meaning) for channel, meaning in enumerate(meanings))
        header[b"cdef"] = channels.to_bytes(2) + b"".join(entries)
    file.write(_jp2(header, code))
