from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...kernels.ops import Op, Window
from ..samples import Samples
from .base import PixelStep, argument
from .values import Value, number


def _read_axes(value: Any) -> tuple[str, ...]:
    letters = set("".join(value).lower()) - set(", ")
    if not letters or letters - set("xyz"):
        raise ValueError(value)
    return tuple(sorted(letters))


@dataclass(frozen=True, eq=False)
class Flip(PixelStep):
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
    def may_mirror(self) -> bool:
        return self.p > 0 and ("x" in self.axis) != ("y" in self.axis)

    def lower(self, samples: Samples) -> Iterator[Op]:
        is_flipped = samples.uniform(0) < self.p
        yield Window(
            samples.each(0), samples.sizes, is_flipped[:, None] & [axis in self.axis for axis in "zyx"]
        )
