from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.ops import Window
from ..batch import Batch
from .base import Step, argument
from .values import Value, number


def _read_axes(value: Any) -> tuple[str, ...]:
    letters = set("".join(value).lower()) - set(", ")
    if not letters or letters - set("xyz"):
        raise ValueError(value)
    return tuple(sorted(letters))


@dataclass(frozen=True, eq=False)
class Flip(Step):
    """Reverse the columns (x), the rows (y) or a volume's slices (z)."""

    name = "flip"
    example = "flip:x:p=0.5"

    axis: tuple[str, ...] = argument(
        Value("x, y, z or a list of them", _read_axes), "The axes.", default=("x",)
    )
    p: float = argument(number(0, 1), "The probability that a sample is flipped.", default=1)

    @property
    def needs_volume(self) -> bool:
        return "z" in self.axis

    @property
    def is_random(self) -> bool:
        return 0 < self.p < 1

    @property
    def may_mirror(self) -> bool:
        return self.p > 0 and ("x" in self.axis) != ("y" in self.axis)

    def apply(self, batch: Batch) -> Batch:
        is_flipped = batch.uniform(0) < self.p if self.is_random else np.full(len(batch), self.p == 1)
        flip = is_flipped[:, None] & [axis in self.axis for axis in "zyx"]
        return batch.then(Window(batch.each(0), batch.sizes, flip))
