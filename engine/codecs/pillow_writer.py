"""Every image format but JPEG and TIFF, encoded by Pillow."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from PIL import Image

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import animations, avif
from .colors import with_channels
from .formats import AVIF, GATHERING, GIF, HEIC, PNG, WEBP, Format
from .jpeg import DEFAULT_QUALITY
from .picture import Frame, Picture, WriteOptions
from .pillow_setup import heif_plugin
from .spool import waiting_room

_HEVC_LONG, _HEVC_THIN, _HEVC_TILE = 4222, 32, 512
"""A longer picture needs level 5 of HEVC, whose blocks do not fit a thinner one. Tiles are padded."""


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    format, is_still = options.format, len(like.pixels) == 1
    if format == GIF:
        with waiting_room(options.scratch) as waiting:
            animations.write_gif(file, frames, waiting, like.loop, is_animated=not is_still)
    elif is_still or format in GATHERING:
        file.write(_encode_whole(_gathered(frames, like, options), like, format, options.quality))
    else:
        settings = _settings(like, format, options.quality)
        stills = (
            (_save([pixels], format, settings), animations.shown_for(delay)) for pixels, delay in frames
        )
        join = animations.join_png if format == PNG else animations.join_webp
        join(file, stills, like.pixels.shape[1:], like.loop, like.icc)


def _gathered(frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> list[Frame]:
    count, height, width, _ = like.pixels.shape
    if count == 1 or options.max_pixels is None:
        return list(frames)
    gathered = list(islice(frames, options.max_pixels // (height * width)))
    if next(frames, None):
        raise PixmillError(
            f"{options.format.name} is written with all its frames in memory, and these are over the "
            f"limit of {options.max_pixels:,} pixels; use --format webp, png or tiff, or raise --max-pixels"
        )
    return gathered


def _encode_whole(frames: list[Frame], like: Picture[Any], format: Format, quality: int | None) -> bytes:
    """A still, or the frames of an AVIF or HEIC."""
    planes = [pixels for pixels, _ in frames]
    icc, settings = like.icc, _settings(like, format, quality)
    if format == AVIF:
        settings["duration"] = [animations.shown_for(delay) for _, delay in frames]
        if planes[0].shape[2] == 2:  # Pillow widens it to RGBA, which no grey profile fits
            planes, icc = [with_channels(plane, 4) for plane in planes], None
    if icc:
        settings["icc_profile"] = icc
    data = _save(planes, format, settings)
    return avif.with_plays(data, like.loop) if format == AVIF else data


def _settings(like: Picture[Any], format: Format, quality: int | None) -> dict[str, Any]:
    lossy = {"quality": DEFAULT_QUALITY if quality is None else quality}
    if format == WEBP and (quality == 100 or (quality is None and like.lossless)):
        return {"lossless": True, "exact": True, "quality": 50}  # here, quality is effort
    if format == AVIF:
        # The bytes depend on the number of threads, and files are already written side by side.
        return lossy | {"max_threads": 1}
    return lossy if format in (WEBP, HEIC) else {}


def _image(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _save(planes: list[Array], format: Format, settings: dict[str, Any]) -> bytes:
    images, stream = [_image(plane) for plane in planes], io.BytesIO()
    try:
        if format == HEIC:
            _save_heic(images, stream, settings)
        else:
            images[0].save(
                stream, format.name, save_all=len(images) > 1, append_images=images[1:], **settings
            )
    except (OSError, ValueError, RuntimeError) as error:
        raise PixmillError(f"cannot be written as {format.name}: {error}; try --format png") from None
    return stream.getvalue()


def _save_heic(images: list[Image.Image], stream: io.BytesIO, settings: dict[str, Any]) -> None:
    is_strip = min(images[0].size) < _HEVC_THIN and max(images[0].size) > _HEVC_LONG
    if is_strip and images[0].has_transparency_data:
        raise ValueError(f"with transparency, a side over {_HEVC_LONG} needs the other to reach {_HEVC_THIN}")
    file = heif_plugin().HeifFile()
    for image in images:
        image.info["icc_profile"] = settings.get("icc_profile")
        file.add_from_pillow(image)
    file.save(stream, quality=settings["quality"], tile_size=_HEVC_TILE if is_strip else 0)
