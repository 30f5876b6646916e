"""Any image file or array to a `Picture`, and that to an image file. Callers add the path to errors."""

import io
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import arrays, jpeg
from .colors import fitting_icc, with_channels, without_alpha
from .containers import HEAD_BYTES, signed_format
from .contents import holds_video
from .formats import CSV, GATHERING, JPG, TIFF, Format
from .picture import Frame, Picture, ReadOptions
from .spool import Spool


def read_picture(data: bytes, options: ReadOptions) -> Picture[Array | Any]:
    """Decode a file by its content, as a viewer shows it. With `lazy_bytes`, the pixels may be `Planes`."""
    if data.startswith(jpeg.SIGNATURE):
        return jpeg.read_jpeg(data, options)
    if data.startswith(arrays.SIGNATURE):
        return arrays.read_array(data, options)
    if holds_video(data):
        from .video.animation import read_as_animation

        return read_as_animation(data, options)
    from .pillow_reader import read_with_pillow

    return read_with_pillow(data, options)


def map_picture(path: Path | str, options: ReadOptions) -> Picture[Any]:
    """As `read_picture`, but a .npy stays on disk until it is touched, and a TIFF is read by pages."""
    data = arrays.map_file(path)
    if data[: len(arrays.SIGNATURE)] == arrays.SIGNATURE:
        return arrays.read_array(data, options)
    if signed_format(data[:HEAD_BYTES]) == TIFF:
        from .pillow_reader import read_with_pillow

        return read_with_pillow(cast(bytes, data), options, Path(path))
    return read_picture(data[:], options)


def encode_picture(
    picture: Picture, format: Format, quality: int | None = None, subsampling: jpeg.Subsampling = "420"
) -> bytes:
    """A whole image file. Channels that the format lacks are converted, and a profile is kept if it fits."""
    pixels = picture.pixels
    _check_fits(pixels.shape, format)
    pixels = np.ascontiguousarray(with_channels(pixels, _channels_held(pixels.shape[3], format)))
    if format == JPG:
        icc = fitting_icc(picture.icc, pixels.shape[3])
        return jpeg.with_icc(jpeg.encode_jpeg(pixels[0], quality, subsampling), icc)
    from .pillow_writer import encode_whole, write_in_turn

    frames = list(zip(pixels, picture.delays or [None] * len(pixels), strict=True))
    if len(frames) == 1 or format in GATHERING:
        return encode_whole(frames, picture, format, quality)
    stream = io.BytesIO()
    write_in_turn(stream, iter(frames), [], pixels.shape[1:], picture, format, quality)
    return stream.getvalue()


def write_planes(
    path: Path,
    planes: Iterable[Frame],
    like: Picture[Any],
    format: Format,
    quality: int | None,
    max_pixels: int,
    subsampling: jpeg.Subsampling = "420",
) -> None:
    """Write what `encode_picture` gives for the stack of `planes`, with the profile and looping of `like`.

    It needs the memory of a few frames, or of up to `max_pixels` where the format gathers them.
    """
    from .pillow_writer import encode_whole, write_in_turn

    frames = iter(planes)
    head = list(islice(frames, 2))
    pixels, delay = head[0]
    if len(head) == 1:
        still = replace(like, pixels=pixels[None], delays=None if delay is None else (delay,))
        path.write_bytes(encode_picture(still, format, quality, subsampling))
        return
    _check_fits((len(head), *pixels.shape), format)
    height, width, channels = pixels.shape
    shape = height, width, _channels_held(channels, format)
    fitted = ((with_channels(pixels, shape[2]), delay) for pixels, delay in chain(head, frames))
    if format in GATHERING:
        gathered = list(islice(fitted, max_pixels // (height * width)))
        if next(fitted, None):
            raise PixmillError(
                f"{format.name} is written with all its frames in memory, and these are over the limit of "
                f"{max_pixels:,} pixels; use --format webp, png or tiff, or raise --max-pixels"
            )
        path.write_bytes(encode_whole(gathered, like, format, quality))
        return
    with path.open("w+b") as file, tempfile.TemporaryFile(dir=path.parent, prefix=".pixmill") as spool:
        write_in_turn(file, fitted, Spool(spool, shape), shape, like, format, quality)


def _check_fits(shape: tuple[int, ...], format: Format) -> None:
    """Refuse `[D, H, W, C]` pixels that an image format cannot hold."""
    frames, height, width, channels = shape
    if format.video or format == CSV:
        raise PixmillError(f"a picture cannot be written as {format.name}; use --format png, jpg or npy")
    if channels > 4:
        raise PixmillError(f"{format.name} cannot hold {channels} channels; use --format npy")
    if frames > 1 and not format.frames:
        raise PixmillError(f"{format.name} cannot hold several frames; use --format tiff, png, webp or npy")
    if max(width, height) > format.max_side:
        raise PixmillError(
            f"{format.name} holds at most {format.max_side} pixels a side, not {width}x{height}; "
            "resize it, or use --format png"
        )


def _channels_held(channels: int, format: Format) -> int:
    colors = without_alpha(channels) if format.grey else 3
    return colors + 1 if format.alpha and channels in (2, 4) else colors
