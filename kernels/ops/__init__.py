"""The few kinds of work that every step lowers to.

Each is a folder. Its `__init__.py` has the class and the formula, `cpu.py` the fast kernel, and `cuda.py` the
launcher of its `.cu` files. Those two are imported on first use, as they need LLVM and CuPy.
"""

from typing import NamedTuple

from ..levels import PIXEL_TYPES, UINT8, store
from .alpha import Alpha
from .bands import Bands
from .base import INTERLEAVED, Form, Measuring, Op, Pointwise, of_rows
from .clahe import Clahe
from .color import Color, Contrast, Stages
from .equalize import Equalize
from .erase import Erase
from .extend import Extend
from .invert import Invert
from .layout import Layout
from .linear import Linear
from .lookup import Lookup, look_up
from .noise import Noise
from .rank import Rank
from .recolor import ColorTable, Recolor
from .reflection import Reflection
from .resample import Resample
from .retouch import Retouch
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
    "Clahe",
    "Color",
    "ColorTable",
    "Contrast",
    "Equalize",
    "Erase",
    "Extend",
    "Form",
    "Invert",
    "Layout",
    "Linear",
    "Lookup",
    "Measuring",
    "Mixing",
    "Noise",
    "Op",
    "Pointwise",
    "Rank",
    "Recolor",
    "Reflection",
    "Resample",
    "Retouch",
    "Sampling",
    "Sometimes",
    "Stages",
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
