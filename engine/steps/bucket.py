from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...kernels.geometry import Array, Integers, X, Y
from ...kernels.ops import Window
from ...kernels.resampling import Method
from ..batch import Batch
from ..errors import PixmillError
from .base import Step, argument
from .resize import covering, resized
from .values import LENGTH, METHOD

_MOST_STEPS = 1024
"""In a square's side. There are about the square of it in buckets."""


@dataclass(frozen=True, eq=False)
class Bucket(Step):
    """Resize and centre-crop to the nearest of a few shapes of about one area, as diffusion trainers do.

    A bucket's sides are multiples of `step`, and for one of them the other is the longest that keeps the
    area within `size` squared.
    """

    name = "bucket"
    example = "bucket:1024"

    size: int = argument(LENGTH, "The side of the square bucket.")
    step: int = argument(LENGTH, "What each side is a multiple of.", default=64)
    method: Method = argument(METHOD, "The filter, as for resize.", default="bilinear")

    def check(self) -> None:
        if not self.step <= self.size <= _MOST_STEPS * self.step:
            raise PixmillError(f"size must be from 1 to {_MOST_STEPS} times step, which is {self.step}")

    @property
    def may_cut(self) -> bool:
        return True

    def apply(self, batch: Batch) -> Batch:
        buckets, limits = _buckets(self.size**2 // self.step**2)
        size = batch.sizes.copy()
        size[:, Y:] = self.step * buckets[limits.searchsorted(size[:, X] / size[:, Y])]
        scaled = resized(batch, covering(batch.sizes[:, Y:], size[:, Y:]), self.method)
        return scaled.then(Window((scaled.sizes - size + 1) // 2, size, batch.each(False)))


@lru_cache(maxsize=4)
def _buckets(area: int) -> tuple[Integers, Array]:
    """Heights and widths in steps, from the tallest on, and the aspects that lie between two."""
    sides = np.arange(1, area + 1)
    heights, widths = np.concatenate([sides, area // sides]), np.concatenate([area // sides, sides])
    aspects, firsts = np.unique(widths / heights, return_index=True)
    return np.column_stack([heights, widths])[firsts], np.sqrt(aspects[:-1] * aspects[1:])
