"""WebP, through Pillow. Animations are joined here from whole frames, as Pillow would merge equal ones."""

import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

from PIL import Image, WebPImagePlugin  # noqa: F401  # or Pillow would load all its plugins to find it

from ..errors import PixmillError
from .containers import riff_chunk, riff_chunks
from .formats import WEBP
from .jpeg import DEFAULT_QUALITY
from .picture import Data, Frame, Picture, ReadOptions, WriteOptions, shown_for, truncated, zeroed
from .pillow_reader import PillowFile
from .pillow_writer import describing, save

_ANIMATED, _XMP, _EXIF, _ALPHA, _ICC = 0x02, 0x04, 0x08, 0x10, 0x20
_NO_BLENDING = b"\2"
_LARGEST = 2**32 - 2
_PADDING = bytes(16)
"""More zeros than an encoder leaves after a frame."""


def read(mapped: Data, options: ReadOptions) -> Picture[Any]:
    data = mapped[:]
    end = 8 + int.from_bytes(data[4:8], "little")
    chunks = list(riff_chunks(memoryview(data)[:end]))
    # libwebp passes over zeros as chunks of an unknown kind, and so over the frames that they replace.
    if data.startswith(b"VP8X", 12) and any(name == bytes(4) for name, _ in chunks):
        raise zeroed("WEBP")
    if end > len(data):
        raise truncated("WEBP")
    file = _WebpFile(_with_clear_canvas(data, chunks), WEBP, options)
    picture = file.read()
    coded = [
        each for name, it in chunks for each in (riff_chunks(it, 16) if name == b"ANMF" else [(name, it)])
    ]
    with file.decoding():
        if _has_spare_zeros(*coded[-1]):
            raise zeroed("WEBP")
    return replace(picture, lossless=all(name != b"VP8 " for name, _ in coded))


class _WebpFile(PillowFile):
    decoder_bytes = 12
    drops_opaque_alpha = True


def _with_clear_canvas(data: bytes, chunks: list[tuple[bytes, memoryview]]) -> bytes:
    """An animation is transparent where no frame covers it. Without the alpha flag, Pillow shows black."""
    canvas_size = data[24:30]
    if all(frame[6:12] == canvas_size for name, frame in chunks if name == b"ANMF"):
        return data
    return b"".join([data[:20], bytes([data[20] | _ALPHA]), memoryview(data)[21:]])


def _has_spare_zeros(name: bytes, frame: memoryview) -> bool:
    """Flat colour is coded as zeros too. But an encoder writes none to spare, so a sound frame needs them."""
    if name not in (b"VP8 ", b"VP8L") or frame[-len(_PADDING) :] != _PADDING:
        return False
    still = riff_chunk(b"RIFF", b"WEBP" + riff_chunk(name, frame[: -len(_PADDING)]))
    try:
        Image.open(io.BytesIO(still), formats=["WEBP"]).load()
    except OSError:
        return False
    return True


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    settings: dict[str, Any] = {"quality": options.quality or DEFAULT_QUALITY}
    if options.quality == 100 or (options.quality is None and like.lossless):
        settings = {"lossless": True, "exact": True, "quality": 50}  # here, quality is effort
    if len(like.pixels) == 1:
        file.write(save([next(frames)[0]], WEBP, settings | describing(like)))
    else:
        join(file, ((save([pixels], WEBP, settings), shown_for(delay)) for pixels, delay in frames), like)


def join(file: IO[bytes], stills: Iterable[tuple[bytes, int]], like: Picture[Any]) -> None:
    """`stills` are WebP files, each with its delay."""
    _, height, width, channels = like.pixels.shape
    exif, xmp = like.metadata or (b"", b"")
    size = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    holds = {_ANIMATED: True, _ALPHA: channels == 4, _ICC: like.icc, _EXIF: exif, _XMP: xmp}
    flags = sum(flag for flag, is_held in holds.items() if is_held)
    file.write(b"RIFF\0\0\0\0WEBP" + riff_chunk(b"VP8X", struct.pack("<I", flags) + size))
    if like.icc:
        file.write(riff_chunk(b"ICCP", like.icc))
    file.write(riff_chunk(b"ANIM", struct.pack("<4xH", min(like.loop, 0xFFFF))))
    for still, delay in stills:
        head = bytes(6) + size + min(delay, 0xFFFFFF).to_bytes(3, "little") + _NO_BLENDING
        chunks = (riff_chunk(name, content) for name, content in riff_chunks(still) if name != b"VP8X")
        file.write(riff_chunk(b"ANMF", b"".join([head, *chunks])))
        if file.tell() + len(exif) + len(xmp) > _LARGEST:
            raise PixmillError("webp holds at most 4 GiB; use --format png or tiff")
    file.writelines(
        riff_chunk(name, content) for name, content in ((b"EXIF", exif), (b"XMP ", xmp)) if content
    )
    length = file.tell() - 8
    file.seek(4)
    file.write(length.to_bytes(4, "little"))
