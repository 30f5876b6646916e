"""Any image file or array to a `Picture`, and that to an image file. Callers add the path to errors."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Protocol, cast

from ...kernels.geometry import Array
from ..errors import PixmillError
from .arrays import map_file
from .colors import in_color
from .contents import holds_video, unreadable
from .fitting import fitted
from .formats import HEAD_BYTES, Format, format_of, signed_format
from .levels import at_8_bits, with_extremes, with_nan_as_nodata
from .picture import Data, Frame, Picture, ReadOptions, Subsampling, WriteOptions
from .profiles import tone_mapped_to_8_bits


class Codec(Protocol):
    """The module that a `Format` names. That of a format which is only read has no `write`."""

    def read(self, data: Data, options: ReadOptions) -> Picture[Any]:
        """With all its values and channels; `options.depth` and `options.color` are applied afterwards."""

    def write(
        self, file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions
    ) -> None:
        """Into an empty file that can seek and be read. The frames come once, as the format holds them.

        `like.pixels` gives their shape and type, but not their values. For a clip, the count is an estimate.
        """


@cache
def codec_of(format: Format) -> Codec:
    try:
        return cast(Codec, import_module(f".{format.codec}", __package__))
    except ModuleNotFoundError:
        if not format.extra:
            raise
        raise PixmillError(
            f"{format.suffix} files need an extra; add it with: pip install 'pixmill[{format.extra}]'"
        ) from None


def read_picture(data: Data, options: ReadOptions, name: str = "") -> Picture[Array | Any]:
    """Decode a file by its content, as a viewer shows it. With `lazy_bytes`, the pixels may be `Planes`."""
    head = data[:HEAD_BYTES]
    if format := signed_format(head) or _unsigned_format(head, name):
        picture = codec_of(format).read(data, options)
    elif holds_video(head):
        from .video.animation import read_as_animation

        picture = read_as_animation(data[:], options)
    else:
        raise unreadable(head) or PixmillError("not an image in any format that pixmill reads")
    picture = with_nan_as_nodata(picture)
    if options.depth:
        picture = at_8_bits(picture if options.as_stored else tone_mapped_to_8_bits(picture))
    return with_extremes(in_color(picture, options))


def _unsigned_format(head: bytes, name: str) -> Format | None:
    named = format_of(name)
    return named if named and named.trusts_suffix and not unreadable(head) else None


def map_picture(path: Path | str, options: ReadOptions, name: str = "") -> Picture[Any]:
    """As `read_picture`, but what its codec does not touch stays on disk."""
    return read_picture(map_file(path), options, name or str(path))


def encode_picture(
    picture: Picture, format: Format, quality: int | None = None, subsampling: Subsampling = "420"
) -> bytes:
    """A whole image file. Channels that the format lacks are converted, and a profile is kept if it fits."""
    file, count = io.BytesIO(), len(picture.pixels)
    frames = zip(picture.pixels, picture.delays or [None] * count, strict=True)
    _write(file, frames, count, picture, WriteOptions(format, quality, subsampling))
    return file.getvalue()


def write_planes(
    path: Path, planes: Iterable[Frame], count: int, like: Picture[Any], options: WriteOptions
) -> None:
    """Write what `encode_picture` gives for a stack of about `count` planes, with all else from `like`.

    It needs the memory of a few frames, or of up to `max_pixels` where the format gathers them.
    """
    frames = iter(planes)
    head = list(islice(frames, 2))
    count = max(count, 2) if len(head) == 2 else 1
    with path.open("w+b") as file:
        _write(file, chain(head, frames), count, like, replace(options, scratch=path.parent))


def _write(
    file: IO[bytes], frames: Iterator[Frame], count: int, like: Picture[Any], options: WriteOptions
) -> None:
    format = options.format
    if not format.codec or format.written_as:
        raise PixmillError(f"a picture cannot be written as {format.name}; use --format png, jpg or npy")
    codec_of(format).write(file, *fitted(frames, count, like, format), options)
