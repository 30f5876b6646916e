from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Array, Triples, Z
from ...kernels.ops import Sampling
from ..batch import Batch
from .base import SameSize, argument
from .ranges import Varying
from .values import NUMBERS, SWITCH, Numbers, all_values
from .warping import DEGREES, FILL_MEANING, METHOD_MEANING, SAMPLING, turning, warped


@dataclass(frozen=True, eq=False)
class Rotate(SameSize):
    """Turn each image, frame or slice about its centre, as OpenCV's warpAffine does.

    With `expand`, quarter turns are exact.
    """

    name = "rotate"
    example = "rotate:-15..15"

    degrees: Varying = argument(DEGREES, "Anticlockwise.")
    expand: bool = argument(SWITCH, "Change the size so that no corner is cut off.", default=False)
    method: Sampling = argument(SAMPLING, METHOD_MEANING, default="bilinear")
    fill: Numbers | None = argument(NUMBERS, FILL_MEANING, default=None)

    @property
    def may_cut(self) -> bool:
        return not self.expand

    @property
    def _mixes_nothing(self) -> bool:
        """Then even transparent pixels keep their colours."""
        return all(each in range(-360, 361, 90 if self.expand else 180) for each in all_values(self.degrees))

    def apply(self, batch: Batch) -> Batch:
        turn = turning(self.drawn(batch, "degrees"))
        size = _around(batch, turn) if self.expand else batch.sizes
        return warped(batch, turn, 0, size, "nearest" if self._mixes_nothing else self.method, self.fill)


def _around(batch: Batch, turn: Array) -> Triples:
    sides = np.ceil((abs(turn) * batch.sizes[:, None, :Z:-1]).sum(axis=2) - 1e-6)
    if batch.is_for_video:  # 4:2:0 needs both sides even, but a quarter turn stays exact
        sides += sides % 2 * turn.all(axis=2)
    size = batch.sizes.copy()
    size[:, :Z:-1] = sides
    return size
