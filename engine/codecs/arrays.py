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
from ..batch import Kind, interpret_array
from ..errors import PixmillError
from .colors import CHANNELS
from .picture import Picture, ReadOptions, damaged, truncated

SIGNATURE = b"\x93NUMPY"
_LONGEST_HEADER = 1 << 14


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


def read(data: bytes | mmap.mmap, options: ReadOptions) -> Picture:
    array = view_array(data)
    kind, shape = interpret_array(array.shape, array.dtype, options.volume)
    options.check_size(shape[2], shape[1], shape[0])
    if options.admit:  # the pixels are the file's own bytes, unless they must be reordered or converted
        channels = CHANNELS.get(options.color, shape[3])
        converted = 0 if channels == shape[3] and options.color != "rgba" else math.prod(shape[:3]) * channels
        options.admit(converted if array.flags.c_contiguous else converted + array.nbytes)
    return Picture(np.ascontiguousarray(array).reshape(shape), kind, may_be_alpha=True)


def map_file(path: Path | str) -> bytes | mmap.mmap:
    """A file's bytes, read only as they are touched."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek(1) else b""
