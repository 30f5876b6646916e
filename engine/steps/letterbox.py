from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Y
from ...kernels.ops import Window
from ...kernels.resampling import Method
from ..batch import Batch
from .base import Step, argument, black_level, fill_for, zyx
from .resize import resized
from .values import METHOD, NUMBERS, PLANE_SIZE, SWITCH, Numbers


@dataclass(frozen=True, eq=False)
class Letterbox(Step):
    """Scale to fit a size, keeping the aspect ratio, and pad the rest evenly, as YOLO does.

    The scaled side is rounded to nearest. An odd pixel of padding goes right or below. One fill value is
    opaque.
    """

    name = "letterbox"
    example = "letterbox:640"

    size: tuple[int, ...] = argument(PLANE_SIZE, "The new size.")
    fill: Numbers | None = argument(
        NUMBERS,
        "The level of the padding: by default no-data, or the grey that is 114 in 8 bits.",
        default=None,
    )
    method: Method = argument(METHOD, "The filter, as for resize.", default="bilinear")
    upscale: bool = argument(
        SWITCH, "Whether a smaller input grows. If not, it is only padded.", default=True
    )

    def apply(self, batch: Batch) -> Batch:
        size, planes = batch.sizes.copy(), batch.sizes[:, Y:]
        size[:, Y:] = zyx(self.size, 1)[Y:]
        scale = (size[:, Y:] / planes).min(axis=1, keepdims=True)
        if not self.upscale:
            scale = np.minimum(scale, 1)
        scaled = resized(batch, np.rint(planes * scale).astype(np.int64), self.method)
        fill = fill_for(batch, self.fill or (_padding(batch),), alpha=batch.full_white)
        return scaled.then(Window(-((size - scaled.sizes) // 2), size, batch.each(False), fill))


def _padding(batch: Batch) -> float:
    if batch.nodata is not None:
        return batch.nodata
    black = black_level(batch.form.dtype)
    grey = black + (batch.full_white - black) * 114 / 255
    return grey if batch.form.dtype.kind == "f" else round(grey)
