"""JPEG XL, with its profile, animation and metadata."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_char_p, c_float, c_size_t, c_void_p
from dataclasses import replace
from functools import partial
from typing import IO, Any

import imagecodecs
import numpy as np

from ..errors import PixmillError
from . import libjxl
from .cicp import full_range
from .colors import fitting_icc
from .containers import boxes
from .frames import admit_frames, stack_frames
from .hdr import HLG, PQ, Hdr
from .jpeg import DEFAULT_QUALITY
from .levels import stated_bits, white_level
from .libjxl import BasicInfo, ColorEncoding, FrameHeader, PixelFormat, call
from .metadata import carried
from .picture import (
    Data,
    Frame,
    Metadata,
    Picture,
    ReadOptions,
    WriteOptions,
    damaged,
    shown_for,
    truncated,
    unread,
)

_NAME = "JPEG XL"
_DECODER_BYTES = 16
"""For each sample: libjxl holds floats, also of the frames that others refer to."""
_LARGEST_BOX = 1 << 24
_OUTPUT_BYTES = 1 << 20
_P3, _DISPLAY_P3 = 11, 12
"""Otherwise its code points are H.273's."""
_DEFAULT_PEAKS = 255, 10_000


def read(mapped: Data, options: ReadOptions) -> Picture[Any]:
    data, info = mapped[:], BasicInfo()
    with _decoder(data, libjxl.COLOR_ENCODING | libjxl.FRAME) as decoder:
        events = _events(decoder, info)
        next(events)
        options.check_size(info.xsize, info.ysize)
        dtype, channels = _sample_type(info), info.num_color_channels + info.num_extra_channels
        next(events)
        icc, is_linear = _colors(decoder, may_be_linear=dtype != np.uint8 and not options.as_stored)
        hdr = None if options.as_stored else _hdr(decoder, info)
        for count, _ in enumerate(events, 1):
            options.check_size(info.xsize, info.ysize, count)
    shape = count, info.ysize, info.xsize, channels
    admit_frames(shape, _DECODER_BYTES * info.ysize * info.xsize * channels, options, dtype.itemsize)

    def frames() -> Iterator[Frame]:
        return _frames(data, shape[1:], dtype)

    picture = replace(
        stack_frames(frames(), frames, shape, options, info.orientation),
        white=(1 << info.bits_per_sample) - 1 if dtype == np.uint16 and info.bits_per_sample < 16 else None,
        icc=fitting_icc(icc, channels),
        is_linear=is_linear,
        loop=info.num_loops,
        lossless=bool(info.uses_original_profile),
        metadata=_metadata(data, options) if options.keep_metadata else None,
    )
    if not hdr:
        return picture
    if dtype != np.uint8:
        picture = picture.mapped(partial(full_range, black=0, white=white_level(dtype, picture.white)))
    return replace(picture, hdr=hdr, icc=None, white=None)


@contextmanager
def _decoder(data: bytes, events: int) -> Iterator[Callable[..., Any]]:
    with libjxl.created("Decoder") as decoder:
        decoder("SubscribeEvents", libjxl.BASIC_INFO | events)
        decoder("SetKeepOrientation", True)
        decoder("SetUnpremultiplyAlpha", True)
        decoder("SetInput", data)
        yield decoder


def _events(decoder: Callable[..., Any], info: BasicInfo) -> Iterator[int]:
    """Fills in `info` at the first."""
    while (event := decoder("ProcessInput")) != libjxl.SUCCESS:
        if event == libjxl.NEED_MORE:
            raise truncated(_NAME)
        if event < libjxl.NEED_BUFFER:
            raise damaged(_NAME, "it cannot be decoded")
        if event == libjxl.BASIC_INFO:
            decoder("GetBasicInfo", info)
        elif event == libjxl.COLOR_ENCODING and not info.uses_original_profile and not _encoding(decoder, 0):
            # libjxl cannot convert a lossy picture back to its ICC profile, and would give linear light.
            decoder("SetPreferredColorProfile", _srgb(info))
        yield event


