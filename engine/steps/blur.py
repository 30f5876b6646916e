from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from ...kernels import weights
from ...kernels.geometry import Border, Z
from ..batch import Batch
from ..errors import PixmillError
from .base import Unmoving, argument, zyx
from .mixing import mixed
from .ranges import SeveralVarying, differs, highest
from .stencils import (
    ANCHOR_MEANING,
    BORDER_MEANING,
    FILL_MEANING,
    WINDOW,
    check_extent,
    drawn_stencil,
    resolve_anchor,
    stencil,
    widened,
)
from .values import ANCHOR, BORDER, NUMBERS, Numbers


@dataclass(frozen=True, eq=False)
class Blur(Unmoving):
    """Replace each pixel by the mean of a window around it.

    The sum is divided by the window's full area, and integers take ties to even. The window may be even,
    non-square or larger than the image. On a volume, WxHxD also averages across slices.
    """

    name = "blur"
    example = "blur:5"

    size: SeveralVarying = argument(WINDOW, "The window. A range between odd sides draws odd ones.")
    anchor: tuple[int, ...] = argument(ANCHOR, ANCHOR_MEANING, default=(-1,))
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: Numbers = argument(NUMBERS, FILL_MEANING, default=(0,))

    def check(self) -> None:
        check_extent(zyx(highest(self.size), 1))
        if differs(self.size) and self.anchor != (-1,):
            raise PixmillError("anchor needs one size for all samples")
        resolve_anchor(self.anchor, self._kernel.extent)

    @cached_property
    def _kernel(self) -> weights.Kernel:
        """The largest, if they differ."""
        return weights.box(zyx(highest(self.size), 1))

    @property
    def needs_volume(self) -> bool:
        return self._kernel.extent[Z] > 1

    def apply(self, batch: Batch) -> Batch:
        if differs(self.size):
            make = partial(_box_within, self._kernel.extent)
            return mixed(batch, drawn_stencil(batch, self.drawn(batch, "size"), make, self.border, self.fill))
        return mixed(batch, stencil(batch, self._kernel, self.anchor, self.border, self.fill))


@lru_cache(maxsize=256)
def _box_within(extent: tuple[int, ...], sides: tuple[int, ...]) -> weights.Kernel:
    ones = (np.ones(side, np.int32) for side in zyx(sides, 1))
    return weights.mean_of(dict(enumerate(map(widened, ones, extent))))
