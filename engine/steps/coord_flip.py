from dataclasses import dataclass

import numpy as np

from ...kernels.ops import Reflection
from ..errors import PixmillError
from .base import Step, argument
from .values import SWITCH, choice, number, several

LAYOUTS = choice("x", "y", "z", "xy", "yx", "xz", "zx", "yz", "zy", "xyz", "xzy", "yxz", "yzx", "zxy", "zyx")


@dataclass(frozen=True, eq=False)
class CoordFlip(Step):
    """Mirror points: a chosen coordinate v becomes 2 * center - v, in float32.

    The inputs are point files: a .npy of [N,1], [N,2] or [N,3], or a .csv whose other columns pass through.
    """

    name = "coord-flip"
    example = "coord-flip:y=true:center=320,240"

    x: bool = argument(SWITCH, "Flip x.", default=True)
    y: bool = argument(SWITCH, "Flip y.", default=False)
    z: bool = argument(SWITCH, "Flip z.", default=False)
    center: tuple[float, ...] = argument(
        several(number(), "C or X,Y[,Z]"), "Where the mirror stands; 0.5 on an axis left out.", default=(0.5,)
    )
    layout: str | None = argument(LAYOUTS, "The order of the columns; x, xy or xyz by default.", default=None)

    def lower(self, dimensions: int) -> Reflection:
        columns = (self.layout or "xyz")[:dimensions]
        if len(columns) < dimensions or (self.layout and not set("xyz"[:dimensions]) <= set(self.layout)):
            raise PixmillError(f"layout={self.layout} does not name all of {', '.join('xyz'[:dimensions])}")
        centers = dict(
            zip("xyz", self.center * 3 if len(self.center) == 1 else (*self.center, 0.5), strict=False)
        )
        return Reflection(
            columns=np.array([getattr(self, axis) for axis in columns]),
            center=np.array([centers[axis] for axis in columns], np.float32),
        )
