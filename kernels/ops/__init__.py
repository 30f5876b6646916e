"""The few kinds of work that every step lowers to.

Each is a folder. Its `__init__.py` has the class and the formula, `cpu.py` the fast kernel, and `cuda.py` the
launcher of its `.cu` files. Those two are imported on first use, as they need LLVM and CuPy.
"""

from typing import NamedTuple

from .base import INTERLEAVED, PIXEL_TYPES, UINT8, Form, Op, store
from .equalize import Equalize
from .layout import Layout
from .lookup import Lookup, look_up
from .recolor import ColorTable, Recolor
from .reflection import Reflection
from .resample import Resample
from .stencil import Stencil
from .window import Window

__all__ = [
    "INTERLEAVED",
    "PIXEL_TYPES",
    "UINT8",
    "ColorTable",
    "Equalize",
    "Form",
    "Layout",
    "Lookup",
    "Mixing",
    "Op",
    "Recolor",
    "Reflection",
    "Resample",
    "Stencil",
    "Window",
    "look_up",
    "store",
]


class Mixing(NamedTuple):
    """One way between RGB and Y, Cb and Cr."""

    weights: tuple[float, ...]
    """Three rows of three. Chroma is a sum of eight samples."""
    black: int
