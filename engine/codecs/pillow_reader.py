"""Every image format but JPEG, decoded by Pillow and put right where it differs from a viewer."""

import io
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import avif
from .colors import fitting_icc, in_color, with_channels, without_alpha
from .containers import (
    PNG_SIGNATURE,
    check_png_rows,
    check_structure,
    identify,
    png_chunk,
    png_chunks,
    riff_chunks,
)
from .formats import AVIF, GIF, HEIC, PNG, TIFF, WEBP, Format
from .levels import eight_bit_pixels, source_bits
from .orientation import exif_orientation, upright
from .picture import Picture, ReadOptions, damaged, truncated
from .pillow_setup import heif_plugin, size_limit
from .rare_tiff import read_rare_tiff
from .tiff import mend_tiles, shown_pages

_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"IEND")
_PNG_COLOR_AT, _GREY_WITH_ALPHA = 25, 4
_LARGEST_PROFILE = 1 << 24


@dataclass
class _Source:
    """A file as Pillow is given it, and what has been learnt of it."""

    data: bytes
    format: Format
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    def open(self) -> Any:
        stream = io.BytesIO(self.data)
        if self.format == HEIC:
            return heif_plugin().HeifImageFile(stream)
        return Image.open(stream, formats=[self.format.name.upper()])


def read_with_pillow(data: bytes, options: ReadOptions) -> Picture:
    format = identify(data)
    check_structure(data, format, options)
    source = _png_source(data, options) if format == PNG else _Source(data, format)
    try:
        with size_limit(options), source.open() as image:
            picture = _read(source, image, options)
    except (PixmillError, MemoryError):
        raise
    except UnidentifiedImageError:
        if format != TIFF:
            raise damaged(format.name.upper(), "its header cannot be read") from None
        picture = read_rare_tiff(data, options)
    except Exception as error:  # damaged files raise almost anything inside the codecs
        name, cause = format.name.upper(), " ".join(str(error).split())
        is_cut = "truncated" in cause.lower() or "not enough image data" in cause
        raise (truncated(name) if is_cut else damaged(name, cause)) from None
    return in_color(picture, options)


def decode_unusual_jpeg(data: bytes) -> Array:
    """For sampling factors that libjpeg knows, but its TurboJPEG interface does not."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        image = JpegImageFile(io.BytesIO(data))
        pixels: Array = np.atleast_3d(np.asarray(image))
    except (OSError, SyntaxError, ValueError) as error:
        raise damaged("JPEG", error) from None
    return ~pixels if image.mode == "CMYK" else pixels


def _png_source(data: bytes, options: ReadOptions) -> _Source:
    """Pillow gets the pixel chunks alone, as it refuses a sound file over long or damaged metadata."""
    parts, metadata = [PNG_SIGNATURE], {}
    for name, content in png_chunks(data):
        if name == b"IHDR":
            options.check_size(int.from_bytes(content[:4]), int.from_bytes(content[4:8]))
        if name in _PIXEL_CHUNKS:
            parts.append(png_chunk(name, content))
        elif name == b"eXIf":
            metadata["exif"] = bytes(content)
        elif name == b"iCCP":
            metadata["icc_profile"] = _inflate_profile(bytes(content).partition(b"\0")[2][1:])
    return _Source(b"".join(parts), PNG, metadata)


def _inflate_profile(compressed: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        profile = inflater.decompress(compressed, _LARGEST_PROFILE)
    except zlib.error:
        return b""
    return profile if inflater.eof else b""


def _read(source: _Source, image: Any, options: ReadOptions) -> Picture:
    width, height = image.size
    options.check_size(width, height)
    indices = _frame_indices(source, image)
    options.check_size(width, height, len(indices))
    image.seek(indices[0])
    metadata = image.info | source.metadata
    pixels, delays = _read_frames(source, image, indices)
    is_animation = len(indices) > 1 and source.format in (GIF, PNG, WEBP, AVIF)
    # These use transparency to mean "as in the frame before", which is not the picture's own.
    if source.format in (GIF, WEBP) and is_animation and pixels.shape[3] == 4 and pixels[..., 3].min() == 255:
        pixels = pixels[..., :3]
    if source.format not in (TIFF, HEIC):  # those arrive upright
        pixels = upright(pixels, exif_orientation(metadata.get("exif") or b""))
    icc = metadata.get("icc_profile")
    return Picture(
        np.ascontiguousarray(pixels),
        "volume" if options.volume else "frames" if len(indices) > 1 else "image",
        alpha=pixels.shape[3] in (2, 4),
        icc=fitting_icc(icc, pixels.shape[3]) if isinstance(icc, bytes) else None,
        delays=delays if is_animation else None,
        loop=_plays(source, metadata.get("loop")),
        notes=tuple(source.notes),
        lossless=source.format == GIF or (source.format == WEBP and _is_lossless_webp(source.data)),
    )


def _frame_indices(source: _Source, image: Any) -> range | list[int]:
    """The frames that a viewer shows: not a PNG's fallback picture, nor a TIFF's previews."""
    if source.format == TIFF:
        return shown_pages(image, len(source.data))
    count = getattr(image, "n_frames", 1)
    return range(bool(image.info.get("default_image")) and count > 1, count)


def _read_frames(source: _Source, image: Any, indices: range | list[int]) -> tuple[Array, tuple[int, ...]]:
    first = _read_frame(source, image)
    if len(indices) == 1:
        last_row = (0, image.height - 1, *image.size)
        if source.format == PNG and not image.crop(last_row).tobytes().strip(b"\0"):
            check_png_rows(source.data)  # Pillow leaves rows that never came at zero
        return first[None], ()
    stack, delays = np.empty((len(indices), *first.shape), np.uint8), []
    for number, index in enumerate(indices):
        image.seek(index)
        frame = _read_frame(source, image) if number else first
        if frame.shape[:2] != first.shape[:2]:
            raise PixmillError(
                f"page {number + 1} is {frame.shape[1]}x{frame.shape[0]} but page 1 is "
                f"{first.shape[1]}x{first.shape[0]}; save pages of different sizes as separate files"
            )
        counts = stack.shape[3], frame.shape[2]
        channels = max(map(without_alpha, counts)) + any(count in (2, 4) for count in counts)
        stack = with_channels(stack, channels)
        stack[number] = with_channels(frame, channels)
        delays.append(round(image.info.get("duration") or 0))
    return stack, tuple(delays)


def _read_frame(source: _Source, image: Any) -> Array:
    bits = source_bits(image, source.data)
    if source.format == TIFF:
        mend_tiles(image, bits)
    pixels = eight_bit_pixels(image, bits, source.open)
    if source.format == PNG and source.data[_PNG_COLOR_AT] == _GREY_WITH_ALPHA:
        pixels = pixels[..., [0, -1]]  # at 16 bits Pillow makes it RGBA
    if bits > 8:
        source.notes[f"{bits} bits scaled to 8"] = None
    if image.mode == "CMYK":
        source.notes["CMYK converted to RGB"] = None
    return pixels


def _plays(source: _Source, loop: int | None) -> int:
    """GIF counts repeats after the first play, and plays once if it says nothing."""
    if source.format == AVIF:
        return avif.count_plays(source.data)
    if source.format != GIF:
        return loop or 0
    return 1 if loop is None else loop and loop + 1


def _is_lossless_webp(data: bytes) -> bool:
    for name, content in riff_chunks(data):
        if name == b"VP8 " or (name == b"ANMF" and b"VP8 " in dict(riff_chunks(content, 16))):
            return False
    return True
