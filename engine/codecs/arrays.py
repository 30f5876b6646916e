"""NumPy's .npy files, read without unpickling and written without a copy."""

import io
import math
import mmap
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ...kernels.geometry import Array
from ...kernels.levels import PIXEL_TYPES
from ..batch import SEQUENCE_LETTERS, Kind
from ..errors import PixmillError
from ..layouts import channels_last, kind_of, letters_of
from .colors import CHANNELS
from .narrowing import held_type, narrowed, narrowing_notes
from .picture import Picture, Planes, ReadOptions, damaged, truncated

SIGNATURE = b"\x93NUMPY"
_LONGEST_HEADER = 1 << 14
_MOST_LIKELY_BANDS = 16
"""A longer last axis may as well be a width or a depth."""


@lru_cache(maxsize=1024)
def npy_header(shape: tuple[int, ...], dtype: Any) -> bytes:
    """What `numpy.save` writes before the bytes of a C-contiguous array."""
    fields = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": tuple(map(int, shape))}
    stream = io.BytesIO()
    npy.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def encode_array(array: Array) -> bytes:
    return b"".join([npy_header(array.shape, array.dtype), np.ascontiguousarray(array).data])


def stored_shape(shape: tuple[int, ...], kind: Kind) -> tuple[int, ...]:
    """The shape in a file of `[D, H, W, C]` pixels: an image has no first axis."""
    return shape[1:] if kind == "image" else shape


def view_array(data: bytes | mmap.mmap) -> Array:
    """The array in a .npy file's bytes, as a read-only view of them."""
    shape, is_fortran, dtype, start = _read_header(data[:_LONGEST_HEADER])
    if dtype.hasobject:
        raise PixmillError("holds pickled Python objects, which are never loaded; save an array of numbers")
    if len(data) < start + math.prod(shape) * dtype.itemsize:
        raise truncated(".npy")
    try:
        return np.ndarray(shape, dtype, data, start, order="F" if is_fortran else "C")
    except (ValueError, TypeError) as error:
        raise damaged(".npy", error) from None


def _read_header(head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    if not head.startswith(SIGNATURE):
        raise PixmillError("not a .npy file; write it with numpy.save" if head else "the file is empty")
    stream = io.BytesIO(head)
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        return *read(stream), stream.tell()
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        is_cut = "EOF:" in str(error) and len(head) < _LONGEST_HEADER
        raise (truncated(".npy") if is_cut else damaged(".npy", "its header cannot be read")) from None


def read(data: bytes | mmap.mmap, options: ReadOptions) -> Picture[Any]:
    array = view_array(data)
    if array.dtype.kind not in "biuf" or (dtype := held_type(array.dtype)) not in PIXEL_TYPES:
        raise PixmillError(f"pixels must be integers or floats of up to 64 bits; got {array.dtype}")
    if not options.layout:
        _check_channels_last(array.shape, options.volume)
    letters = letters_of(array.shape, options.layout, options.volume)
    view = channels_last(array, letters)
    times = len(view) if view.ndim == len(SEQUENCE_LETTERS) else 1
    if view.ndim == len(SEQUENCE_LETTERS):
        view = np.moveaxis(view, 0, -2)
    depth, height, width = view.shape[:3]
    options.check_size(width, height, depth * times)
    shape = depth, height, width, math.prod(view.shape[3:])

    def held(part: Array) -> Array:
        return np.ascontiguousarray(narrowed(part))

    # The pixels are the file's own bytes, unless they must be reordered or converted.
    copied = 0 if view.flags.c_contiguous and view.dtype == dtype else view.size * dtype.itemsize
    pixels: Array | Planes
    if options.lazy_bytes and copied > options.lazy_bytes and depth > 1:
        pixels = Planes(shape, lambda: (held(plane).reshape(shape[1:]) for plane in view), dtype)
    else:
        if options.admit:
            channels = CHANNELS.get(options.color, shape[3])
            is_converted = channels != shape[3] or options.color == "rgba"
            options.admit(
                copied + (depth * height * width * channels * dtype.itemsize if is_converted else 0)
            )
        pixels = held(view).reshape(shape)
    notes = tuple(narrowing_notes(array.dtype))
    return Picture(pixels, kind_of(letters), may_be_alpha=True, times=times, notes=notes)


def _check_channels_last(shape: tuple[int, ...], volume: bool) -> None:
    """Refuse an array whose last axis does not look like channels."""
    match len(shape), volume:
        case 3, False:
            mend = "--layout chw if its channels come first, --volume for a volume, or --layout hwc"
        case 4, False:
            mend = "--layout fchw or cdhw if its channels come first, or --layout fhwc or dhwc"
        case 4, True:
            mend = "--layout cdhw if its channels come first, fdhwc for several volumes, or --layout dhwc"
        case 5, _:
            raise PixmillError(f"an array of {list(shape)} needs --layout, such as fdhwc for several volumes")
        case _:
            return
    height, width, last = shape[-3:]
    if 0 not in shape and last > 4 and (last > _MOST_LIKELY_BANDS or last >= min(height, width)):
        raise PixmillError(f"the axes of {list(shape)} are unclear; add {mend} if it has {last} channels")


def map_file(path: Path | str) -> bytes | mmap.mmap:
    """A file's bytes, read only as they are touched."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek(1) else b""
