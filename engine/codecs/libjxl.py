"""The C interface of the libjxl that imagecodecs brings. Its own passes on no header, profile or delay."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_double, c_float, c_size_t, c_uint32, c_void_p
from importlib import import_module
from typing import Any

import numpy as np

_library = ctypes.CDLL(import_module("imagecodecs._jpegxl").__file__)
_library.JxlDecoderCreate.restype = _library.JxlEncoderCreate.restype = c_void_p
_library.JxlEncoderFrameSettingsCreate.restype = c_void_p
_library.JxlEncoderDistanceFromQuality.restype = c_float

SUCCESS, NEED_MORE, NEED_BUFFER = 0, 2, 5
BASIC_INFO, COLOR_ENCODING, FRAME, FULL_IMAGE = 0x40, 0x100, 0x400, 0x1000
OF_THE_PIXELS = 1
"""Which colour profile is asked for."""
SRGB_PRIMARIES, LINEAR, SRGB_CURVE = 1, 8, 13
_TYPES = {"float32": 0, "uint8": 2, "uint16": 3, "float16": 5}


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint32) for name in names.split()]


class BasicInfo(ctypes.Structure):
    _fields_ = (
        *_words("have_container xsize ysize bits_per_sample exponent_bits_per_sample"),
        ("intensity_target", c_float),
        ("tone_mapping", c_uint32 * 3),
        *_words("uses_original_profile have_preview have_animation orientation"),
        *_words("num_color_channels num_extra_channels alpha_bits alpha_exponent_bits alpha_premultiplied"),
        *_words("preview_xsize preview_ysize tps_numerator tps_denominator num_loops have_timecodes"),
        ("rest", c_uint32 * 27),
    )


class ColorEncoding(ctypes.Structure):
    _fields_ = (
        *_words("color_space white_point"),
        ("white_point_xy", c_double * 2),
        ("primaries", c_uint32),
        ("primaries_xy", c_double * 6),
        ("transfer_function", c_uint32),
        ("gamma", c_double),
        ("rendering_intent", c_uint32),
    )


class FrameHeader(ctypes.Structure):
    _fields_ = (("duration", c_uint32), ("rest", c_uint32 * 13))


class PixelFormat(ctypes.Structure):
    _fields_ = (*_words("num_channels data_type endianness"), ("align", c_size_t))

    @classmethod
    def of(cls, channels: int, dtype: np.dtype[Any]) -> "PixelFormat":
        return cls(channels, _TYPES[dtype.name])


class BitDepth(ctypes.Structure):
    _fields_ = _words("type bits_per_sample exponent_bits_per_sample")


AS_IN_THE_FILE = BitDepth(1)
"""Levels are not stretched to their type's range."""


def call(name: str, *arguments: Any) -> Any:
    """A structure is passed by its address, and an array or bytes as address and length."""
    passed: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            passed += [c_void_p(argument.ctypes.data), c_size_t(argument.nbytes)]
        elif isinstance(argument, bytes):
            passed += [argument, c_size_t(len(argument))]
        else:
            passed.append(ctypes.byref(argument) if isinstance(argument, ctypes.Structure) else argument)
    return getattr(_library, f"Jxl{name}")(*passed)


@contextmanager
def created(kind: str) -> Iterator[Callable[..., Any]]:
    """A `Decoder` or an `Encoder`, as the function that calls its methods by name."""
    handle = c_void_p(call(f"{kind}Create", None))
    try:
        yield lambda method, *arguments: call(kind + method, handle, *arguments)
    finally:
        call(f"{kind}Destroy", handle)
