"""One PNG picture's pixels, from and to the content of its IDAT chunks."""

import struct
from typing import NamedTuple

import numpy as np
from imagecodecs import DeflateError, deflate_decode
from zlib_ng import zlib_ng

from ...kernels.cpu.png_filters import PAETH, filtered, unfiltered
from ...kernels.geometry import Array
from .deflate import deflated
from .picture import damaged, truncated

GREY, RGB, INDEXED, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
_SAMPLES = {GREY: 1, RGB: 3, INDEXED: 1, GREY_ALPHA: 2, RGBA: 4}
_BITS = {GREY: (1, 2, 4, 8, 16), RGB: (8, 16), INDEXED: (1, 2, 4, 8), GREY_ALPHA: (8, 16), RGBA: (8, 16)}
_HEADER = struct.Struct(">IIBBH?")
_ADAM7 = (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)
"""Each pass's first column and row, and its steps across and down."""
_CHUNK_BYTES = 1 << 20
"""libpng refuses a chunk that is larger than its pixels and than 8 MB."""


class Header(NamedTuple):
    width: int
    height: int
    bits: int
    color_type: int
    is_interlaced: bool = False
    palette: bytes = b""
    transparency: bytes | None = None

    @classmethod
    def read(cls, chunks: dict[bytes, bytes]) -> "Header":
        if len(fields := chunks.get(b"IHDR", b"")) == _HEADER.size:
            width, height, bits, kind, methods, is_interlaced = _HEADER.unpack(fields)
            palette = chunks.get(b"PLTE", b"")
            is_known = bits in _BITS.get(kind, ()) and not methods
            if is_known and width and height and (len(palette) >= 3 or kind != INDEXED):
                transparency = None if kind in (GREY_ALPHA, RGBA) else chunks.get(b"tRNS")
                return cls(width, height, bits, kind, is_interlaced, palette, transparency)
        raise damaged("PNG", "its header cannot be read")

    @property
    def pixel_bits(self) -> int:
        return self.bits * _SAMPLES[self.color_type]

    @property
    def channels(self) -> int:
        stored = 3 if self.color_type == INDEXED else _SAMPLES[self.color_type]
        return stored + (self.transparency is not None)


def decoded(header: Header, parts: list[memoryview]) -> Array:
    """Grey, RGB or either with alpha, whatever the palette, transparent colour or number of bits."""
    if not header.is_interlaced:
        lines = _inflated(b"".join(parts), _coded_bytes(header, header.height, header.width))
        return _colors(_samples(lines, header, header.height, header.width), header)
    shape = header.height, header.width, _SAMPLES[header.color_type]
    samples = np.empty(shape, np.uint16 if header.bits == 16 else np.uint8)
    passes = [part for x, y, across, down in _ADAM7 if (part := samples[y::down, x::across]).size]
    ends = np.cumsum([_coded_bytes(header, *part.shape[:2]) for part in passes])
    for part, lines in zip(passes, np.split(_inflated(b"".join(parts), ends[-1]), ends[:-1]), strict=True):
        part[...] = _samples(lines, header, *part.shape[:2])
    return _colors(samples, header)


def encoded(pixels: Array) -> tuple[bytes, list[memoryview]]:
    """The content of IHDR, and of each IDAT."""
    height, width, channels = pixels.shape
    kind = (GREY, GREY_ALPHA, RGB, RGBA)[channels - 1]
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    stream = deflated(filtered(rows, channels * pixels.itemsize).ravel())
    parts = [stream[at : at + _CHUNK_BYTES] for at in range(0, len(stream), _CHUNK_BYTES)]
    return _HEADER.pack(width, height, 8 * pixels.itemsize, kind, 0, False), parts


def _inflated(stream: bytes, size: int) -> Array:
    """Never more than so many bytes. Viewers do not mind a stream that goes on, or that lacks its end."""
    try:
        data = deflate_decode(stream, out=np.empty(size, np.uint8).data)
    except DeflateError:  # libdeflate is the quicker, but takes only exact streams and names no cause
        try:
            data = zlib_ng.decompressobj().decompress(stream, size + 1)
        except zlib_ng.error as error:  # type: ignore[misc]  # its stub has no class
            raise damaged("PNG", str(error).rpartition(": ")[2]) from None
    if len(data) < size:
        raise truncated("PNG")
    return np.frombuffer(data, np.uint8, size)


def _coded_bytes(header: Header, height: int, width: int) -> int:
    return height * (1 + -(-width * header.pixel_bits // 8))


def _samples(coded: Array, header: Header, height: int, width: int) -> Array:
    """A picture or a pass, as `[H, W, C]` of the numbers that it stores."""
    bits, lines = header.bits, coded.reshape(height, -1)
    if lines[:, 0].max() > PAETH:
        raise damaged("PNG", "a row has an unknown filter")
    rows = unfiltered(lines, step=max(header.pixel_bits // 8, 1))
    if bits == 16:
        rows = rows.view(">u2").astype(np.uint16)
    elif bits < 8:
        shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        unpacked = np.arange(256, dtype=np.uint8)[:, None] >> shifts & (2**bits - 1)
        rows = _looked_up(unpacked, rows).reshape(height, -1)[:, :width]
    return rows.reshape(height, width, -1)


def _colors(samples: Array, header: Header) -> Array:
    transparency = header.transparency
    if header.color_type == INDEXED:  # what a palette lacks is opaque black
        colors = np.frombuffer(header.palette.ljust(768, b"\0"), np.uint8, 768).reshape(256, 3)
        alpha = np.frombuffer((transparency or b"").ljust(256, b"\xff"), np.uint8, 256)
        return _looked_up(np.column_stack([colors, alpha])[:, : header.channels], samples[..., 0])
    white, highest = np.iinfo(samples.dtype).max, 2**header.bits - 1
    pixels = samples if highest == white else samples * np.uint8(white // highest)
    if transparency is None:
        return pixels
    is_opaque = np.full(samples.shape[:2], len(transparency) != 2 * samples.shape[2])
    for channel in range(samples.shape[2]):
        key = int.from_bytes(transparency[2 * channel : 2 * channel + 2]) & highest
        is_opaque |= samples[..., channel] != key
    return np.dstack([pixels, is_opaque * samples.dtype.type(white)])


def _looked_up(table: Array, indices: Array) -> Array:
    """A few rows at a time, since NumPy widens indices to eight bytes."""
    values = np.empty((*indices.shape, table.shape[1]), np.uint8)
    step = _CHUNK_BYTES // indices.shape[1] + 1
    for top in range(0, len(indices), step):
        table.take(indices[top : top + step], axis=0, out=values[top : top + step], mode="clip")
    return values
