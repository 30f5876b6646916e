"""Seeking in gzip. Inflating can start at any block, given its first bits and the 32 kB before it.

Python's zlib module neither stops at a block nor takes single bits, so this calls the C library.
"""

import ctypes
import sys
import weakref
from ctypes import byref, c_char_p, c_int, c_uint, c_ulong, c_void_p
from typing import IO, NamedTuple

from .base import damaged

SPAN = 4 << 20
"""Inflated bytes from one seek point to the next."""

_zlib = ctypes.CDLL("libz.dylib" if sys.platform == "darwin" else "libz.so.1")
_zlib.zlibVersion.restype = c_char_p
_GZIP, _RAW = 31, -15
_Z_OK, _Z_STREAM_END, _Z_BUF_ERROR, _Z_BLOCK = 0, 1, -5, 5
_UNUSED_BITS, _IN_LAST_BLOCK, _BETWEEN_BLOCKS = 7, 64, 128
_WINDOW_BYTES, _TRAILER_BYTES, _STEP_BYTES = 32 << 10, 8, 256 << 10


class SeekPoint(NamedTuple):
    position: int
    offset: int
    """Of the block's first whole byte in the file."""
    bits: int
    """How many bits of the byte before that belong to it."""
    window: bytes


START = SeekPoint(0, 0, 0, b"")


class _ZStream(ctypes.Structure):
    _fields_ = (
        *(("next_in", c_char_p), ("avail_in", c_uint), ("total_in", c_ulong)),
        *(("next_out", c_void_p), ("avail_out", c_uint), ("total_out", c_ulong)),
        *(("msg", c_char_p), ("state", c_void_p), ("allocator", c_void_p * 3)),
        *(("data_type", c_int), ("adler", c_ulong), ("reserved", c_ulong)),
    )


class GzipFile:
    """Goes forward, or jumps to a seek point. Read from its start to its end, it checks every CRC."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._stream = file, _ZStream()
        self._buffer = ctypes.create_string_buffer(_STEP_BYTES)
        if _zlib.inflateInit2_(byref(self._stream), _GZIP, _zlib.zlibVersion(), ctypes.sizeof(_ZStream)):
            raise MemoryError
        weakref.finalize(self, _zlib.inflateEnd, byref(self._stream)).atexit = False
        self.jump(START)

    def jump(self, point: SeekPoint) -> None:
        self.last_point, self._position = point, point.position
        self._restart(point.offset, _GZIP if point == START else _RAW)
        if point.bits:
            self._file.seek(point.offset - 1)
            _zlib.inflatePrime(byref(self._stream), point.bits, self._file.read(1)[0] >> 8 - point.bits)
        if point.window:
            _zlib.inflateSetDictionary(byref(self._stream), point.window, len(point.window))

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> int:
        while self._position < position and not self._has_ended:
            self._inflate(position - self._position)
        return self._position

    def read(self, size: int) -> bytes:
        parts, stop = [], self._position + size
        while self._position < stop and not self._has_ended:
            parts.append(ctypes.string_at(self._buffer, self._inflate(stop - self._position)))
        return b"".join(parts)

    def _restart(self, offset: int, wrapper: int) -> None:
        self._file.seek(offset)
        self._wrapper, self._has_ended, self._stream.avail_in = wrapper, False, 0
        _zlib.inflateReset2(byref(self._stream), wrapper)

    def _inflate(self, most: int) -> int:
        """Into the buffer, up to the end of a block."""
        stream = self._stream
        if not stream.avail_in:
            packed = self._file.read(_STEP_BYTES)
            stream.next_in, stream.avail_in = packed, len(packed)
        room = min(most, _STEP_BYTES)
        stream.next_out, stream.avail_out = ctypes.addressof(self._buffer), room
        status = _zlib.inflate(byref(stream), _Z_BLOCK)
        count: int = room - stream.avail_out
        self._position += count
        if status == _Z_STREAM_END:
            self._go_to_next_stream()
        elif status != _Z_OK:
            raise damaged("gzip: " + ("it ends early" if status == _Z_BUF_ERROR else stream.msg.decode()))
        elif self._position >= self.last_point.position + SPAN:
            self._note_seek_point()
        return count

    def _go_to_next_stream(self) -> None:
        """bgzip and `cat` put one behind another. Anything else after the last is padding."""
        offset = self._offset() + (_TRAILER_BYTES if self._wrapper == _RAW else 0)
        self._restart(offset, _GZIP)
        self._has_ended = self._file.read(1) != b"\x1f"
        self._file.seek(offset)

    def _note_seek_point(self) -> None:
        state = self._stream.data_type
        if state & _BETWEEN_BLOCKS and not state & _IN_LAST_BLOCK:
            window, length = ctypes.create_string_buffer(_WINDOW_BYTES), c_uint()
            _zlib.inflateGetDictionary(byref(self._stream), window, byref(length))
            bits = state & _UNUSED_BITS
            self.last_point = SeekPoint(self._position, self._offset(), bits, window.raw[: length.value])

    def _offset(self) -> int:
        return self._file.tell() - int(self._stream.avail_in)
