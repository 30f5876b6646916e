from dataclasses import dataclass, replace

import numpy as np

from ...kernels.geometry import Border
from ...kernels.ops import Extend, Window
from ..batch import Batch
from ..errors import PixmillError
from .base import Step, argument, by_row, margin_fill, zyx
from .crop import POSITION, Position
from .values import BORDER, NUMBERS, SIZE, Numbers


@dataclass(frozen=True, eq=False)
class Pad(Step):
    """Add margins, up to a size or to the next multiple. A side that is long enough stays as it is.

    Give size or multiple. A border that mirrors or wraps the picture does so to its masks too. It fails an
    input with boxes, polygons or keypoints, as the margins would show objects without labels.
    """

    name = "pad"
    example = "pad:multiple=32"

    size: tuple[int, ...] | None = argument(SIZE, "The least size. A depth needs a volume.", default=None)
    multiple: tuple[int, ...] | None = argument(SIZE, "What each side is a multiple of.", default=None)
    pos: Position = argument(
        POSITION, "Where the input lies: 0 is the first edge and 1 the last, rounded down.", default=(0.5,)
    )
    border: Border = argument(BORDER, "What the margins show.", default="constant")
    fill: Numbers | None = argument(
        NUMBERS, "The level of a constant border: by default no-data, transparent, or 0.", default=None
    )

    def check(self) -> None:
        if [self.size, self.multiple].count(None) != 1:
            raise PixmillError("give exactly one of size and multiple, as in pad:multiple=32")
        if self.fill and self.border != "constant":
            raise PixmillError("fill is for border=constant")

    @property
    def is_random(self) -> bool:
        return self.pos == "random"

    @property
    def needs_volume(self) -> bool:
        return len(self.size or self.multiple or ()) == 3

    def unaugmented(self) -> list[Step]:
        return [replace(self, pos=(0.5,))]

    def apply(self, batch: Batch) -> Batch:
        if self.multiple:
            spare = -batch.sizes % zyx(self.multiple, 1)
        elif self.size:
            spare = np.maximum(zyx(self.size, 1) - batch.sizes, 0)
        if self.pos == "random":
            before = (batch.uniforms("at", 3) * (spare + 1)).astype(np.int64)
            batch = batch.noting({"at": before[:, ::-1][:, : 2 + self.needs_volume]})
        else:
            before = (by_row(batch, self.pos, lambda pos: zyx(pos, 0.5)) * spare + 1e-6).astype(np.int64)
        if self.border != "constant":
            return batch.then(Extend(-before, batch.sizes + spare, self.border))
        fill = margin_fill(batch, self.fill)
        return batch.then(Window(-before, batch.sizes + spare, batch.each(False), fill))
