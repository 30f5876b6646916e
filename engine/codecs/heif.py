"""AVIF through Pillow and HEIC through pillow-heif, at 8 bits."""

import io
import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import IO, Any

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import avif
from .cicp import full_range, with_code_points
from .color_tables import recolored
from .colors import with_channels
from .formats import AVIF, HEAD_BYTES, HEIC, Format, signed_format
from .hdr import HLG, PQ, Hdr, tone_table
from .heif_items import Items
from .jpeg import DEFAULT_QUALITY
from .orientation import upright
from .picture import Data, Frame, Picture, ReadOptions, WriteOptions, shown_for, truncated, unread, zeroed
from .pillow_reader import PillowFile
from .pillow_setup import heif_plugin
from .pillow_writer import describing, encoding, image_of, save
from .profiles import TONE_MAPPED

_PADDING = 64
"""More zeros than an encoder leaves after a frame."""
_CACHE_PIXELS = 1 << 20
_INVERSES = {6: 8, 8: 6}
"""Every other orientation undoes itself."""
_OTHER_CODECS = (b"vvc1", b"avc1", b"jpeg", b"j2k1", b"unci", b"evc1", b"lhv1")
_HEVC_LONG, _HEVC_THIN, _HEVC_TILE = 4222, 32, 512
"""A longer picture needs level 5 of HEVC, whose blocks do not fit a thinner one. Tiles are padded."""


def read(mapped: Data, options: ReadOptions) -> Picture[Any]:
    data, format = mapped[:], signed_format(mapped[:HEAD_BYTES]) or HEIC
    try:
        if format == AVIF:  # libavif has a limit of its own, and calls a file over it damaged
            options.check_size(*avif.announced_size(data))
        _check_whole(data, format)
        items = Items(data)
    except (IndexError, OverflowError, struct.error):
        raise truncated(format.name.upper()) from None
    if format == HEIC and items.is_only_a_sequence:
        from .video.animation import read_as_animation

        return read_as_animation(data, options)
    if items.codec in _OTHER_CODECS:
        raise unread(f"a HEIF picture coded as {items.codec.decode()}")
    return (_AvifFile if format == AVIF else _HeicFile)(items, format, options).read()


def _check_whole(data: bytes, format: Format) -> None:
    """AV1 and HEVC decode zeros to something, but a sound picture ends in a set bit and little padding."""
    if data.endswith(bytes(_PADDING)) and len(data.rstrip(b"\0")) + _PADDING <= avif.pixels_end(data) <= len(
        data
    ):
        raise zeroed(format.name.upper())
    at = 0
    while data[at + 4 : at + 8] in (b"ftyp", b"meta", b"moov", b"mdat", b"free"):  # phones append other data
        length = int.from_bytes(data[at : at + 4])
        length = struct.unpack_from(">Q", data, at + 8)[0] if length == 1 else length
        at += length or len(data) - at
    if at > len(data):
        raise truncated(format.name.upper())


class _HeifFile(PillowFile, ABC):
    def __init__(self, items: Items, format: Format, options: ReadOptions) -> None:
        super().__init__(items.mended(), format, options)
        self.items = items
        primaries, transfer, peak = items.code_points
        self.hdr = Hdr(transfer, primaries, peak) if transfer in (PQ, HLG) and not options.as_stored else None

    def read(self) -> Picture[Any]:
        picture = super().read()
        if self.hdr:
            return replace(picture, icc=None, notes=(TONE_MAPPED,))
        return with_code_points(picture, *self.items.code_points)

    def stored_pixels(self, image: Any) -> Array:
        if not self.hdr:
            return super().stored_pixels(image)
        levels, bits = self.deep_pixels(image)
        return recolored(full_range(np.atleast_3d(levels), 0, 2**bits - 1), tone_table(*self.hdr))

    @abstractmethod
    def deep_pixels(self, image: Any) -> tuple[Array, int]:
        """The current frame with all its bits, which Pillow does not give, and their number."""

    def _peak_bytes(self, mode: str, shape: tuple[int, ...]) -> int:
        deep_bytes = (2 * shape[0] + 8) * math.prod(shape[1:]) if self.hdr else 0
        return super()._peak_bytes(mode, shape) + deep_bytes


