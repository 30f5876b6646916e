"""Masks as files. Unlike a picture's, their values are never converted."""

import io
import struct
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image, ImageSequence
from zlib_ng import zlib_ng

from ...kernels.geometry import Array
from ..codecs import pnm
from ..codecs.arrays import encode_array, view_array
from ..codecs.containers import PNG_SIGNATURE, png_chunk
from ..codecs.formats import (
    BMP,
    GIF,
    HEAD_BYTES,
    JPG,
    NIFTI,
    NIFTI_GZ,
    NPY,
    PAM,
    PNG,
    PNM,
    TIFF,
    WEBP,
    Format,
    signed_format,
)
from ..codecs.orientation import exif_orientation, upright
from ..codecs.picture import Picture, ReadOptions, WriteOptions
from ..codecs.pillow_setup import size_limit
from ..codecs.stills import codec_of, encode_picture, read_picture
from ..errors import PixmillError
from ..motion import Motion


@dataclass(frozen=True)
class Looks:
    """What a mask's file says beside its values."""

    palette: bytes = b""
    transparency: Any = None
    """As Pillow has it."""
    tiff: dict[str, Any] = field(default_factory=dict)
    """How a TIFF shows its values, as settings for tifffile."""
    picture: Picture[Any] | None = None
    """With the axes of a TIFF or NIfTI."""
    orientation: int = 1
    """Its own, by which it was made upright."""

    def moved(self, motion: Motion) -> "Looks":
        if not self.picture or not self.picture.space:
            return self
        return replace(self, picture=replace(self.picture, space=self.picture.space.moved(motion)))


OWN_FORMATS = (TIFF, NPY, NIFTI, NIFTI_GZ)
"""Masks keep these. All others become PNG."""

_GREY, _INDEXED, _FROM_ABOVE = 0, 3, 2


def decode_mask(data: bytes, format: Format, max_pixels: int, volume: bool = False) -> tuple[Array, Looks]:
    """`[D, H, W]` or `[D, H, W, C]`, upright; an array has the shape that it was saved in."""
    options = ReadOptions(volume, max_pixels=max_pixels)
    if format == NPY:
        return view_array(data), Looks()
    if format in (NIFTI, NIFTI_GZ):
        codec_of(format)  # names the extra, if it is missing
        from ..codecs.nifti import read_values

        picture, tiff = read_values(data, options), dict[str, Any]()
    elif signed_format(data[:HEAD_BYTES]) == TIFF:
        from ..codecs.tiff import reading

        picture, tiff = reading.read_values(data, options)
    elif (signed := signed_format(data[:HEAD_BYTES])) in (PNM, PAM):
        picture, tiff = pnm.read(data, options, as_values=True), {}
    elif (signed or format) not in (PNG, GIF, BMP, WEBP, JPG) or _is_deep_colour_png(data):
        picture, tiff = read_picture(data, options, f"mask{format.suffix}"), {}
    else:
        return _decode_with_pillow(data, options)
    values = picture.pixels[..., 0] if picture.pixels.shape[3] == 1 else picture.pixels
    like = replace(picture, pixels=np.empty(0), is_compressed=True)
    return values, Looks(tiff=tiff, picture=like, orientation=picture.orientation)


def _is_deep_colour_png(data: bytes) -> bool:
    """Pillow would keep only 8 of its 16 bits."""
    return data.startswith(PNG_SIGNATURE) and data[24:26] in (b"\x10\2", b"\x10\4", b"\x10\6")


def _decode_with_pillow(data: bytes, limits: ReadOptions) -> tuple[Array, Looks]:
    with (
        size_limit(limits),
        Image.open(io.BytesIO(data), formats=["PNG", "GIF", "BMP", "JPEG", "WEBP"]) as image,
    ):
        limits.check_size(*image.size, getattr(image, "n_frames", 1))
        values = np.stack([np.asarray(page) for page in ImageSequence.Iterator(image)])
        turn = exif_orientation(image.info.get("exif") or b"")
        looks = Looks(bytes(image.getpalette() or ()), image.info.get("transparency"), orientation=turn)
        if image.format == "PNG" and image.mode == "L" and data[24] < 8:
            values //= 255 // (2 ** data[24] - 1)  # Pillow stretches 2 and 4 bits of grey to 8
        planes = values.reshape(*values.shape[:3], -1)
        planes = upright(planes, turn)
    return planes if values.ndim == 4 else planes[..., 0], looks


def encode_mask(values: Array, format: Format, looks: Looks) -> bytes:
    if format == NPY:
        return encode_array(values)
    if format == PNG:
        return _encode_png(values, looks)
    if values.dtype == bool:
        values = values.view(np.uint8) != 0  # Pillow's true is 255
    pixels, file = values.reshape(*values.shape[:3], -1), io.BytesIO()
    like = replace(looks.picture or Picture(pixels, is_compressed=True), pixels=pixels)
    frames = ((plane, None) for plane in pixels)
    if format == TIFF:
        from ..codecs.tiff.writing import write_pages

        write_pages(file, frames, like, WriteOptions(format), looks.tiff or _tiff_palette(values, looks))
    else:
        codec_of(format).write(file, frames, like, WriteOptions(format))
    return file.getvalue()


def _tiff_palette(values: Array, looks: Looks) -> dict[str, Any]:
    """For a PNG under a TIFF's name."""
    if not looks.palette or values.dtype != np.uint8:
        return {}
    colors = np.frombuffer(looks.palette.ljust(3 * 256, b"\0"), np.uint8).reshape(256, 3)
    return {"photometric": "palette", "colormap": colors.T * np.uint16(257)}


def _encode_png(values: Array, looks: Looks) -> bytes:
    if values.dtype.kind in "if" and looks.picture:
        raise PixmillError(f"a mask of {values.dtype} cannot be written as PNG; save it as TIFF or .npy")
    if values.dtype == np.uint16 and values.ndim == 4:
        return encode_picture(Picture(values, alpha=values.shape[3] in (2, 4)), PNG)
    if palette := looks.palette:  # it must reach the class of the padding
        palette = palette.ljust(3 * (int(values.max()) + 1), b"\0")
    if values.dtype == np.uint8 and values.ndim == 3 and len(values) == 1 and looks.transparency is None:
        return _plain_png(values[0], palette)
    pages, file = [Image.fromarray(page) for page in values], io.BytesIO()
    if palette:
        for page in pages:
            page.putpalette(palette)
    settings = {"compress_type": zlib.Z_RLE}
    if looks.transparency is not None:
        settings["transparency"] = looks.transparency
    pages[0].save(file, "PNG", save_all=len(pages) > 1, append_images=pages[1:], **settings)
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
