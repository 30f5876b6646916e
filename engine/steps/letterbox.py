from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Y
from ...kernels.ops import Window
from ...kernels.resampling import Method
from ..batch import Batch
from .base import Step, argument, fill_for, zyx
from .resize import resized
from .values import LEVELS, METHOD, PLANE_SIZE


@dataclass(frozen=True, eq=False)
class Letterbox(Step):
    """Scale to fit a size, keeping the aspect ratio, and pad the rest evenly, as YOLO does.

    The scaled side is rounded to nearest. An odd pixel of padding goes right or below. One fill value is
    opaque.
    """

    name = "letterbox"
    example = "letterbox:640"

    size: tuple[int, ...] = argument(PLANE_SIZE, "The new size.")
    fill: tuple[int, ...] = argument(LEVELS, "The value of the padding.", default=(114,))
    method: Method = argument(METHOD, "The filter, as for resize.", default="bilinear")

    def apply(self, batch: Batch) -> Batch:
        size, planes = batch.sizes.copy(), batch.sizes[:, Y:]
        size[:, Y:] = zyx(self.size, 1)[Y:]
        scale = (size[:, Y:] / planes).min(axis=1, keepdims=True)
        scaled = resized(batch, np.rint(planes * scale).astype(np.int64), self.method)
        fill = fill_for(batch, self.fill)
        if batch.alpha and len(self.fill) == 1:
            fill[-1] = batch.full_white
        return scaled.then(Window(-((size - scaled.sizes) // 2), size, batch.each(False), fill))