def _scaling_notes(bits: int) -> tuple[str, ...]:
    return (f"{bits} bits scaled to 8",) if bits > 8 else ()


class _AvifFile(_HeifFile):
    decoder_bytes = 10

    def stored_pixels(self, image: Any) -> Array:
        return super().stored_pixels(image)[self.items.crop(image.size)]

    def deep_pixels(self, image: Any) -> tuple[Array, int]:
        frames = self._deep_frames.reshape(image.n_frames, image.height, image.width, -1)
        return frames[image.tell()], avif.sample_bits(self.data)

    @cached_property
    def _deep_frames(self) -> Array:
        """All at once, as one frame by itself is decoded from the start."""
        from imagecodecs import avif_decode

        return np.asarray(avif_decode(self.data, numthreads=1))

    def described(self, picture: Picture[Any], info: dict[str, Any]) -> Picture[Any]:
        return replace(
            picture, loop=avif.count_plays(self.data), notes=_scaling_notes(avif.sample_bits(self.data))
        )


class _HeicFile(_HeifFile):
    decoder_bytes = 12

    def open(self) -> Any:
        return heif_plugin().HeifImageFile(io.BytesIO(self.data))

    def orientation(self, image: Any) -> int:
        return self.items.orientation

    def stored_pixels(self, image: Any) -> Array:
        """libheif has cropped and turned them."""
        turn = self.items.orientation
        return upright(super().stored_pixels(image), _INVERSES.get(turn, turn))

    def deep_pixels(self, image: Any) -> tuple[Array, int]:
        page = heif_plugin().open_heif(self.data, convert_hdr_to_8bit=False, hdr_to_16bit=False)[image.tell()]
        return np.array(page), page.info["bit_depth"]

    def must_reopen(self, decoded_pixels: int) -> bool:
        """pillow-heif keeps every page that it has decoded."""
        return decoded_pixels > _CACHE_PIXELS

    def described(self, picture: Picture[Any], info: dict[str, Any]) -> Picture[Any]:
        return replace(picture, delays=None, notes=_scaling_notes(info.get("bit_depth", 8)))


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    planes, delays = zip(*_gathered(frames, like, options), strict=True)
    settings = describing(like) | {"quality": options.quality or DEFAULT_QUALITY}
    if options.format == HEIC:
        file.write(_heic(planes, settings))
        return
    if like.pixels.shape[3] == 2:  # Pillow widens it to RGBA, which no grey profile fits
        planes = tuple(with_channels(plane, 4) for plane in planes)
        settings.pop("icc_profile", None)
    # The bytes depend on the number of threads, and files are already written side by side.
    settings |= {"max_threads": 1, "duration": list(map(shown_for, delays))}
    file.write(avif.with_plays(save(list(planes), AVIF, settings), like.loop))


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


def _heic(planes: tuple[Array, ...], settings: dict[str, Any]) -> bytes:
    height, width, channels = planes[0].shape
    is_strip = min(height, width) < _HEVC_THIN and max(height, width) > _HEVC_LONG
    file, stream, icc = heif_plugin().HeifFile(), io.BytesIO(), settings.pop("icc_profile", None)
    with encoding(HEIC):
        if is_strip and channels in (2, 4):
            raise ValueError(
                f"with transparency, a side over {_HEVC_LONG} needs the other to reach {_HEVC_THIN}"
            )
        for image in map(image_of, planes):
            image.info["icc_profile"] = icc
            file.add_from_pillow(image)
        file.save(stream, tile_size=_HEVC_TILE if is_strip else 0, **settings)
    return stream.getvalue()
