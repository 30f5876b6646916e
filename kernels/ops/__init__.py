"""The few kinds of work that every step lowers to.

Each is a folder. Its `__init__.py` has the class and the formula, `cpu.py` the fast kernel, and `cuda.py` the
launcher of its `.cu` files. Those two are imported on first use, as they need LLVM and CuPy.
"""

from typing import NamedTuple

from ..levels import PIXEL_TYPES, UINT8, store
from .alpha import Alpha
from .bands import Bands
from .base import INTERLEAVED, Form, Measuring, Op, Pointwise, of_rows
from .equalize import Equalize
from .extend import Extend
from .layout import Layout
from .linear import Linear
from .lookup import Lookup, look_up
from .recolor import ColorTable, Recolor
from .reflection import Reflection
from .resample import Resample
from .sometimes import Sometimes, done_to, sometimes
from .stencil import Stencil
from .stretch import Stretch
from .warp import Sampling, Warp
from .window import Window

__all__ = [
    "INTERLEAVED",
    "PIXEL_TYPES",
    "UINT8",
    "Alpha",
    "Bands",
    "ColorTable",
    "Equalize",
    "Extend",
    "Form",
    "Layout",
    "Linear",
    "Lookup",
    "Measuring",
    "Mixing",
    "Op",
    "Pointwise",
    "Recolor",
    "Reflection",
    "Resample",
    "Sampling",
    "Sometimes",
    "Stencil",
    "Stretch",
    "Warp",
    "Window",
    "done_to",
    "look_up",
    "of_rows",
    "sometimes",
    "store",
]


class Mixing(NamedTuple):
    """One way between RGB and Y, Cb and Cr."""

    weights: tuple[float, ...]
    """Three rows of three. Chroma is a sum of eight samples."""
    black: int
