"""Any file that is decoded whole, to a `Picture` and back. Errors give the cause; callers add the path."""

from pathlib import Path

import numpy as np

from ..errors import PixmillError
from . import arrays, jpeg
from .colors import fitting_icc, with_channels, without_alpha
from .contents import holds_video
from .formats import CSV, JPG, NPY, Format
from .picture import Picture, ReadOptions


def read_picture(data: bytes, options: ReadOptions) -> Picture:
    """Decode a file by its content, as a viewer shows it."""
    if data.startswith(jpeg.SIGNATURE):
        return jpeg.read_jpeg(data, options)
    if data.startswith(arrays.SIGNATURE):
        return arrays.read_array(data, options)
    if holds_video(data):
        from .video.animation import read_as_animation

        return read_as_animation(data, options)
    from .pillow_reader import read_with_pillow

    return read_with_pillow(data, options)


def map_picture(path: Path | str, options: ReadOptions) -> Picture:
    """As `read_picture`, but the pixels of a .npy stay on disk until they are touched."""
    data = arrays.map_file(path)
    if data[: len(arrays.SIGNATURE)] == arrays.SIGNATURE:
        return arrays.read_array(data, options)
    return read_picture(data[:], options)


def encode_picture(
    picture: Picture, format: Format, quality: int | None = None, subsampling: jpeg.Subsampling = "420"
) -> bytes:
    """A whole file. Channels that the format lacks are converted, and a profile is kept if it fits."""
    pixels = picture.pixels
    if format == NPY:
        return arrays.encode_array(pixels.reshape(arrays.stored_shape(pixels.shape, picture.kind)))
    check_fits(pixels.shape, format)
    pixels = np.ascontiguousarray(with_channels(pixels, _channels_held(pixels.shape[3], format)))
    icc = fitting_icc(picture.icc, pixels.shape[3])
    if format == JPG:
        return jpeg.with_icc(jpeg.encode_jpeg(pixels[0], quality, subsampling), icc)
    from .pillow_writer import write_with_pillow

    return write_with_pillow(picture, pixels, icc, format, quality)


def check_fits(shape: tuple[int, ...], format: Format) -> None:
    """Refuse `[D, H, W, C]` pixels that an image format cannot hold."""
    frames, height, width, channels = shape
    if format.video or format == CSV:
        raise PixmillError(f"a picture cannot be written as {format.name}; use --format png, jpg or npy")
    if channels > 4:
        raise PixmillError(f"{format.name} cannot hold {channels} channels; use --format npy")
    if frames > 1 and not format.frames:
        raise PixmillError(f"{format.name} cannot hold {frames} frames; use --format tiff, png, webp or npy")
    if max(width, height) > format.max_side:
        raise PixmillError(
            f"{format.name} holds at most {format.max_side} pixels a side, not {width}x{height}; "
            "resize it, or use --format png"
        )


def _channels_held(channels: int, format: Format) -> int:
    colors = without_alpha(channels) if format.grey else 3
    return colors + (format.alpha and channels in (2, 4))
