"""Netpbm's PBM, PGM, PPM and PAM, and PFM. Imaging libraries rescale them, and lose the stated range."""

import math
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from ...kernels.geometry import Array
from .formats import PAM, PFM
from .frames import admit_frames, still
from .levels import widened
from .picture import Data, Frame, Picture, ReadOptions, WriteOptions, damaged, truncated, unread

_COMMENT = rb"#[^\r\n]*+"
_WORD = rb"(?:\s|%b)++([^\s#]{1,40})" % _COMMENT
_HEADERS = {words: re.compile(rb"P." + _WORD * words + rb"(?:%b)?\s" % _COMMENT) for words in (2, 3)}
_PAM_HEADER = re.compile(rb"P7\s(.{0,65536}?)^ENDHDR\r?\n", re.DOTALL | re.MULTILINE)
_NEXT_PICTURE = re.compile(rb"\s*+P[1-7fF]\s")
_BITMAPS, _AS_TEXT, _IN_COLOR, _FLOATS = b"14", b"123", b"36F", b"fF"
_TUPLE_TYPES = {1: "GRAYSCALE", 2: "GRAYSCALE_ALPHA", 3: "RGB", 4: "RGB_ALPHA"}


class _Header(NamedTuple):
    shape: tuple[int, int, int]
    highest: float
    """For floats, a scale whose sign tells the byte order."""
    end: int
    alpha: bool = False


def read(data: Data, options: ReadOptions, as_values: bool = False) -> Picture[Any]:
    """`as_values` is for a mask, whose few levels are not spread from black to white."""
    kind = data[1]
    try:
        header = _pam_header(data) if kind == ord("7") else _header(data, kind)
    except (KeyError, ValueError):
        raise damaged("PNM", "its header cannot be read") from None
    height, width, channels = header.shape
    if min(header.shape) < 1 or not (kind in _FLOATS or 0 < header.highest < 65536):
        raise damaged("PNM", "its header gives no size or range")
    options.check_size(width, height)
    if header.end + height * width * channels // 8 > len(data):
        raise truncated("PNM")
    admit_frames((1, *header.shape), 0, options, itemsize=8 if kind in _AS_TEXT else 4)
    if kind in _FLOATS:
        floats = _binary(data, header, header.shape, "<f4" if header.highest < 0 else ">f4")
        return still(floats[::-1].astype(np.float32), options)
    samples, highest = _levels(data, header, kind), int(header.highest)
    if samples.min() < 0 or samples.max() > highest:
        raise damaged("PNM", f"it holds values beyond its stated maximum of {highest}")
    if highest > 255:
        return still(samples.astype(np.uint16), options, alpha=header.alpha, white=highest)
    if as_values and kind not in _BITMAPS:
        return still(samples.astype(np.uint8), options)
    shown = 1 - samples if kind in _BITMAPS else samples
    return still(widened(shown, highest), options, alpha=header.alpha)


def _header(data: Data, kind: int) -> _Header:
    found = _HEADERS[2 if kind in _BITMAPS else 3].match(data)
    if not found:
        raise ValueError
    width, height, highest = (*found.groups(), b"1")[:3]
    shape = int(height), int(width), 3 if kind in _IN_COLOR else 1
    return _Header(shape, float(highest) if kind in _FLOATS else int(highest), found.end())


def _pam_header(data: Data) -> _Header:
    found = _PAM_HEADER.match(data)
    if not found:
        raise ValueError
    fields = dict(re.findall(rb"^[ \t]*+([A-Z]++)[ \t]++(\S+)", found[1], re.MULTILINE))
    height, width, depth, highest = (int(fields[name]) for name in (b"HEIGHT", b"WIDTH", b"DEPTH", b"MAXVAL"))
    has_alpha = depth > 1 and fields.get(b"TUPLTYPE", b"").endswith(b"_ALPHA")
    return _Header((height, width, depth), highest, found.end(), has_alpha)


def _levels(data: Data, header: _Header, kind: int) -> Array:
    height, width, _ = header.shape
    if kind in _AS_TEXT:
        return _from_text(data[header.end :], header.shape, is_bitmap=kind in _BITMAPS)
    if kind in _BITMAPS:
        rows = _binary(data, header, (height, (width + 7) // 8), "u1")
        return np.unpackbits(rows, axis=1, count=width)[..., None]
    return _binary(data, header, header.shape, ">u2" if header.highest > 255 else "u1")


def _binary(data: Data, header: _Header, shape: tuple[int, ...], dtype: str) -> Array:
    start, size = header.end, math.prod(shape) * np.dtype(dtype).itemsize
    if data[start - 1 : start + 1] == b"\r\n" and start + size + 1 == len(data):  # a header typed on Windows
        start += 1
    if start + size > len(data):
        raise truncated("PNM")
    if _NEXT_PICTURE.match(data, start + size):
        raise unread("a PNM file of several pictures", "split it with pamsplit")
    return np.ndarray(shape, dtype, data, start)


def _from_text(text: bytes, shape: tuple[int, ...], is_bitmap: bool) -> Array:
    text, count = re.sub(_COMMENT, b"", text).strip(), math.prod(shape)
    if text.translate(None, b"0123456789 \t\r\n\v\f"):
        raise damaged("PNM", "its pixels are not all numbers")
    if is_bitmap:  # whose digits need no spaces between them
        numbers = np.frombuffer(text.translate(None, b" \t\r\n\v\f"), np.uint8) - ord("0")
    else:
        numbers = np.fromstring(text, np.int64, sep=" ")
    if len(numbers) != count:
        raise (
            truncated("PNM") if len(numbers) < count else damaged("PNM", "it holds more pixels than its size")
        )
    return numbers.reshape(shape)


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    ((pixels, _),) = frames
    height, width, channels = pixels.shape
    if options.format == PFM:
        file.write(f"P{'f' if channels == 1 else 'F'}\n{width} {height}\n-1.0\n".encode())
        file.write(np.ascontiguousarray(pixels[::-1], "<f4").data)
        return
    highest = 255
    if pixels.dtype == np.uint16:
        highest = max(like.white or 65535, 256)  # a lower one would mean a byte for each
        pixels = np.minimum(pixels, highest).astype(">u2")
    if options.format == PAM:
        is_plain = like.alpha == (channels in (2, 4)) and channels in _TUPLE_TYPES
        meaning = _TUPLE_TYPES[channels] if is_plain else "BANDS_ALPHA" if like.alpha else "BANDS"
        header = f"P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\n"
        header += f"MAXVAL {highest}\nTUPLTYPE {meaning}\nENDHDR\n"
    else:
        header = f"P{5 if channels == 1 else 6}\n{width} {height}\n{highest}\n"
    file.writelines([header.encode(), pixels.data])
