from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import Reflection
from ..batch import Batch
from ..errors import PixmillError
from .base import SameSize, argument, by_row
from .values import SWITCH, PerSample, choice, number, or_per_sample, several

LAYOUTS = choice("x", "y", "z", "xy", "yx", "xz", "zx", "yz", "zy", "xyz", "xzy", "yxz", "yzx", "zxy", "zyx")
CHOSEN = or_per_sample(SWITCH)


@dataclass(frozen=True, eq=False)
class CoordFlip(SameSize):
    """Mirror points: a chosen coordinate v becomes 2 * center - v, in float32.

    The inputs are point files: a .npy of [N,1], [N,2] or [N,3], or a .csv whose other columns pass through.
    """

    name = "coord-flip"
    example = "coord-flip:y=true:center=320,240"

    x: bool | PerSample[bool] = argument(CHOSEN, "Flip x.", default=True)
    y: bool | PerSample[bool] = argument(CHOSEN, "Flip y.", default=False)
    z: bool | PerSample[bool] = argument(CHOSEN, "Flip z.", default=False)
    center: tuple[float, ...] | None = argument(
        several(number(), "C or X,Y[,Z]"),
        "Where the mirror stands: 0.5 if left out, so a file of pixel coordinates needs it.",
        default=None,
    )
    layout: str | None = argument(LAYOUTS, "The order of the columns; x, xy or xyz by default.", default=None)

    def apply(self, batch: Batch) -> Batch:
        axes = "xyz"[: batch.channels]
        layout = self.layout if self.layout and not batch.has_named_axes else axes
        if not set(axes) <= set(layout):
            raise PixmillError(f"layout={layout} does not name all of {', '.join(axes)}")
        given = self.center or ()
        centers = dict(zip("xyz", given * 3 if len(given) == 1 else given, strict=False))
        columns = layout[: batch.channels]
        if batch.compute:  # a file; a Pipeline's caller knows what its numbers are
            (points,) = batch.compute(batch.take(np.arange(1)))
            for axis, values in zip(columns, points.T, strict=True):
                if getattr(self, axis) and axis not in centers:
                    _check_shares(axis, values)
        is_flipped = np.stack(
            np.broadcast_arrays(*(by_row(batch, getattr(self, axis)) for axis in columns)), -1
        )
        center = np.array([centers.get(axis, 0.5) for axis in columns], np.float32)
        return batch.then(Reflection(is_flipped, center))


def _check_shares(axis: str, values: Array) -> None:
    """A mirror at 0.5 would send pixel coordinates out of the picture."""
    if (outside := values[np.isfinite(values) & (abs(values - 0.5) > 1)]).size:
        raise PixmillError(
            f"{axis} is {outside[0]:g}, which is no share from 0 to 1; give center, such as center=320,240 "
            "for the pixels of a 640x480 picture"
        )
