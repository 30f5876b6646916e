"""OpenEXR: linear light, or any other floats, in named channels. FFmpeg decodes them."""

import re
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, cast

import av
import numpy as np

from ...kernels.geometry import Array
from .formats import EXR, NPY, TIFF
from .frames import admit_frames, still
from .picture import Data, Frame, Picture, ReadOptions, WriteOptions, damaged, truncated, unread

_START = b"v/1\1\2"
_TILED, _LONG_NAMES, _DEEP_OR_IN_PARTS = 0x02, 0x04, 0x18
_ATTRIBUTE = re.compile(rb"([^\0]{1,255})\0[^\0]{1,255}\0(....)", re.DOTALL)
_CHANNEL = re.compile(rb"([^\0]{1,255})\0(.{16})", re.DOTALL)
_HALF, _FLOAT = 1, 2
_ZIP, _ZIP_ROWS, _DWA = 3, 16, (8, 9)
_COLOR_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
_LOG_LOCK = threading.Lock()


class _Channel(NamedTuple):
    name: bytes
    name_at: int
    type: int
    is_subsampled: bool


def read(mapped: Data, options: ReadOptions) -> Picture[Any]:
    data = mapped[:]
    try:
        if data[5] & _DEEP_OR_IN_PARTS:
            raise unread("an EXR with deep pixels or several parts")
        attributes, table_at = _attributes(data)
        _check_whole(data, table_at)
    except (IndexError, OverflowError, struct.error):
        raise truncated("EXR") from None
    try:
        channels = sorted(_channels(data, attributes[b"channels"]), key=_place)
        for window in b"dataWindow", b"displayWindow":  # the second is what shows
            left, top, right, bottom = struct.unpack("<4i", data[attributes[window]])
            width, height = right - left + 1, bottom - top + 1
            options.check_size(width, height, -(-len(channels) // 4))
        (compression,) = data[attributes[b"compression"]]
    except (KeyError, ValueError, struct.error):
        raise damaged("EXR", "its header cannot be read") from None
    if not channels or min(width, height) < 1:
        raise damaged("EXR", "its header gives no size")
    if any(each.type not in (_HALF, _FLOAT) or each.is_subsampled for each in channels):
        raise unread("an EXR with whole numbers or subsampled channels")
    admit_frames((1, height, width, len(channels)), 2 * len(data) + 16 * height * width, options, 4)
    names = tuple(each.name for each in channels)
    pixels = np.stack(_planes(data, channels, compression), axis=-1)
    has_alpha = names in ((b"Y", b"A"), (b"R", b"G", b"B", b"A"))
    alpha = has_alpha and _straighten(pixels, options)
    is_linear = names[:3] == (b"R", b"G", b"B") and not options.as_stored  # Y is as often a depth map
    return still(pixels, options, alpha=alpha, may_be_alpha=has_alpha, is_linear=is_linear, band_names=names)


def _attributes(data: bytes) -> tuple[dict[bytes, slice], int]:
    """Where the value of each is, and where the table of blocks begins."""
    attributes, at = {}, 8
    while data[at]:
        if not (found := _ATTRIBUTE.match(data, at)):
            raise IndexError
        at = found.end() + int.from_bytes(found[2], "little")
        attributes[found[1]] = slice(found.end(), at)
    return attributes, at + 1


def _check_whole(data: bytes, at: int) -> None:
    """FFmpeg leaves a missing block black. The table ends where the first block begins."""
    head, first = struct.Struct("<16xI" if data[5] & _TILED else "<4xI"), len(data)
    if at >= first:
        raise truncated("EXR")
    while at < first:
        (offset,) = struct.unpack_from("<Q", data, at)
        at, first, size = at + 8, min(first, offset), head.unpack_from(data, offset)[0]
        if offset < at or not size or offset + head.size + size > len(data):
            raise truncated("EXR")


def _channels(data: bytes, where: slice) -> Iterator[_Channel]:
    for found in _CHANNEL.finditer(data, where.start, where.stop):
        type, across, down = struct.unpack("<i4xii", found[2])
        yield _Channel(found[1], found.start(), type, (across, down) != (1, 1))


def _place(channel: _Channel) -> tuple[bytes, int]:
    """The file's order is the alphabet's. In each layer, colours come first, as RGB."""
    layer, _, last = channel.name.rpartition(b".")
    order = (b"R", b"G", b"B", b"X", b"Y", b"A")
    return layer, order.index(last) if last in order else len(order)


def _planes(data: bytes, channels: list[_Channel], compression: int) -> list[Array]:
    """FFmpeg knows only grey and RGB of one type, so any other channel is decoded alone, named as grey."""
    is_known = [each.name for each in channels] in ([b"R", b"G", b"B"], [b"R", b"G", b"B", b"A"], [b"Y"])
    if is_known and len({each.type for each in channels}) == 1:
        planes = _decoded(data)
        return planes if len(planes) == 1 else [planes[2], *planes[:2], *planes[3:]]  # from GBR
    if compression in _DWA or any(len(each.name) == 2 for each in channels):
        raise unread(
            f"an EXR with the channels {b', '.join(each.name for each in channels).decode('latin-1')}"
        )
    hidden = bytearray(data)
    for name, at, *_ in channels:
        hidden[at : at + len(name)] = b"_" * len(name)
    planes = []
    for name, at, *_ in channels:
        layer = b"y" * (len(name) - 2)
        hidden[at : at + len(name)] = layer + b".Y" if layer else b"Y"
        planes += _decoded(bytes(hidden), layer.decode())
        hidden[at : at + len(name)] = b"_" * len(name)
    return planes


def _decoded(data: bytes, layer: str = "") -> list[Array]:
    decoder = av.VideoCodecContext.create("exr", "r")
    decoder.options, decoder.thread_count = {"layer": layer}, 1
    try:
        with _logged_errors() as errors:
            (frame,) = decoder.decode(av.Packet(data))
    except av.error.PatchWelcomeError:
        raise unread("an EXR with a rare compression or layout") from None
    except (av.FFmpegError, ValueError):
        raise damaged("EXR", "its pixels cannot be decoded") from None
    if any("decode_block" in message for *_, message in errors):
        raise damaged("EXR", "a block of its pixels cannot be decoded")
    dtype = np.dtype(np.float16 if "f16" in frame.format.name else np.float32)
    rows = (np.frombuffer(cast(bytes, plane), dtype).reshape(frame.height, -1) for plane in frame.planes)
    return [each[:, : frame.width] for each in rows]


@contextmanager
def _logged_errors() -> Iterator[list[Any]]:
    """FFmpeg only logs that a block has failed, and leaves it black. The log's settings are the process's."""
    with _LOG_LOCK, av.logging.Capture() as errors:
        level, skips_repeats = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield errors
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips_repeats)


def _straighten(pixels: Array, options: ReadOptions) -> bool:
    """Whether alpha has become transparency as in other formats.

    EXR's colours are premultiplied, which is how steps must mix them. Undoing that would round them, so
    alpha stays a band unless the picture is opaque or is to be converted.
    """
    alpha = pixels[..., -1:]
    stays_a_band = not options.depth and options.output in (None, EXR, NPY, TIFF)
    if options.color == "auto" and options.keep_alpha and stays_a_band:
        return bool((alpha == 1).all())
    with np.errstate(over="ignore"):
        np.divide(pixels[..., :-1], alpha, out=pixels[..., :-1], where=alpha > 0)
    return True


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    """With ZIP compression. FFmpeg's encoder takes only grey and RGB, and no half floats."""
    ((pixels, _),) = frames
    height, _, channels = pixels.shape
    if like.alpha:
        pixels = np.dstack([pixels[..., :-1] * pixels[..., -1:], pixels[..., -1:]])
    names = _names(like, channels)
    order = sorted(range(channels), key=names.__getitem__)
    file.write(_header(sorted(names), pixels))
    tops = range(0, height, _ZIP_ROWS)
    table_at, offsets = file.tell(), []
    file.write(bytes(8 * len(tops)))
    for top in tops:
        offsets.append(file.tell())
        block = _zipped(pixels[top : top + _ZIP_ROWS].transpose(0, 2, 1)[:, order].tobytes())
        file.writelines([struct.pack("<iI", top, len(block)), block])
    file.seek(table_at)
    file.write(struct.pack(f"<{len(offsets)}Q", *offsets))


def _names(like: Picture[Any], channels: int) -> list[bytes]:
    """The input's, but that picked colours are named by their new places."""
    names = like.band_names if len(like.band_names) == channels else ()
    is_color = channels in (1, 3) or (channels in (2, 4) and (like.alpha or names[-1:] == (b"A",)))
    has_other_names = not set(names) <= {b"R", b"G", b"B", b"Y", b"A"}
    if len(set(names)) == channels and (has_other_names or not is_color):
        return list(names)
    if is_color:
        return [letter.encode() for letter in _COLOR_NAMES[channels]]
    return [b"band%0*d" % (len(str(channels)), number) for number in range(channels)]


def _header(names: list[bytes], pixels: Array) -> bytes:
    type = _HALF if pixels.dtype == np.float16 else _FLOAT
    window = struct.pack("<4i", 0, 0, pixels.shape[1] - 1, pixels.shape[0] - 1)
    attributes = [
        (
            b"channels",
            b"chlist",
            b"".join(name + struct.pack("<xi4xii", type, 1, 1) for name in names) + b"\0",
        ),
        (b"compression", b"compression", bytes([_ZIP])),
        (b"dataWindow", b"box2i", window),
        (b"displayWindow", b"box2i", window),
        (b"lineOrder", b"lineOrder", b"\0"),
        (b"pixelAspectRatio", b"float", struct.pack("<f", 1)),
        (b"screenWindowCenter", b"v2f", bytes(8)),
        (b"screenWindowWidth", b"float", struct.pack("<f", 1)),
    ]
    flags = _LONG_NAMES if max(map(len, names)) > 31 else 0
    entries = (
        b"%b\0%b\0%b%b" % (name, kind, struct.pack("<i", len(it)), it) for name, kind, it in attributes
    )
    return b"".join([_START, bytes([flags, 0, 0]), *entries, b"\0"])


def _zipped(rows: bytes) -> bytes:
    """Even bytes, then odd ones, each as its difference from the one before. As it is, if that is shorter."""
    split = np.frombuffer(rows[::2] + rows[1::2], np.uint8)
    packed = zlib.compress(split[:1].tobytes() + (np.diff(split) + 128).tobytes(), 4)
    return packed if len(packed) < len(rows) else rows
