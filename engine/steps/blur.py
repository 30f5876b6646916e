from dataclasses import dataclass
from functools import cached_property

from ...kernels import weights
from ...kernels.geometry import Border, Z
from ..batch import Batch
from .base import SameSize, argument, zyx
from .mixing import mixed
from .stencils import ANCHOR_MEANING, BORDER_MEANING, FILL_MEANING, check_extent, resolve_anchor, stencil
from .values import ANCHOR, BORDER, NUMBERS, WINDOW, Numbers


@dataclass(frozen=True, eq=False)
class Blur(SameSize):
    """Replace each pixel by the mean of a window around it.

    The sum is divided by the window's full area, and integers take ties to even. The window may be even,
    non-square or larger than the image. On a volume, WxHxD also averages across slices.
    """

    name = "blur"
    example = "blur:5"

    size: tuple[int, ...] = argument(WINDOW, "The window.")
    anchor: tuple[int, ...] = argument(ANCHOR, ANCHOR_MEANING, default=(-1,))
    border: Border = argument(BORDER, BORDER_MEANING, default="reflect101")
    fill: Numbers = argument(NUMBERS, FILL_MEANING, default=(0,))

    def check(self) -> None:
        check_extent(zyx(self.size, 1))
        resolve_anchor(self.anchor, self._kernel.extent)

    @cached_property
    def _kernel(self) -> weights.Kernel:
        return weights.box(zyx(self.size, 1))

    @property
    def needs_volume(self) -> bool:
        return self._kernel.extent[Z] > 1

    @property
    def may_move(self) -> bool:
        return False

    def apply(self, batch: Batch) -> Batch:
        return mixed(batch, stencil(batch, self._kernel, self.anchor, self.border, self.fill))
