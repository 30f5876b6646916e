"""Masks as files. Unlike a picture's, their values are never converted."""

import io
import struct
import zlib
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageSequence
from zlib_ng import zlib_ng

from ...kernels.geometry import Array
from ..codecs.arrays import encode_array, view_array
from ..codecs.containers import PNG_SIGNATURE, png_chunk
from ..codecs.formats import NPY, PNG, TIFF, Format
from ..codecs.orientation import exif_orientation, upright
from ..codecs.picture import ReadOptions
from ..codecs.pillow_setup import size_limit

Looks: TypeAlias = dict[str, Any]
"""What gives the values their colours: a `palette` and a `transparency`, as Pillow has them."""

_GREY, _INDEXED, _FROM_ABOVE = 0, 3, 2


def decode_mask(data: bytes, format: Format, max_pixels: int) -> tuple[Array, Looks]:
    """`[D, H, W]` or `[D, H, W, C]`, upright; an array has the shape that it was saved in."""
    if format == NPY:
        return view_array(data), {}
    limits = ReadOptions(max_pixels=max_pixels)
    with (
        size_limit(limits),
        Image.open(io.BytesIO(data), formats=["PNG", "TIFF", "GIF", "BMP", "WEBP", "JPEG"]) as image,
    ):
        limits.check_size(*image.size, getattr(image, "n_frames", 1))
        values = np.stack([np.asarray(page) for page in ImageSequence.Iterator(image)])
        looks = {"palette": image.getpalette(), "transparency": image.info.get("transparency")}
        if image.format == "PNG" and image.mode == "L" and data[24] < 8:
            values //= 255 // (2 ** data[24] - 1)  # Pillow stretches 2 and 4 bits of grey to 8
        if image.format != "TIFF":  # which arrives upright
            planes = values.reshape(*values.shape[:3], -1)
            planes = upright(planes, exif_orientation(image.info.get("exif") or b""))
            values = planes if values.ndim == 4 else planes[..., 0]
    return values, {key: value for key, value in looks.items() if value is not None}


def encode_mask(values: Array, format: Format, looks: Looks) -> bytes:
    if format == NPY:
        return encode_array(values)
    if palette := bytes(looks.get("palette", b"")):  # it must reach the class of the padding
        palette = palette.ljust(3 * (int(values.max()) + 1), b"\0")
    is_plain = values.dtype == np.uint8 and values.ndim == 3 and "transparency" not in looks
    if format == PNG and len(values) == 1 and is_plain:
        return _plain_png(values[0], palette)
    pages, file = [Image.fromarray(page) for page in values], io.BytesIO()
    if palette:
        for page in pages:
            page.putpalette(palette)
    settings = {"compression": "tiff_adobe_deflate"} if format == TIFF else {"compress_type": zlib.Z_RLE}
    if "transparency" in looks:
        settings["transparency"] = looks["transparency"]
    pages[0].save(file, format.name, save_all=len(pages) > 1, append_images=pages[1:], **settings)
    return file.getvalue()


def _plain_png(plane: Array, palette: bytes) -> bytes:
    """Pillow tries each filter on each row, which takes longer than all else that is done to a mask."""
    height, width = plane.shape
    rows = np.empty((height, 1 + width), np.uint8)
    rows[:, 0], rows[0, 1:] = _FROM_ABOVE, plane[0]
    np.subtract(plane[1:], plane[:-1], out=rows[1:, 1:])
    deflater = zlib_ng.compressobj(strategy=zlib.Z_RLE)
    chunks = [
        png_chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8, _INDEXED if palette else _GREY)),
        png_chunk(b"PLTE", palette) if palette else b"",
        png_chunk(b"IDAT", deflater.compress(rows.data) + deflater.flush()),
        png_chunk(b"IEND", b""),
    ]
    return PNG_SIGNATURE + b"".join(chunks)
