"""TGA, through Pillow."""

from dataclasses import replace
from typing import Any

import numpy as np

from .formats import TGA
from .picture import Data, Picture, ReadOptions
from .pillow_reader import PillowFile
from .pillow_writer import write

__all__ = ["read", "write"]

_DEPTH_AT, _DESCRIPTOR_AT, _ALPHA_BITS = 16, 17, 0x0F


def read(data: Data, options: ReadOptions) -> Picture[Any]:
    """Pillow takes spare bits for transparency, also where the header says that there is none."""
    picture = PillowFile(data[:], TGA, options).read()
    if picture.pixels.shape[3] < 4 or data[_DESCRIPTOR_AT] & _ALPHA_BITS:
        return picture
    if data[_DEPTH_AT] != 16 and picture.pixels[..., 3].any():  # many programs do not count their alpha
        return picture
    return replace(picture, pixels=np.ascontiguousarray(picture.pixels[..., :3]), alpha=False)
