"""COCO's run-length masks, whose counts are a list or compressed text."""

import warnings
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as coco

from ...kernels.geometry import Array
from .shapes import Rectangle


class RunLengths(msgspec.Struct):
    size: tuple[int, int]
    """Height, then width."""
    counts: list[int] | str

    @classmethod
    def of_patch(cls, patch: Array, left: int, top: int, width: int, height: int) -> "RunLengths":
        """For booleans that lie at that place in a picture, which is never held in memory."""
        patch = patch[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
        xs, ys = np.nonzero(np.diff(patch.T, prepend=False, append=False))
        edges = (xs + max(left, 0)) * height + ys + max(top, 0)
        edges, counts = np.unique(edges, return_counts=True)  # a run may go on in the next column
        return cls((height, width), np.diff(edges[counts == 1], prepend=0, append=width * height).tolist())

    def check(self) -> None:
        """Otherwise pycocotools would write past its buffer, or leave part of it unset."""
        (height, width), counts = self.size, self.counts
        total = _covered(counts) if isinstance(counts, str) else _total(counts)
        if height < 1 or total != width * height or not 0 < total < 2**32:
            raise ValueError(f"its mask's counts do not add up to {width}x{height} pixels")

    @property
    def _compressed(self) -> Any:
        fields: Any = {"size": list(self.size), "counts": self.counts}
        return coco.frPyObjects(fields, *self.size) if isinstance(self.counts, list) else fields

    def compressed(self) -> "RunLengths":
        """With its counts as text, which is all that pycocotools decodes in an object that is no crowd."""
        counts = self._compressed["counts"]
        return RunLengths(self.size, counts if isinstance(counts, str) else counts.decode())

    @property
    def area(self) -> int:
        return int(coco.area(self._compressed))

    @property
    def bounds(self) -> Rectangle:
        return Rectangle(*coco.toBbox(self._compressed).tolist())

    def decoded(self) -> Array:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return np.asarray(coco.decode(self._compressed))

    def with_pixels(self, mask: Array) -> "RunLengths":
        """Another mask, with counts of the same kind."""
        height, width = mask.shape
        if isinstance(self.counts, str):
            compressed: Any = coco.encode(np.asfortranarray(mask))
            return RunLengths((height, width), compressed["counts"].decode())
        edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=np.uint8(0)))
        return RunLengths((height, width), np.diff(edges, prepend=0, append=mask.size).tolist())


def _total(counts: list[int]) -> int:
    return sum(counts) if min(counts, default=0) >= 0 else -1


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
    return -1 if shift else _total(counts)
