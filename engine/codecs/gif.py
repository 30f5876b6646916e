"""GIF. Pillow does the compression, but composes frames otherwise than browsers, and merges equal ones."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image

from ...kernels.geometry import Array
from .frames import admit_frames, stack_frames
from .overlays import Disposal, Overlay, played
from .picture import Data, Frame, Picture, ReadOptions, WriteOptions, damaged, shown_for, truncated
from .spool import waiting_room

_FRAME, _EXTENSION, _TRAILER = b",!;"
_CONTROL, _LOOPING = b"\xf9", b"\xff\x0bNETSCAPE2.0\3\1"
_KEEP, _CLEAR = 1, 2
_DISPOSALS = {_CLEAR: Disposal.CLEAR, 3: Disposal.RESTORE, 4: Disposal.RESTORE}
_HAS_PALETTE, _INTERLACED = 0x80, 0x40
_GREYS = np.arange(256, dtype=np.uint8).repeat(3).tobytes()
_SHORT = 0xFFFF
_PALETTE_SAMPLE = 1 << 13


class _Stored(NamedTuple):
    """A frame in the file."""

    left: int
    top: int
    width: int
    height: int
    flags: int
    palette: bytes
    codes: memoryview
    control: bytes
    """Flags, two bytes of delay, and the transparent index."""


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    try:
        stored, plays = _walk(data[:])
    except (IndexError, struct.error):
        raise truncated("GIF") from None
    width, height = struct.unpack_from("<HH", data, 6)
    width = max([width, *(each.left + each.width for each in stored)])
    height = max([height, *(each.top + each.height for each in stored)])
    if not stored or not width or not height:
        raise damaged("GIF", "it holds no picture")
    options.check_size(width, height, len(stored))
    is_grey = all(_GREYS.startswith(each.palette) for each in stored)
    # In an animation, transparency mostly means "as in the frame before".
    has_alpha = len(stored) == 1 and bool(stored[0].control[0] & 1)
    shape = len(stored), height, width, (1 if is_grey else 3) + has_alpha
    admit_frames(shape, 24 * height * width, options)

    def frames() -> Iterator[Frame]:
        return played((_overlay(each, is_grey) for each in stored), (width, height), has_alpha)

    return replace(stack_frames(frames(), frames, shape, options), loop=plays, lossless=True)


def _walk(data: bytes) -> tuple[list[_Stored], int]:
    """The frames, and how many times they play. Raises IndexError if the file ends before its trailer."""

    def palette_at(at: int, flags: int) -> bytes:
        return data[at : at + (6 << (flags & 7))] if flags & _HAS_PALETTE else b""

    def end_of_blocks(at: int) -> int:
        while data[at]:
            at += 1 + data[at]
        return at + 1

    shared = palette_at(13, data[10])
    at, frames, plays, control = 13 + len(shared), [], 1, bytes(4)
    while data[at] != _TRAILER:
        if data[at] == _FRAME:
            left, top, width, height, flags = struct.unpack_from("<4HB", data, at + 1)
            own = palette_at(at + 10, flags)
            start = at + 10 + len(own)
            at = end_of_blocks(start + 1)
            codes = memoryview(data)[start:at]
            frames.append(_Stored(left, top, width, height, flags, own or shared or _GREYS, codes, control))
            control = bytes(4)
        elif data[at] == _EXTENSION:
            if data.startswith(_CONTROL, at + 1):
                control = data[at + 3 : at + 7]
            elif data.startswith(_LOOPING, at + 1):
                (repeats,) = struct.unpack_from("<H", data, at + 1 + len(_LOOPING))
                plays = repeats + 1 if repeats else 0
            at = end_of_blocks(at + 2)
        else:
            at += 1
    return frames, plays


def _overlay(frame: _Stored, is_grey: bool) -> Overlay:
    size, codes = (frame.width, frame.height), frame.codes
    try:
        image = Image.frombytes("L", size, bytes(codes[1:]), "gif", codes[0], frame.flags & _INTERLACED, -1)
    except ValueError as error:
        raise damaged("GIF", error) from None
    flags, hundredths, transparent = struct.unpack("<BHB", frame.control)
    colors = np.frombuffer(frame.palette.ljust(768, b"\0"), np.uint8).reshape(256, 3)
    table = np.column_stack([colors[:, 0] if is_grey else colors, np.full(256, 255, np.uint8)])
    if flags & 1:
        table[transparent, -1] = 0
    pixels = table.take(np.frombuffer(image.tobytes(), np.uint8).reshape(size[::-1]), axis=0)
    disposal = _DISPOSALS.get(flags >> 2 & 7, Disposal.KEEP)
    return Overlay(pixels, frame.left, frame.top, bool(flags & 1), disposal, 10 * hundredths)


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    """RGB or RGBA frames, each with its own palette. A pixel under half opaque becomes transparent."""
    count, height, width, channels = like.pixels.shape
    file.write(struct.pack("<6sHHB2x", b"GIF89a", width, height, 0x70))
    if count > 1 and like.loop != 1:
        file.write(b"!" + _LOOPING + struct.pack("<Hx", min(max(like.loop - 1, 0), _SHORT)))
    with waiting_room(options.scratch) as waiting:
        # One such pixel changes how every frame is written, so RGBA frames wait until it is found.
        is_clear = False
        while channels == 4 and not is_clear and (frame := next(frames, None)):
            waiting.append(frame)
            is_clear = frame[0][..., 3].min() < 128
        settings = {"transparency": 255, "disposal": _CLEAR} if is_clear else {"disposal": _KEEP}
        for pixels, delay in chain(waiting, frames):
            settings["duration"] = 10 * min(round(shown_for(delay) / 10), _SHORT) if count > 1 else 0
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
