"""How the loops are compiled.

A compiled function may call only functions of its own file: Numba's cache misses edits to others.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np

from ..cache import cache_folder
from ..geometry import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Lanes: TypeAlias = tuple[int, ...] | Array

_CACHE = cache_folder("numba")


def compiled(function: Function) -> Function:
    """Compile on first use. The function allocates nothing, so its slices need no reference counts."""
    others_cache = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_CACHE or "")
    try:
        options = {"nogil": True, "error_model": "numpy", "_nrt": False}
        return cast(Function, numba.njit(function, cache=bool(_CACHE), **options))
    finally:
        numba.config.CACHE_DIR = others_cache


def rows(pixels: Array) -> Array:
    """`[D, H, W, C]` as `[D, H, W * C]`, the shape that the loops run along."""
    return pixels.reshape(*pixels.shape[:2], -1)


def read_only(array: Array) -> Array:
    """Numba compiles apart for writable and read-only arrays, and decoders yield both."""
    view = array.view()
    view.flags.writeable = False
    return view


def unrolled(channels: int) -> Lanes:
    """The channel numbers. A tuple's length is known when compiling, so loops over it unroll."""
    return tuple(range(channels)) if channels <= 4 else np.arange(channels)