def _encoding(decoder: Callable[..., Any], target: int) -> ColorEncoding | None:
    """None where only an ICC profile describes the colours."""
    encoding = ColorEncoding()
    return encoding if decoder("GetColorAsEncodedProfile", target, encoding) == libjxl.SUCCESS else None


def _srgb(info: BasicInfo, is_linear: bool = False) -> ColorEncoding:
    encoding = ColorEncoding()
    call(f"ColorEncodingSetTo{'Linear' if is_linear else ''}SRGB", encoding, info.num_color_channels == 1)
    return encoding


def _sample_type(info: BasicInfo) -> np.dtype[Any]:
    if info.num_extra_channels > bool(info.alpha_bits):
        raise unread(f"{_NAME} with further channels than colour and transparency")
    if info.exponent_bits_per_sample:
        return np.dtype("f2" if (info.bits_per_sample, info.exponent_bits_per_sample) == (16, 5) else "f4")
    return np.dtype("u1" if info.bits_per_sample <= 8 else "u2" if info.bits_per_sample <= 16 else "f4")


def _colors(decoder: Callable[..., Any], may_be_linear: bool) -> tuple[bytes | None, bool]:
    """The profile unless it is sRGB, or else whether the pixels are linear light, which needs none."""
    encoding = _encoding(decoder, libjxl.OF_THE_PIXELS)
    if encoding and (encoding.color_space == 1 or encoding.primaries == libjxl.SRGB_PRIMARIES):
        is_linear = may_be_linear and encoding.transfer_function == libjxl.LINEAR
        if is_linear or encoding.transfer_function == libjxl.SRGB_CURVE:
            return None, is_linear
    size = c_size_t()
    decoder("GetICCProfileSize", libjxl.OF_THE_PIXELS, byref(size))
    profile = np.zeros(size.value, np.uint8)
    decoder("GetColorAsICCProfile", libjxl.OF_THE_PIXELS, profile)
    return profile.tobytes(), False


def _hdr(decoder: Callable[..., Any], info: BasicInfo) -> Hdr | None:
    encoding = _encoding(decoder, libjxl.OF_THE_PIXELS)
    if not encoding or encoding.transfer_function not in (PQ, HLG):
        return None
    primaries = _DISPLAY_P3 if encoding.primaries == _P3 else encoding.primaries
    is_stated = info.intensity_target not in _DEFAULT_PEAKS
    return Hdr(encoding.transfer_function, primaries, info.intensity_target if is_stated else None)


def _frames(data: bytes, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Frame]:
    info, header = BasicInfo(), FrameHeader()
    with _decoder(data, libjxl.COLOR_ENCODING | libjxl.FRAME | libjxl.FULL_IMAGE) as decoder:
        for event in _events(decoder, info):
            if event == libjxl.NEED_BUFFER:
                pixels = np.empty(shape, dtype)
                decoder("GetFrameHeader", header)
                if decoder("SetImageOutBuffer", PixelFormat.of(shape[2], dtype), pixels) != libjxl.SUCCESS:
                    raise damaged(_NAME, "a frame does not fit its header")
                if dtype == np.uint16:
                    decoder("SetImageOutBitDepth", libjxl.AS_IN_THE_FILE)
            elif event == libjxl.FULL_IMAGE:
                yield pixels, round(1000 * header.duration * info.tps_denominator / (info.tps_numerator or 1))


