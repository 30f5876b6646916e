import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ...kernels import weights
from ...kernels.geometry import Array, Border, X, Y, Z
from ..batch import Batch
from ..errors import PixmillError
from .base import SameSize, argument, zyx
from .mixing import mixed
from .stencils import BORDER_MEANING, FILL_MEANING, check_extent, is_on_bytes, stencil
from .values import BORDER, NUMBERS, Numbers, number, several, size, whole

SIGMAS = several(number(0, weights.MAX_SIDE // 6), "S or X,Y[,Z]")
SIZES = size(whole(0, weights.MAX_SIDE))


@dataclass(frozen=True, eq=False)
class Gaussian(SameSize):
    """Blur with the weights exp(-t^2 / (2 sigma^2)), divided by their sum.

    Give sigma, size or both. One value serves every axis, a volume's depth included; frames never mix.
    """

    name = "gaussian"
    example = "gaussian:2"

    sigma: tuple[float, ...] = argument(
        SIGMAS, "In pixels; 0 is `0.3 * (size // 2 - 1) + 0.8`.", default=(0,)
    )
    size: tuple[int, ...] = argument(SIZES, "The window, odd; 0 is `2 * ceil(3 * sigma) + 1`.", default=(0,))
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: Numbers = argument(NUMBERS, FILL_MEANING, default=(0,))

    def check(self) -> None:
        if not any(self.sigma) and not any(self.size):
            raise PixmillError("give sigma or size, as in gaussian:2")
        if any(side % 2 == 0 for side in self.size if side):
            raise PixmillError("size must be odd")

    def check_for_volumes(self) -> None:
        check_extent([len(line) for line in self._lines])

    @property
    def needs_volume(self) -> bool:
        return 3 in (len(self.sigma), len(self.size)) and len(self._lines[Z]) > 1

    @cached_property
    def _lines(self) -> list[Array]:
        if 2 in (len(self.sigma), len(self.size)):
            sigmas, sizes = zyx(self.sigma, 0.0), zyx(self.size, 0)
        else:
            sigmas, sizes = zyx(self.sigma, self.sigma[0]), zyx(self.size, self.size[0])
        return list(map(_bell, sigmas, sizes))

    @property
    def may_move(self) -> bool:
        return False

    def apply(self, batch: Batch) -> Batch:
        kernel = _kernel(self, batch.kind == "volume", is_on_bytes(batch))
        return mixed(batch, stencil(batch, kernel, (-1,), self.border, self.fill))


@lru_cache(maxsize=64)
def _kernel(step: Gaussian, is_volume: bool, on_bytes: bool) -> weights.Kernel:
    lines = {axis: step._lines[axis] for axis in ((Z, Y, X) if is_volume else (Y, X))}
    return weights.separable(lines) if on_bytes else weights.separable_reals(lines)


def _bell(sigma: float, size: int) -> Array:
    radius = size // 2 if size else math.ceil(3 * sigma)
    sigma = max(sigma or 0.3 * (radius - 1) + 0.8, 1e-3)
    line: Array = np.array([math.exp(-(t**2) / (2 * sigma**2)) for t in range(-radius, radius + 1)])
    return line / math.fsum(line)
