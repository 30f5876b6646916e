"""PNG and APNG at 8 and 16 bits."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any

import numpy as np

from ...kernels.geometry import Array
from .cicp import full_range, stated_peak, with_code_points
from .colors import fitting_icc, without_alpha
from .containers import PNG_SIGNATURE, png_chunk, png_chunks
from .frames import admit_frames, stack_frames
from .metadata import carried
from .orientation import exif_orientation
from .overlays import Disposal, Overlay, played
from .picture import (
    Data,
    Frame,
    Metadata,
    Picture,
    ReadOptions,
    WriteOptions,
    damaged,
    shown_for,
    truncated,
)
from .png_pixels import Header, decoded, encoded

_CONTROL = struct.Struct(">4xIIIIHHBB")
_DISPOSALS = {1: Disposal.CLEAR, 2: Disposal.RESTORE}
_XMP_KEYWORD = b"XML:com.adobe.xmp\0"
_RAW_PROFILE = re.compile(rb"Raw profile type (exif|APP1|xmp)\0")
"""The keywords under which ImageMagick and GIMP store metadata, as hexadecimal text."""
_LARGEST_TEXT = 1 << 24
_SHORT = 0xFFFF
_PEAKS, _PARTS_OF_A_NIT = (b"cLLI", b"mDCV"), 10_000


@dataclass
class _File:
    """A file's chunks."""

    single: dict[bytes, bytes] = field(default_factory=dict)
    """The first of each name."""
    still: list[memoryview] = field(default_factory=list)
    frames: list[tuple[bytes, list[memoryview]]] = field(default_factory=list)
    """Each one's control chunk and compressed rows."""
    raw_profiles: dict[bytes, tuple[bool, memoryview]] = field(default_factory=dict)
    """Whether each is compressed, and its text."""


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    file = _sorted_chunks(data[:])
    header = Header.read(file.single)
    width, height, channels = header.width, header.height, header.channels
    try:
        count, plays = struct.unpack(">II", file.single[b"acTL"]) if file.frames else (0, 0)
    except struct.error:
        raise damaged("PNG", "its header cannot be read") from None
    if len(file.frames) < count:
        raise truncated("PNG")
    shape, itemsize = (max(len(file.frames), 1), height, width, channels), 2 if header.bits == 16 else 1
    options.check_size(width, height, shape[0])
    canvas_bytes = 16 * itemsize * height * width if file.frames else 0
    admit_frames(shape, len(data) + canvas_bytes, options, itemsize)

    def frames() -> Iterator[Frame]:
        if file.frames:
            return played(_overlays(file, header), (width, height), has_alpha=channels in (2, 4))
        return iter([(decoded(header, file.still), None)])

    picture = stack_frames(frames(), frames, shape, options, exif_orientation(file.single.get(b"eXIf", b"")))
    profile = _inflated(file.single.get(b"iCCP", b"").partition(b"\0")[2][1:])
    picture = replace(
        picture,
        icc=fitting_icc(profile, channels),
        loop=plays,
        metadata=_metadata(file, options) if options.keep_metadata else None,
    )
    return _with_cicp(picture, file.single, options)


def _with_cicp(picture: Picture[Any], chunks: dict[bytes, bytes], options: ReadOptions) -> Picture[Any]:
    if len(chunks.get(b"cICP", b"")) != 4:
        return picture
    primaries, transfer, _, is_full_range = chunks[b"cICP"]
    if not is_full_range:
        if options.as_stored:
            return picture
        picture = picture.mapped(_from_narrow_range)
    # Until 2024, the last letter of both names was small.
    level, display = (chunks.get(name) or chunks.get(name[:3] + name[3:].lower(), b"") for name in _PEAKS)
    peak = stated_peak(level[:4], display, 1 / _PARTS_OF_A_NIT)
    return with_code_points(picture, primaries, transfer, peak, overrides=True)


def _from_narrow_range(pixels: Array) -> Array:
    unit, colors = 256 ** (pixels.itemsize - 1), without_alpha(pixels.shape[-1])
    spread = full_range(pixels[..., :colors], 16 * unit, 235 * unit, pixels.dtype)
    return np.concatenate([spread, pixels[..., colors:]], axis=-1)


