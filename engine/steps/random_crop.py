import math
from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Integers, Y
from ...kernels.ops import Window
from ...kernels.resampling import Method
from ..batch import Batch
from ..errors import PixmillError
from .base import Step, argument, zyx
from .crop import Crop
from .ranges import Bounds, bounds
from .resize import Resize, resized
from .values import METHOD, PLANE_SIZE, number

_ATTEMPTS = 10


@dataclass(frozen=True, eq=False)
class RandomCrop(Step):
    """Cut out a window of random area, shape and place, and resize it: torchvision's RandomResizedCrop.

    If ten windows in a row do not fit, it takes the largest central one whose shape is allowed. All frames
    or slices share one window.
    """

    name = "random-crop"
    example = "random-crop:224"

    size: tuple[int, ...] = argument(PLANE_SIZE, "The result's size.")
    scale: Bounds = argument(bounds(number(0, 1)), "The window's share of the area.", default=Bounds(0.08, 1))
    ratio: Bounds = argument(
        bounds(number(0.001, 1000)),
        "Its width over its height, drawn evenly in the logarithm.",
        default=Bounds(0.75, 1.3333),
    )
    method: Method = argument(METHOD, "The filter, as for resize.", default="bilinear")

    def check(self) -> None:
        if not self.scale.high:
            raise PixmillError("scale must reach above 0")

    @property
    def is_random(self) -> bool:
        return True

    @property
    def may_cut(self) -> bool:
        return True

    def unaugmented(self) -> list[Step]:
        return [Resize(cover=self.size, method=self.method), Crop(self.size)]

    def apply(self, batch: Batch) -> Batch:
        planes, attempts = batch.sizes[:, Y:], self._attempts(batch)
        fits = np.asarray(((attempts > 0) & (attempts <= planes[:, None])).all(axis=2))
        is_found = fits.any(axis=1, keepdims=True)
        start, size = np.zeros_like(batch.sizes), batch.sizes.copy()
        size[:, Y:] = np.where(
            is_found, attempts[np.arange(len(batch)), fits.argmax(axis=1)], self._largest(planes)
        )
        spare = planes - size[:, Y:]
        start[:, Y:] = np.where(is_found, batch.uniforms("at", 2) * (spare + 1), spare // 2)
        batch = batch.noting({"at": start[:, :0:-1], "size": size[:, :0:-1]})
        window = batch.then(Window(start, size, batch.each(False)))
        return resized(window, np.array(zyx(self.size, 1)[Y:]), self.method)

    def _attempts(self, batch: Batch) -> Integers:
        """`[N, attempts, 2]`: heights and widths."""
        scale, low, high = self.scale, math.log(self.ratio.low), math.log(self.ratio.high)
        shares = scale.low + (scale.high - scale.low) * batch.uniforms("scale", _ATTEMPTS)
        areas = shares * batch.sizes[:, Y:].prod(axis=1, keepdims=True)
        ratios = np.exp(low + (high - low) * batch.uniforms("ratio", _ATTEMPTS))
        return np.asarray(np.rint(np.sqrt(np.dstack([areas / ratios, areas * ratios]))), np.int64)

    def _largest(self, planes: Integers) -> Integers:
        limits: Integers = np.rint(planes[:, ::-1] * [1 / self.ratio.low, self.ratio.high]).astype(np.int64)
        return np.clip(limits, 1, planes)
