from dataclasses import dataclass

import numpy as np

from ...kernels import ops
from ...kernels.pixel_format import PixelFormat
from ..batch import Batch
from ..errors import PixmillError
from .base import Unmoving, argument
from .ranges import Varying, varying
from .values import number

FACTOR = varying(number(0, 1000))
_FACTORS = "brightness", "contrast", "saturation", "gamma"


@dataclass(frozen=True, eq=False)
class Color(Unmoving):
    """Change brightness, contrast, saturation, gamma and hue, in that order, as torchvision's adjust_* do.

    Saturation and hue take RGB, and leave grey as it is. Integers are clamped, and floats are not.
    """

    name = "color"
    aliases = ("colour",)
    example = "color:brightness=0.6..1.4:hue=-0.02..0.02"

    brightness: Varying = argument(FACTOR, "Multiplies every level.", default=1)
    contrast: Varying = argument(FACTOR, "Multiplies the distance from the mean grey.", default=1)
    saturation: Varying = argument(FACTOR, "Multiplies the distance from the pixel's own grey.", default=1)
    gamma: Varying = argument(
        varying(number(0.01, 100)),
        "The power that shares of white are raised to: above 1 darkens.",
        default=1,
    )
    hue: Varying = argument(
        varying(number(-0.5, 0.5)), "The share of the circle that it turns by.", default=0
    )

    def apply(self, batch: Batch) -> Batch:
        format = batch.pixel_format
        stages = ops.Stages(self.contrast != 1, self.saturation != 1, self.gamma != 1, self.hue != 0)
        if stages.saturation or stages.hue:
            check_colours(batch, format)
        if not format.is_rgb:
            stages = stages._replace(saturation=False, hue=False)
        if self.brightness == 1 and not any(stages):
            return batch
        factors = np.column_stack([self.drawn(batch, name) for name in _FACTORS])
        color = ops.Color.of(format, stages, factors, self.drawn(batch, "hue"))
        return batch.then(ops.Contrast(batch.kind != "volume", color) if stages.contrast else color)


def check_colours(batch: Batch, format: PixelFormat) -> None:
    if not format.is_rgb and (colours := batch.bands - batch.alpha) > 1:
        raise PixmillError(
            f"needs RGB or grey, but the input has {colours} bands; pick three, as in bands:0,1,2"
        )
