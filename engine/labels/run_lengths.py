"""COCO's run-length masks, whose counts are a list or compressed text."""

import warnings
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as coco

from ...kernels.geometry import Array
from ..errors import PixmillError
from .shapes import Box


class RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str

    def decoded(self, width: int, height: int) -> Array:
        if self.size != (height, width):
            raise PixmillError(f"its mask is {self.size[1]}x{self.size[0]}, and the image {width}x{height}")
        fields: Any = {"size": [height, width], "counts": self.counts}
        if isinstance(self.counts, list):
            is_sound = sum(self.counts) == width * height and min(self.counts) >= 0
            fields = coco.frPyObjects(fields, height, width) if is_sound else None
        elif _covered(self.counts) != width * height:
            fields = None
        if not fields:  # pycocotools would write past its buffer, or leave part of it unset
            raise PixmillError(f"its mask's counts do not add up to {width}x{height} pixels")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return np.asarray(coco.decode(fields))


def _covered(text: str) -> int:
    """The sum of compressed counts, or -1. A letter holds 5 bits; later counts are differences."""
    counts: list[int] = []
    value = shift = 0
    for code in text.encode():
        if not 0 <= (bits := code - 48) < 64 or shift > 30:
            return -1
        value, shift = value | (bits & 31) << shift, shift + 5
        if bits < 32:
            counts.append(value - ((bits & 16) << shift >> 4) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return -1 if shift or min(counts, default=0) < 0 else sum(counts)


def described(mask: Array, like: RunLengths) -> tuple[dict[str, Any], int, Box]:
    """A mask's segmentation, with counts of the same kind as `like`, its area and its bounds."""
    compressed: Any = coco.encode(np.asfortranarray(mask))
    left, top, width, height = coco.toBbox(compressed).tolist()
    if isinstance(like.counts, list):
        edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=np.uint8(0)))
        counts = np.diff(edges, prepend=0, append=mask.size).tolist()
    else:
        counts = compressed["counts"].decode()
    segmentation = {"size": list(mask.shape), "counts": counts}
    return segmentation, int(coco.area(compressed)), Box(left, top, left + width, top + height)
