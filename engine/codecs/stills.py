"""Any image file or array, to a `Picture` and back. Errors give the cause; callers add the path."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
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
from .formats import CSV, GIF, JPG, NPY, PNG, TIFF, WEBP, Format
from .picture import Frame, Picture, ReadOptions
from .spool import Spool

_WRITTEN_IN_TURN = (GIF, PNG, WEBP, TIFF)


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
    """A whole file. Channels that the format lacks are converted, and a profile is kept if it fits."""
    pixels = picture.pixels
    if format == NPY:
        return arrays.encode_array(pixels.reshape(arrays.stored_shape(pixels.shape, picture.kind)))
    check_fits(pixels.shape, format)
    pixels = np.ascontiguousarray(with_channels(pixels, _channels_held(pixels.shape[3], format)))
    if format == JPG:
        icc = fitting_icc(picture.icc, pixels.shape[3])
        return jpeg.with_icc(jpeg.encode_jpeg(pixels[0], quality, subsampling), icc)
    from .pillow_writer import encode_whole, write_in_turn

    frames = list(zip(pixels, _delays(picture), strict=True))
    if len(frames) == 1 or format not in _WRITTEN_IN_TURN:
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
) -> None:
    """Write what `encode_picture` gives for the stack of `planes`, with the profile and looping of `like`.

    GIF, PNG, WebP and TIFF need the memory of a few frames. Other formats gather up to `max_pixels`.
    """
    frames = _of_one_shape(planes)
    head = [(pixels.copy(), delay) for pixels, delay in islice(frames, 2)]
    if not head:
        raise PixmillError("there is no frame to write")
    height, width, channels = head[0][0].shape
    if format != NPY:
        check_fits((1, height, width, channels), format)
    if len(head) > 1 and not format.frames:
        raise PixmillError(f"{format.name} cannot hold several frames; use --format tiff, png, webp or npy")
    if len(head) == 1 or format not in _WRITTEN_IN_TURN:
        path.write_bytes(
            encode_picture(_gather(chain(head, frames), like, format, max_pixels), format, quality)
        )
        return
    from .pillow_writer import write_in_turn

    shape = height, width, _channels_held(channels, format)
    fitted = ((with_channels(pixels, shape[2]), delay) for pixels, delay in chain(head, frames))
    with path.open("w+b") as file, tempfile.TemporaryFile(dir=path.parent, prefix=".pixmill") as spool:
        write_in_turn(file, fitted, Spool(spool, shape), shape, like, format, quality)


def _of_one_shape(frames: Iterable[Frame]) -> Iterator[Frame]:
    shape = None
    for pixels, delay in frames:
        if shape not in (None, pixels.shape):
            raise PixmillError("frames of different sizes or channels cannot be written to one file")
        shape = pixels.shape
        yield pixels, delay


def _gather(frames: Iterable[Frame], like: Picture[Any], format: Format, max_pixels: int) -> Picture:
    from .animations import shown_for

    planes: list[Array] = []
    delays = []
    for pixels, delay in frames:
        if planes and (len(planes) + 1) * pixels.shape[0] * pixels.shape[1] > max_pixels:
            raise PixmillError(
                f"{format.name} is written with all its frames in memory, and these are over the limit of "
                f"{max_pixels:,} pixels; use --format webp, png or tiff, or raise --max-pixels"
            )
        planes.append(pixels.copy())
        delays.append(shown_for(delay))
    kind = "frames" if like.kind == "image" and len(planes) > 1 else like.kind
    return replace(like, pixels=np.stack(planes), kind=kind, delays=tuple(delays))


def _delays(picture: Picture) -> Sequence[int | None]:
    """Where frames were dropped or added without their delays, each gets the mean."""
    delays, count = picture.delays, len(picture.pixels)
    if not delays:
        return [None] * count
    return delays if len(delays) == count else [round(sum(delays) / len(delays))] * count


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
    return colors + 1 if format.alpha and channels in (2, 4) else colors
