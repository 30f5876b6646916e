"""Animated GIF, PNG and WebP, joined from whole frames.

Pillow's own writers merge a frame into an equal one before it, so a blur could change the frame count.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import GifImagePlugin, Image

from ...kernels.geometry import Array
from .containers import PNG_SIGNATURE, png_chunk, png_chunks, riff_chunk, riff_chunks

_SHORT = 0xFFFF
_PALETTE_SAMPLE = 1 << 13
_GIF_KEEP, _GIF_CLEAR = 1, 2
_WEBP_ANIMATED, _WEBP_ALPHA, _WEBP_ICC = 0x02, 0x10, 0x20
_WEBP_NO_BLENDING = b"\2"


def join_png(
    stills: Iterable[bytes], shape: tuple[int, ...], delays: Sequence[int], loop: int, icc: bytes | None
) -> bytes:
    count, height, width, _ = shape
    parts, sequence = [PNG_SIGNATURE], 0
    for index, (still, delay) in enumerate(zip(stills, delays, strict=True)):
        chunks = list(png_chunks(still))
        if index == 0:
            parts.append(png_chunk(*chunks[0]))
            parts += [png_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(icc))] if icc else []
            parts.append(png_chunk(b"acTL", struct.pack(">II", count, loop)))
        seconds = (delay, 1000) if delay <= _SHORT else (min(round(delay / 1000), _SHORT), 1)
        parts.append(png_chunk(b"fcTL", struct.pack(">III8xHH2x", sequence, width, height, *seconds)))
        sequence += 1
        for content in (content for name, content in chunks if name == b"IDAT"):
            if index == 0:
                parts.append(png_chunk(b"IDAT", content))
            else:
                parts.append(png_chunk(b"fdAT", sequence.to_bytes(4) + content))
                sequence += 1
    return b"".join([*parts, png_chunk(b"IEND", b"")])


def join_webp(
    stills: Iterable[bytes], shape: tuple[int, ...], delays: Sequence[int], loop: int, icc: bytes | None
) -> bytes:
    _, height, width, channels = shape
    size = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    flags = _WEBP_ANIMATED | _WEBP_ALPHA * (channels == 4) | _WEBP_ICC * bool(icc)
    parts = [b"WEBP", riff_chunk(b"VP8X", struct.pack("<I", flags) + size)]
    parts += [riff_chunk(b"ICCP", icc)] if icc else []
    parts.append(riff_chunk(b"ANIM", struct.pack("<4xH", min(loop, _SHORT))))
    for still, delay in zip(stills, delays, strict=True):
        head = bytes(6) + size + min(delay, 0xFFFFFF).to_bytes(3, "little") + _WEBP_NO_BLENDING
        chunks = (riff_chunk(name, content) for name, content in riff_chunks(still) if name != b"VP8X")
        parts.append(riff_chunk(b"ANMF", b"".join([head, *chunks])))
    return riff_chunk(b"RIFF", b"".join(parts))


def write_gif(pixels: Array, delays: Sequence[int], loop: int) -> bytes:
    """RGB or RGBA frames, each with its own palette. A pixel under half opaque becomes transparent."""
    count, height, width, channels = pixels.shape
    is_clear = channels == 4 and pixels[..., 3].min() < 128
    parts = [struct.pack("<6sHHB2x", b"GIF89a", width, height, 0x70)]
    if count > 1 and loop != 1:
        parts.append(b"!\xff\x0bNETSCAPE2.0\3\1" + struct.pack("<Hx", min(max(loop - 1, 0), _SHORT)))
    for frame, delay in zip(pixels, delays, strict=True):
        settings = {"transparency": 255, "disposal": _GIF_CLEAR} if is_clear else {"disposal": _GIF_KEEP}
        settings["duration"] = 10 * min(round(delay / 10), _SHORT) if count > 1 else 0
        image = _with_palette(frame[..., :3], frame[..., 3] < 128 if is_clear else None)
        parts += GifImagePlugin.getdata(image, (0, 0), include_color_table=True, **settings)
    return b"".join([*parts, b";"])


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
