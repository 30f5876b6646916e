from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...kernels.geometry import Z
from ...kernels.ops import Sampling
from ..batch import Batch
from .base import SameSize, argument
from .ranges import SeveralVarying, Varying, ranged, varying
from .values import NUMBERS, Numbers, Value, number, or_per_sample, several
from .warping import DEGREES, FILL_MEANING, METHOD_MEANING, SAMPLING, turning, warped


def _for_x_and_y(item: Value) -> Value:
    """One range serves both axes, and is drawn for each alone."""
    either = several(ranged(item), "one value or X,Y", most=2)

    def read(value: Any) -> Any:
        given = either.read(value)
        return given[0], given[-1]

    return or_per_sample(replace(either, read=read))


@dataclass(frozen=True, eq=False)
class Affine(SameSize):
    """Scale, turn and shear each image, frame or slice about its centre, and shift it, in one resampling.

    They are done in that order, as in Ultralytics. One range for `translate` or `shear` is drawn for x and
    for y alone.
    """

    name = "affine"
    example = "affine:rotate=-10..10:scale=0.5..1.5:translate=-0.1..0.1"

    rotate: Varying = argument(DEGREES, "In degrees, anticlockwise.", default=0)
    scale: Varying = argument(varying(number(0.01, 100)), "A factor.", default=1)
    translate: SeveralVarying = argument(
        _for_x_and_y(number(-1, 1)), "To the right and down, in shares of the size.", default=(0, 0)
    )
    shear: SeveralVarying = argument(
        _for_x_and_y(number(-60, 60)),
        "In degrees: x moves the lower rows to the right, and y the right columns down.",
        default=(0, 0),
    )
    method: Sampling = argument(SAMPLING, METHOD_MEANING, default="bilinear")
    fill: Numbers | None = argument(NUMBERS, FILL_MEANING, default=None)

    @property
    def may_cut(self) -> bool:
        return True

    def apply(self, batch: Batch) -> Batch:
        linear = turning(self.drawn(batch, "rotate")) * self.drawn(batch, "scale")[:, None, None]
        along_x, along_y = np.tan(np.radians(self.drawn(batch, "shear"))).T[..., None]
        linear[:, 1] += along_y * linear[:, 0]  # one after the other, so that no area changes
        linear[:, 0] += along_x * linear[:, 1]
        shift = self.drawn(batch, "translate") * batch.sizes[:, :Z:-1]
        return warped(batch, linear, shift, batch.sizes, self.method, self.fill)
