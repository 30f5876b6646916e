from dataclasses import dataclass

import numpy as np

from ...kernels import ops
from ...kernels.geometry import Array, Region, Triples, Z
from ..batch import Batch
from .base import Unmoving, argument, fill_for
from .ranges import Bounds, Range, Varying, bounds, varying
from .values import NUMBERS, Numbers, number


@dataclass(frozen=True, eq=False)
class Erase(Unmoving):
    """Paint over a box at a random place, as torchvision's RandomErasing does. Labels stay as they are.

    All frames lose the same box. In a volume it has a depth too, and `area` is its share of the volume.
    """

    name = "erase"
    example = "erase:p=0.25"

    area: Varying = argument(
        varying(number(0, 1)), "The box's share of the picture.", default=Range(0.02, 0.33)
    )
    ratio: Bounds = argument(
        bounds(number(0.001, 1000)),
        "Its width over its height, drawn on a log scale among those that fit.",
        default=Bounds(0.3, 3.3),
    )
    fill: Numbers | None = argument(NUMBERS, "The level of the box: by default no-data, or 0.", default=None)

    @property
    def is_random(self) -> bool:
        return True

    def apply(self, batch: Batch) -> Batch:
        size = self._sizes(batch)
        places = np.column_stack([batch.uniform(axis) for axis in "zyx"])
        start = (places * (batch.sizes - size + 1)).astype(np.int64)
        fill = fill_for(batch, self.fill or (batch.nodata or 0,), alpha=batch.full_white)
        box, shown = Region(start, start + size), np.s_[:, : None if batch.kind == "volume" else Z : -1]
        noted = batch.noting({"at": start[shown], "size": size[shown]})
        return noted.then(ops.Erase.of(batch.pixel_format, box, fill))

    def _sizes(self, batch: Batch) -> Triples:
        """Where no allowed ratio fits, the nearest that does is taken, so the area always holds."""
        share: Array = self.drawn(batch, "area")
        depth, height, width = batch.sizes.T
        if batch.kind == "volume":
            slices = np.maximum(np.ceil(depth * np.cbrt(share)), 1)
            depth, share = slices, share * depth / slices
        area = np.maximum(share * height * width, 1e-9)
        low, high = (
            np.clip(end, area / height**2, width**2 / area) for end in (self.ratio.low, self.ratio.high)
        )
        ratio = low * (high / low) ** batch.uniform("ratio")
        sides = np.column_stack([depth, np.sqrt(area / ratio), np.sqrt(area * ratio)])
        return np.asarray(np.rint(sides), np.int64)