def _sorted_chunks(data: bytes) -> _File:
    file = _File()
    for name, content in png_chunks(data):
        if name == b"IDAT":
            file.still.append(content)
        if name == b"fcTL" and b"acTL" in file.single:
            file.frames.append((bytes(content), []))
        elif name in (b"IDAT", b"fdAT"):
            if file.frames:  # a picture that comes before them is for viewers that cannot animate
                file.frames[-1][1].append(content[4:] if name == b"fdAT" else content)
        elif name in (b"tEXt", b"zTXt") and (keyword := _RAW_PROFILE.match(content)):
            file.raw_profiles.setdefault(keyword[1], (name == b"zTXt", content[keyword.end() :]))
        elif name != b"iTXt" or content[: len(_XMP_KEYWORD)] == _XMP_KEYWORD:
            file.single.setdefault(name, bytes(content))
    return file


def _overlays(file: _File, header: Header) -> Iterator[Overlay]:
    for control, rows in file.frames:
        if len(control) != _CONTROL.size:
            raise damaged("PNG", "a frame's header cannot be read")
        width, height, left, top, numerator, denominator, disposal, blends = _CONTROL.unpack(control)
        if not (0 < width <= header.width - left and 0 < height <= header.height - top):
            raise damaged("PNG", "a frame lies outside the picture")
        pixels = decoded(header._replace(width=width, height=height), rows)
        delay = round(1000 * numerator / (denominator or 100))
        yield Overlay(pixels, left, top, bool(blends), _DISPOSALS.get(disposal, Disposal.KEEP), delay)


def _inflated(compressed: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(compressed, _LARGEST_TEXT)
    except zlib.error:
        return b""
    return text if inflater.eof else b""


def _metadata(file: _File, options: ReadOptions) -> Metadata | None:
    raw = {name: _raw_profile(*text) for name, text in file.raw_profiles.items()}
    exif = file.single.get(b"eXIf") or raw.get(b"exif") or raw.get(b"APP1")
    return carried(options, exif, _xmp(file.single.get(b"iTXt", b"")) or raw.get(b"xmp"))


def _raw_profile(is_compressed: bool, content: memoryview) -> bytes:
    """Its digits follow an empty line, its name and its length."""
    text = _inflated(bytes(content[1:])) if is_compressed else bytes(content)
    try:
        return bytes.fromhex(text.split(b"\n", 3)[-1].decode())
    except ValueError:
        return b""


def _xmp(chunk: bytes) -> bytes:
    """After the keyword come two bytes on compression, a language and a translated keyword."""
    rest = chunk[len(_XMP_KEYWORD) :]
    text = rest[2:].split(b"\0", 2)[-1]
    return _inflated(text) if rest.startswith(b"\1") else text


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    if len(like.pixels) > 1:
        _write_animation(file, frames, like)
        return
    header, parts = encoded(next(frames)[0])
    file.writelines(_before_pixels(header, like))
    file.writelines(png_chunk(b"IDAT", part) for part in parts)
    file.write(png_chunk(b"IEND", b""))


def _before_pixels(header: bytes, like: Picture[Any]) -> Iterator[bytes]:
    yield PNG_SIGNATURE + png_chunk(b"IHDR", header)
    if like.hdr:
        yield png_chunk(b"cICP", bytes([like.hdr.primaries, like.hdr.transfer, 0, 1]))
        if like.hdr.peak:
            yield png_chunk(b"cLLI", struct.pack(">I4x", round(like.hdr.peak * _PARTS_OF_A_NIT)))
    if like.icc:
        yield png_chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(like.icc))
    if like.metadata and like.metadata.exif:
        yield png_chunk(b"eXIf", like.metadata.exif)
    if like.metadata and like.metadata.xmp:
        yield png_chunk(b"iTXt", _XMP_KEYWORD + bytes(4) + like.metadata.xmp)


def _write_animation(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any]) -> None:
    """Of whole frames. Pillow would merge equal ones, so a blur could change their count."""
    _, height, width, _ = like.pixels.shape
    count = sequence = control_at = 0
    for count, (pixels, given_delay) in enumerate(frames, 1):
        (header, parts), delay = encoded(pixels), shown_for(given_delay)
        if count == 1:
            file.writelines(_before_pixels(header, like))
            control_at = file.tell()
            file.write(png_chunk(b"acTL", bytes(8)))
        seconds = (delay, 1000) if delay <= _SHORT else (min(round(delay / 1000), _SHORT), 1)
        file.write(png_chunk(b"fcTL", struct.pack(">III8xHH2x", sequence, width, height, *seconds)))
        sequence += 1
        for content in parts:
            if count == 1:
                file.write(png_chunk(b"IDAT", content))
            else:
                file.write(png_chunk(b"fdAT", sequence.to_bytes(4) + content))
                sequence += 1
    file.write(png_chunk(b"IEND", b""))
    file.seek(control_at)
    file.write(png_chunk(b"acTL", struct.pack(">II", count, like.loop)))
