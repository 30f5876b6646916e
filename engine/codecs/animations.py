"""Animated GIF, PNG and WebP, joined from whole frames.

Pillow's own writers merge a frame into an equal one before it, so a blur could change the frame count.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import numpy as np
from PIL import GifImagePlugin, Image

from ...kernels.geometry import Array
from ..errors import PixmillError
from .containers import PNG_SIGNATURE, png_chunk, png_chunks, riff_chunk, riff_chunks
from .picture import DEFAULT_DELAY, Frame
from .spool import Spool

_SHORT = 0xFFFF
_PALETTE_SAMPLE = 1 << 13
_GIF_KEEP, _GIF_CLEAR = 1, 2
_WEBP_ANIMATED, _WEBP_ALPHA, _WEBP_ICC = 0x02, 0x10, 0x20
_WEBP_NO_BLENDING = b"\2"
_LARGEST_WEBP = 2**32 - 2


def shown_for(delay: int | None) -> int:
    return DEFAULT_DELAY if delay is None else delay


def join_png(
    file: IO[bytes], stills: Iterable[tuple[bytes, int]], shape: tuple[int, ...], loop: int, icc: bytes | None
) -> None:
    """`stills` are PNG files of `[H, W, C]` pixels, each with its delay."""
    height, width, _ = shape
    count = sequence = control_at = 0
    for count, (still, delay) in enumerate(stills, 1):
        chunks = list(png_chunks(still))
        if count == 1:
            file.write(PNG_SIGNATURE + png_chunk(*chunks[0]))
            if icc:
                file.write(png_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(icc)))
            control_at = file.tell()
            file.write(png_chunk(b"acTL", bytes(8)))
        seconds = (delay, 1000) if delay <= _SHORT else (min(round(delay / 1000), _SHORT), 1)
        file.write(png_chunk(b"fcTL", struct.pack(">III8xHH2x", sequence, width, height, *seconds)))
        sequence += 1
        for content in (content for name, content in chunks if name == b"IDAT"):
            if count == 1:
                file.write(png_chunk(b"IDAT", content))
            else:
                file.write(png_chunk(b"fdAT", sequence.to_bytes(4) + content))
                sequence += 1
    file.write(png_chunk(b"IEND", b""))
    file.seek(control_at)
    file.write(png_chunk(b"acTL", struct.pack(">II", count, loop)))


def join_webp(
    file: IO[bytes], stills: Iterable[tuple[bytes, int]], shape: tuple[int, ...], loop: int, icc: bytes | None
) -> None:
    height, width, channels = shape
    size = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    flags = _WEBP_ANIMATED | (_WEBP_ALPHA if channels == 4 else 0) | (_WEBP_ICC if icc else 0)
    file.write(b"RIFF\0\0\0\0WEBP" + riff_chunk(b"VP8X", struct.pack("<I", flags) + size))
    if icc:
        file.write(riff_chunk(b"ICCP", icc))
    file.write(riff_chunk(b"ANIM", struct.pack("<4xH", min(loop, _SHORT))))
    for still, delay in stills:
        head = bytes(6) + size + min(delay, 0xFFFFFF).to_bytes(3, "little") + _WEBP_NO_BLENDING
        chunks = (riff_chunk(name, content) for name, content in riff_chunks(still) if name != b"VP8X")
        file.write(riff_chunk(b"ANMF", b"".join([head, *chunks])))
        if file.tell() > _LARGEST_WEBP:
            raise PixmillError("webp holds at most 4 GiB; use --format png or tiff")
    length = file.tell() - 8
    file.seek(4)
    file.write(length.to_bytes(4, "little"))


def write_gif(
    file: IO[bytes], frames: Iterator[Frame], waiting: list[Frame] | Spool, loop: int, is_animated: bool
) -> None:
    """RGB or RGBA frames, each with its own palette. A pixel under half opaque becomes transparent."""
    # One such pixel changes how every frame is written, so RGBA frames wait until it is found.
    is_clear = False
    for pixels, delay in frames:
        waiting.append((pixels, delay))
        is_clear = pixels.shape[2] == 4 and pixels[..., 3].min() < 128
        if is_clear or pixels.shape[2] == 3:
            break
    file.write(struct.pack("<6sHHB2x", b"GIF89a", pixels.shape[1], pixels.shape[0], 0x70))
    if is_animated and loop != 1:
        file.write(b"!\xff\x0bNETSCAPE2.0\3\1" + struct.pack("<Hx", min(max(loop - 1, 0), _SHORT)))
    settings = {"transparency": 255, "disposal": _GIF_CLEAR} if is_clear else {"disposal": _GIF_KEEP}
    for pixels, delay in chain(waiting, frames):
        settings["duration"] = 10 * min(round(shown_for(delay) / 10), _SHORT) if is_animated else 0
        image = _with_palette(pixels[..., :3], pixels[..., 3] < 128 if is_clear else None)
        file.writelines(GifImagePlugin.getdata(image, (0, 0), include_color_table=True, **settings))
    file.write(b";")


def _with_palette(rgb: Array, clear: Array | None) -> Image.Image:
    """Index 255 stands for `clear` pixels."""
    if clear is None:
        return _quantized(rgb, 256)
    visible = Image.new("P", (0, 1)) if clear.all() else _quantized(rgb[~clear][None], 255)
    indices = np.full(clear.shape, 255, np.uint8)
    indices[~clear] = np.frombuffer(visible.tobytes(), np.uint8)
    image = Image.fromarray(indices)
    image.putpalette(bytes(visible.getpalette() or []).ljust(768, b"\xff"))
    return image


def _quantized(rgb: Array, colors: int) -> Image.Image:
    """Exact if the colours fit. Median cut is slow on many colours, so it then sees only a sample."""
    image = Image.fromarray(rgb)
    if image.getcolors(_PALETTE_SAMPLE):
        return image.quantize(colors)
    pixels = rgb.reshape(-1, 3)
    sample = pixels[np.linspace(0, len(pixels) - 1, _PALETTE_SAMPLE, dtype=int)]
    return image.quantize(palette=Image.fromarray(sample[None]).quantize(colors), dither=Image.Dither.NONE)
