from dataclasses import dataclass
from typing import Any

from ...kernels.ops import Window
from ..batch import Batch
from .base import CHANCE, SameSize, Step, argument
from .values import PerSample, Value, all_values


def _read_axes(value: Any) -> tuple[str, ...]:
    letters = set("".join(value).lower()) - set(", ")
    if not letters or letters - set("xyz"):
        raise ValueError(value)
    return tuple(sorted(letters))


@dataclass(frozen=True, eq=False)
class _Axes(Step):
    """Apart, so that it comes before `p`, which a flip also takes without a key."""

    axis: tuple[str, ...] = argument(
        Value("x, y, z or a list of them", _read_axes, words=("x", "y", "z")), "The axes.", default=("x",)
    )


@dataclass(frozen=True, eq=False)
class Flip(SameSize, _Axes):
    """Reverse the columns (x), the rows (y) or a volume's slices (z)."""

    name = "flip"
    example = "flip:x:p=0.5"
    chance_draw = 0

    p: float | PerSample[float] = argument(CHANCE, "The chance that it applies.", default=1)

    @property
    def needs_volume(self) -> bool:
        return "z" in self.axis

    @property
    def may_mirror(self) -> bool:
        return any(all_values(self.p)) and ("x" in self.axis) != ("y" in self.axis)

    def apply(self, batch: Batch) -> Batch:
        flip = batch.each([axis in self.axis for axis in "zyx"])
        return batch.then(Window(batch.each(0), batch.sizes, flip))
