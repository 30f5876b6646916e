"""Walking the structure of image files to see that they are whole.

Decoders are lenient: given half of an animation or a stack, they return its first frames.
"""

import struct
import zlib
from collections.abc import Iterator

from . import avif
from .formats import AVIF, GIF, HEIC, WEBP, Format
from .picture import ReadOptions, damaged, truncated, zeroed

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GIF_FRAME, _GIF_EXTENSION, _GIF_TRAILER = b",!;"
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_WEBP_PADDING, _HEIF_PADDING = 16, 64
"""More zeros than an encoder leaves after a frame."""


def check_structure(data: bytes, format: Format, options: ReadOptions) -> None:
    """Refuse a file that ends early. PNG is checked as its chunks are read, and BMP by its decoder."""
    measure = {WEBP: _riff_end, AVIF: _boxes_end, HEIC: _boxes_end}.get(format)
    try:
        if format == GIF:  # Pillow would draw every frame in order to count them
            width, height = struct.unpack_from("<HH", data, 6)
            options.check_size(width, height, _count_gif_frames(data))
        if format == AVIF:  # libavif has a limit of its own, and calls a file over it damaged
            options.check_size(*avif.announced_size(data))
        if format in (AVIF, HEIC):
            _check_coded_end(data, format)
        is_whole = measure is None or measure(data) <= len(data)
    except (IndexError, OverflowError, struct.error):
        is_whole = False
    if not is_whole:
        raise truncated(format.name.upper())


def _check_coded_end(data: bytes, format: Format) -> None:
    """AV1 and HEVC decode zeros to something, but a sound picture ends in a set bit and little padding."""
    if data.endswith(bytes(_HEIF_PADDING)):
        last_written = len(data.rstrip(b"\0"))
        if last_written + _HEIF_PADDING <= avif.pixels_end(data) <= len(data):
            raise zeroed(format.name.upper())


def webp_without_last_zeros(data: bytes) -> bytes | None:
    """If the last frame ends in zeros, a still of it that lacks some of them.

    Flat colour is coded as zeros too. But an encoder writes none to spare, so a sound frame then fails.
    """
    spare = bytes(_WEBP_PADDING)
    if not data.endswith(spare):
        return None
    *_, (name, content) = riff_chunks(memoryview(data)[: _riff_end(data)])
    if name == b"ANMF":
        *_, (name, content) = riff_chunks(content, 16)
    if name not in (b"VP8 ", b"VP8L") or content[-len(spare) :] != spare:
        return None
    return riff_chunk(b"RIFF", b"WEBP" + riff_chunk(name, content[: -len(spare)]))


def _riff_end(data: bytes) -> int:
    """libwebp passes over zeros as chunks of an unknown kind, and so over the frames that they replace."""
    end = 8 + int.from_bytes(data[4:8], "little")
    names = (name for name, _ in riff_chunks(memoryview(data)[:end]))
    if data.startswith(b"VP8X", 12) and bytes(4) in names:
        raise zeroed("WEBP")
    return end


def _count_gif_frames(data: bytes) -> int:
    """Raises IndexError if the file ends before its trailer."""

    def palette_length(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at, frames = 13 + palette_length(data[10]), 0
    while data[at] != _GIF_TRAILER:
        if data[at] in (_GIF_FRAME, _GIF_EXTENSION):
            if data[at] == _GIF_FRAME:
                frames += 1
                at += 9 + palette_length(data[at + 9])
            at += 2
            while data[at]:
                at += 1 + data[at]
        at += 1
    return frames


def _boxes_end(data: bytes) -> int:
    """The end of the last box that holds pixels or describes them; phones append other data."""
    at = 0
    while data[at + 4 : at + 8] in (b"ftyp", b"meta", b"moov", b"mdat", b"free"):
        length = int.from_bytes(data[at : at + 4])
        length = struct.unpack_from(">Q", data, at + 8)[0] if length == 1 else length
        at += length or len(data) - at
    return at


def png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and content. Damaged metadata is passed over, as viewers do."""
    view, at, name = memoryview(data), len(PNG_SIGNATURE), b""
    while name != b"IEND":
        name, stop = data[at + 4 : at + 8], at + 8 + int.from_bytes(data[at : at + 4])
        if stop + 4 > len(data):
            raise truncated("PNG")
        if zlib.crc32(view[at + 4 : stop]) == int.from_bytes(data[stop : stop + 4]):
            yield name, view[at + 8 : stop]
        elif not name[:1].islower() or name in (b"tRNS", b"acTL", b"fcTL", b"fdAT"):
            raise damaged("PNG", f"the checksum of the chunk at byte {at} is wrong")
        at = stop + 4


def check_png_rows(data: bytes) -> None:
    """Refuse a well-formed file whose pixel stream holds too few rows."""
    width, height, bits, color_type = struct.unpack_from(">IIBB", data, 16)
    missing = height * (1 + (width * bits * _PNG_CHANNELS[color_type] + 7) // 8)
    inflater = zlib.decompressobj()
    for content in (content for name, content in png_chunks(data) if name == b"IDAT"):
        for start in range(0, len(content), 4096):
            missing -= len(inflater.decompress(content[start : start + 4096]))
            if missing <= 0:
                return
    raise truncated("PNG")


def png_chunk(name: bytes, content: bytes | memoryview) -> bytes:
    checksum = zlib.crc32(content, zlib.crc32(name))
    return b"".join([len(content).to_bytes(4), name, content, checksum.to_bytes(4)])


def riff_chunks(data: bytes | memoryview, at: int = 12) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and content, in a WebP file or, from `at`, in one of its frames."""
    view = memoryview(data)
    while at + 8 <= len(view):
        name, length = struct.unpack_from("<4sI", view, at)
        yield name, view[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def riff_chunk(name: bytes, content: bytes | memoryview) -> bytes:
    return b"".join([name, len(content).to_bytes(4, "little"), content, bytes(len(content) % 2)])
