import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from ...kernels import weights
from ...kernels.geometry import Array, Border, X, Y, Z
from ..batch import Batch
from ..errors import PixmillError
from .base import Unmoving, argument, zyx
from .mixing import mixed
from .ranges import Range, SeveralVarying, differs, highest, numbers_in, ranged
from .stencils import BORDER_MEANING, FILL_MEANING, check_extent, drawn_stencil, is_on_bytes, stencil, widened
from .values import BORDER, NUMBERS, Numbers, number, or_per_sample, several, size, whole

SIGMAS = or_per_sample(several(ranged(number(0, weights.MAX_SIDE // 6), count=65), "S or X,Y[,Z]"))
SIZES = size(whole(0, weights.MAX_SIDE))


@dataclass(frozen=True, eq=False)
class Gaussian(Unmoving):
    """Blur with the weights exp(-t^2 / (2 sigma^2)), divided by their sum.

    Give sigma, size or both. One value serves every axis, a volume's depth included; frames never mix.
    """

    name = "gaussian"
    example = "gaussian:2"

    sigma: SeveralVarying = argument(
        SIGMAS,
        "In pixels; 0 is `0.3 * (size // 2 - 1) + 0.8`. A range draws from 65 even steps.",
        default=(0,),
    )
    size: tuple[int, ...] = argument(SIZES, "The window, odd; 0 is `2 * ceil(3 * sigma) + 1`.", default=(0,))
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: Numbers = argument(NUMBERS, FILL_MEANING, default=(0,))

    def check(self) -> None:
        if not any(highest(self.sigma)) and not any(self.size):
            raise PixmillError("give sigma or size, as in gaussian:2")
        if any(self.size) and any(
            isinstance(each, Range) and not each.low for each in numbers_in(self.sigma)
        ):
            raise PixmillError("with size, a sigma of 0 is derived from it; begin the range above 0")
        if any(side % 2 == 0 for side in self.size if side):
            raise PixmillError("size must be odd")

    def check_for_volumes(self) -> None:
        check_extent([len(line) for line in self._lines])

    @property
    def needs_volume(self) -> bool:
        return 3 in (len(highest(self.sigma)), len(self.size)) and len(self._lines[Z]) > 1

    @cached_property
    def _lines(self) -> list[Array]:
        """The longest, if they differ."""
        return self._lines_for(highest(self.sigma))

    def _lines_for(self, sigma: tuple[float, ...]) -> list[Array]:
        if 2 in (len(sigma), len(self.size)):
            sigmas, sizes = zyx(sigma, 0.0), zyx(self.size, 0)
        else:
            sigmas, sizes = zyx(sigma, sigma[0]), zyx(self.size, self.size[0])
        return list(map(_bell, sigmas, sizes))

    def apply(self, batch: Batch) -> Batch:
        make = partial(_kernel, self, batch.kind == "volume", is_on_bytes(batch))
        if differs(self.sigma):
            return mixed(
                batch, drawn_stencil(batch, self.drawn(batch, "sigma"), make, self.border, self.fill)
            )
        return mixed(batch, stencil(batch, make(self.sigma), (-1,), self.border, self.fill))


@lru_cache(maxsize=256)
def _kernel(step: Gaussian, is_volume: bool, on_bytes: bool, sigma: tuple[float, ...]) -> weights.Kernel:
    own = step._lines_for(sigma)
    lines = {
        axis: widened(own[axis], len(step._lines[axis])) for axis in ((Z, Y, X) if is_volume else (Y, X))
    }
    return weights.separable(lines) if on_bytes else weights.separable_reals(lines)


def _bell(sigma: float, size: int) -> Array:
    radius = size // 2 if size else math.ceil(3 * sigma)
    sigma = max(sigma or 0.3 * (radius - 1) + 0.8, 1e-3)
    line: Array = np.array([math.exp(-(t**2) / (2 * sigma**2)) for t in range(-radius, radius + 1)])
    return line / math.fsum(line)