def _metadata(data: bytes, options: ReadOptions) -> Metadata | None:
    found: dict[bytes, bytes] = {}
    for name, content in boxes(memoryview(data)) if data.startswith(b"\0") else ():
        if name == b"brob" and (inner := bytes(content[:4])) in {b"Exif", b"xml "} - found.keys():
            with suppress(RuntimeError):
                found[inner] = bytes(imagecodecs.brotli_decode(bytes(content[4:]), out=_LARGEST_BOX))
        elif name in (b"Exif", b"xml "):
            found.setdefault(name, bytes(content))
    exif = found.get(b"Exif", b"")
    return carried(options, exif[4 + int.from_bytes(exif[:4]) :], found.get(b"xml "))


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    """Deep pixels lose nothing unless a quality is given."""
    (count, _, _, channels), dtype = like.pixels.shape, like.pixels.dtype
    quality = options.quality or (100 if like.lossless or dtype != np.uint8 else DEFAULT_QUALITY)
    info = _info(like, is_lossless=quality == 100)
    with libjxl.created("Encoder") as encoder:
        _check(encoder("SetBasicInfo", info))
        if like.icc:
            _check(encoder("SetICCProfile", like.icc))
        else:
            _check(encoder("SetColorEncoding", _srgb(info, like.is_linear and dtype != np.uint8)))
        if like.metadata:
            _add_boxes(encoder, like.metadata)
        settings = c_void_p(encoder("FrameSettingsCreate", None))
        if quality == 100:
            call("EncoderSetFrameLossless", settings, True)
        else:
            distance = call("EncoderDistanceFromQuality", c_float(quality))
            call("EncoderSetFrameDistance", settings, c_float(distance))
        call("EncoderSetFrameBitDepth", settings, libjxl.AS_IN_THE_FILE)
        for number, (pixels, delay) in enumerate(frames):
            if number:  # a frame is encoded once it is known not to be the last
                _drain(encoder, file)
            if count > 1:
                header = FrameHeader()
                call("EncoderInitFrameHeader", header)
                header.duration = shown_for(delay or None)  # at 0 it would be a layer of the next
                call("EncoderSetFrameHeader", settings, header)
            if dtype == np.uint16:
                pixels = np.minimum(pixels, (1 << info.bits_per_sample) - 1)
            _check(call("EncoderAddImageFrame", settings, PixelFormat.of(channels, dtype), pixels))
        encoder("CloseInput")
        _drain(encoder, file)


def _info(like: Picture[Any], is_lossless: bool) -> BasicInfo:
    info, dtype = BasicInfo(), like.pixels.dtype
    call("EncoderInitBasicInfo", info)
    count, info.ysize, info.xsize, channels = like.pixels.shape
    info.bits_per_sample = stated_bits(like)
    info.exponent_bits_per_sample = np.finfo(dtype).nexp if dtype.kind == "f" else 0
    info.num_color_channels, info.uses_original_profile = channels - like.alpha, is_lossless
    if like.alpha:
        info.num_extra_channels = 1
        info.alpha_bits, info.alpha_exponent_bits = info.bits_per_sample, info.exponent_bits_per_sample
    if count > 1:
        info.have_animation, info.tps_numerator, info.tps_denominator, info.num_loops = (
            True,
            1000,
            1,
            like.loop,
        )
    return info


def _add_boxes(encoder: Callable[..., Any], metadata: Metadata) -> None:
    encoder("UseBoxes")
    if metadata.exif:
        _check(encoder("AddBox", c_char_p(b"Exif"), bytes(4) + metadata.exif, False))
    if metadata.xmp:
        _check(encoder("AddBox", c_char_p(b"xml "), metadata.xmp, False))
    encoder("CloseBoxes")


def _drain(encoder: Callable[..., Any], file: IO[bytes]) -> None:
    buffer, status = np.empty(_OUTPUT_BYTES, np.uint8), libjxl.NEED_MORE
    while status == libjxl.NEED_MORE:
        at, room = c_void_p(buffer.ctypes.data), c_size_t(len(buffer))
        status = encoder("ProcessOutput", byref(at), byref(room))
        file.write(buffer[: len(buffer) - room.value].data)
    _check(status)


def _check(status: int) -> None:
    if status != libjxl.SUCCESS:
        raise PixmillError("cannot be written as jxl; try --format png or tiff")
