"""Every image format but JPEG, encoded by Pillow."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import animations, avif
from .colors import with_channels
from .formats import AVIF, GIF, HEIC, PNG, TIFF, WEBP, Format
from .jpeg import DEFAULT_QUALITY
from .picture import Picture
from .pillow_setup import heif_plugin

DEFAULT_DELAY = 100
_CLASSIC_TIFF_BYTES = 2**31
_HEVC_LONG, _HEVC_THIN, _HEVC_TILE = 4222, 32, 512
"""A longer picture needs level 5 of HEVC, whose blocks do not fit a thinner one. Tiles are padded."""


def write_with_pillow(
    picture: Picture, pixels: Array, icc: bytes | None, format: Format, quality: int | None
) -> bytes:
    """`pixels` and `icc` are the picture's, made to fit the format."""
    settings = _settings(picture, format, quality)
    try:
        if format == GIF or (format in (PNG, WEBP) and len(pixels) > 1):
            return _animate(picture, pixels, icc, format, settings)
        if format == AVIF and pixels.shape[3] == 2:  # Pillow widens it to RGBA, which no grey profile fits
            pixels, icc = with_channels(pixels, 4), None
        data = _save(pixels, format, settings | ({"icc_profile": icc} if icc else {}))
        return avif.with_plays(data, picture.loop) if format == AVIF else data
    except (OSError, ValueError, RuntimeError) as error:
        raise PixmillError(f"cannot be written as {format.name}: {error}; try --format png") from None


def _settings(picture: Picture, format: Format, quality: int | None) -> dict[str, Any]:
    lossy = {"quality": DEFAULT_QUALITY if quality is None else quality}
    if format == WEBP and (quality == 100 or (quality is None and picture.lossless)):
        return {"lossless": True, "exact": True, "quality": 50}  # here, quality is effort
    if format == AVIF:
        # The bytes depend on the number of threads, and files are already written side by side.
        return lossy | {"duration": list(_delays(picture)), "max_threads": 1}
    if format == TIFF:
        return {"big_tiff": picture.pixels.nbytes > _CLASSIC_TIFF_BYTES}
    return lossy if format in (WEBP, HEIC) else {}


def _delays(picture: Picture) -> Sequence[int]:
    """Where frames were dropped or added without their delays, each gets the mean."""
    delays, count = picture.delays or (DEFAULT_DELAY,), len(picture.pixels)
    return delays if len(delays) == count else [round(sum(delays) / len(delays))] * count


def _animate(
    picture: Picture, pixels: Array, icc: bytes | None, format: Format, settings: dict[str, Any]
) -> bytes:
    delays = _delays(picture)
    if format == GIF:
        return animations.write_gif(pixels, delays, picture.loop)
    stills = (_save(frame[None], format, settings) for frame in pixels)
    join = animations.join_png if format == PNG else animations.join_webp
    return join(stills, pixels.shape, delays, picture.loop, icc)


def _save(pixels: Array, format: Format, settings: dict[str, Any]) -> bytes:
    images = [Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame) for frame in pixels]
    stream = io.BytesIO()
    if format == HEIC:
        _save_heic(images, stream, settings)
    else:
        images[0].save(stream, format.name, save_all=len(images) > 1, append_images=images[1:], **settings)
    return stream.getvalue()


def _save_heic(images: list[Image.Image], stream: io.BytesIO, settings: dict[str, Any]) -> None:
    is_strip = min(images[0].size) < _HEVC_THIN and max(images[0].size) > _HEVC_LONG
    if is_strip and images[0].has_transparency_data:
        raise ValueError(f"with transparency, a side over {_HEVC_LONG} needs the other to reach {_HEVC_THIN}")
    file = heif_plugin().HeifFile()
    for image in images:
        image.info["icc_profile"] = settings.get("icc_profile")
        file.add_from_pillow(image)
    file.save(stream, quality=settings["quality"], tile_size=_HEVC_TILE * is_strip)
