"""Every image format but JPEG and TIFF, decoded by Pillow and put right where it differs from a viewer."""

import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import avif
from .colors import fitting_icc
from .containers import (
    PNG_SIGNATURE,
    check_png_rows,
    check_structure,
    png_chunk,
    png_chunks,
    riff_chunks,
    webp_without_last_zeros,
)
from .formats import AVIF, GIF, HEAD_BYTES, HEIC, PNG, WEBP, Format, signed_format
from .frames import admit_frames, stack_frames
from .orientation import exif_orientation, heif_orientation
from .picture import Data, Frame, Picture, ReadOptions, damaged, truncated, zeroed
from .pillow_modes import eight_bit_pixels, source_bits
from .pillow_setup import heif_plugin, size_limit

_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT", b"IEND")
_PNG_COLOR_AT, _GREY_WITH_ALPHA = 25, 4
_LARGEST_PROFILE = 1 << 24
_HEIC_CACHE_PIXELS = 1 << 20
_DECODER_BYTES = {WEBP: 12, AVIF: 10, HEIC: 12}
"""Measured, for each pixel of a frame, beside Pillow's own image."""


@dataclass
class _Source:
    """A file as Pillow is given it, and what has been learnt of it."""

    data: bytes
    format: Format
    options: ReadOptions
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    def open(self) -> Any:
        stream = io.BytesIO(self.data)
        if self.format == HEIC:
            return heif_plugin().HeifImageFile(stream)
        return Image.open(stream, formats=[self.format.name.upper()])

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Around every call of Pillow: our limit holds, and its errors become ours."""
        name = self.format.name.upper()
        try:
            with size_limit(self.options):
                yield
        except (PixmillError, MemoryError):
            raise
        except UnidentifiedImageError:
            raise damaged(name, "its header cannot be read") from None
        except Exception as error:  # damaged files raise almost anything inside the codecs
            cause = " ".join(str(error).split())
            is_cut = "truncated" in cause.lower() or "not enough image data" in cause
            raise (truncated(name) if is_cut else damaged(name, cause)) from None


def read(mapped: Data, options: ReadOptions) -> Picture[Any]:
    format = signed_format(mapped[:HEAD_BYTES])
    assert format
    data = mapped[:]
    check_structure(data, format, options)
    source = _png_source(data, options) if format == PNG else _Source(data, format, options)
    with source.decoding():
        image = source.open()
    return _read(source, image)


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
    return _Source(b"".join(parts), PNG, options, metadata)


def _inflate_profile(compressed: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        profile = inflater.decompress(compressed, _LARGEST_PROFILE)
    except zlib.error:
        return b""
    return profile if inflater.eof else b""


def _read(source: _Source, image: Any) -> Picture[Any]:
    format, options = source.format, source.options
    with source.decoding():
        options.check_size(*image.size)
        indices = _frame_indices(image)
        options.check_size(image.width, image.height, len(indices))
        image.seek(indices[0])
        metadata = image.info | source.metadata
        orientation = _orientation(source, image, metadata)
        shape = len(indices), image.height, image.width, _announced_channels(image)
        decoder_bytes = _decoder_bytes(source, image, shape)
    admit_frames(shape, decoder_bytes, options)
    if format == WEBP:
        _check_webp_end(source)
    picture = stack_frames(
        _frames(source, indices, image),
        lambda: _frames(source, indices),
        shape,
        options,
        orientation=1 if format == HEIC else orientation,  # which arrives upright
        # These use transparency to mean "as in the frame before", which is not the picture's own.
        drop_opaque_alpha=format in (GIF, WEBP) and len(indices) > 1,
    )
    icc = metadata.get("icc_profile")
    return replace(
        picture,
        icc=fitting_icc(icc, picture.pixels.shape[3]) if isinstance(icc, bytes) else None,
        delays=None if format == HEIC else picture.delays,
        loop=_plays(source, metadata.get("loop")),
        notes=tuple(source.notes),
        lossless=format == GIF or (format == WEBP and _is_lossless_webp(source.data)),
        orientation=orientation,
    )


def _check_webp_end(source: _Source) -> None:
    with source.decoding():
        still = webp_without_last_zeros(source.data)
        if still is None:
            return
        try:
            Image.open(io.BytesIO(still), formats=["WEBP"]).load()
        except OSError:
            return
    raise zeroed("WEBP")


def _frame_indices(image: Any) -> Sequence[int]:
    """The frames that a viewer shows: not a PNG's fallback picture."""
    count = getattr(image, "n_frames", 1)
    return range(1 if image.info.get("default_image") and count > 1 else 0, count)


def _orientation(source: _Source, image: Any, metadata: dict[str, Any]) -> int:
    if source.format == HEIC:
        return heif_orientation(source.data)
    return exif_orientation(metadata.get("exif") or b"")


def _announced_channels(image: Any) -> int:
    """Those of the first frame; a later one may have more."""
    colors = 1 if Image.getmodebase(image.mode) == "L" else 3
    return colors + 1 if image.has_transparency_data else colors


def _decoder_bytes(source: _Source, image: Any, shape: tuple[int, ...]) -> int:
    """What Pillow and the codec hold while they decode one frame."""
    frames, height, width, channels = shape
    per_pixel = (1 if channels == 1 else 4) + _DECODER_BYTES.get(source.format, 0)
    if image.mode not in ("L", "RGB", "RGBA") or "transparency" in image.info:
        per_pixel += 4  # for its conversion
    if frames > 1:
        per_pixel += 16  # the frame before, what replaces it when it is disposed of, and their blend
    file_copy = len(source.data) if source.format in (PNG, WEBP, AVIF, HEIC) else 0
    return per_pixel * height * width + file_copy


def _frames(source: _Source, indices: Sequence[int], image: Any = None) -> Iterator[Frame]:
    decoded = 0
    for index in indices:
        with source.decoding():
            # pillow-heif keeps every page that it has decoded.
            if image is None or (source.format == HEIC and decoded > _HEIC_CACHE_PIXELS):
                image, decoded = source.open(), 0
            image.seek(index)
            pixels = _read_frame(source, image)
            last_row = (0, image.height - 1, *image.size)
            if source.format == PNG and len(indices) == 1 and not image.crop(last_row).tobytes().strip(b"\0"):
                check_png_rows(source.data)  # Pillow leaves rows that never came at zero
            delay = round(image.info.get("duration") or 0)
        decoded += image.width * image.height
        yield pixels, delay


def _read_frame(source: _Source, image: Any) -> Array:
    bits = source_bits(image, source.data)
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
    if loop is None:
        return 1
    return loop + 1 if loop else 0


def _is_lossless_webp(data: bytes) -> bool:
    for name, content in riff_chunks(data):
        if name == b"VP8 " or (name == b"ANMF" and b"VP8 " in dict(riff_chunks(content, 16))):
            return False
    return True
