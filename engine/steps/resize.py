from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Array, Triples, Y
from ...kernels.ops import Resample
from ...kernels.resampling import Method
from ..batch import Batch
from ..errors import PixmillError
from .base import Step, argument, zyx
from .mixing import mixed
from .values import LENGTH, METHOD, SIZE, SWITCH


@dataclass(frozen=True, eq=False)
class Resize(Step):
    """Scale each image, frame or slice, or a whole volume. On uint8 planes the bytes are Pillow 13's.

    Give one of size, short and long. The last two keep the aspect ratio and round the other side down, as
    torchvision does, but never below 1. For a video file, an odd other side is rounded up to an even one.
    """

    name = "resize"
    example = "resize:short=256"

    size: tuple[int, ...] | None = argument(SIZE, "The new size. A depth needs a volume.", default=None)
    short: int | None = argument(LENGTH, "The new length of the shorter side.", default=None)
    long: int | None = argument(LENGTH, "The new length of the longer side.", default=None)
    method: Method = argument(METHOD, "The filter. All but nearest antialias.", default="bilinear")
    upscale: bool = argument(SWITCH, "Whether a side may grow.", default=True)

    def check(self) -> None:
        if [self.size, self.short, self.long].count(None) != 2:
            raise PixmillError("give exactly one of size, short and long, as in resize:short=256")

    @property
    def needs_volume(self) -> bool:
        return len(self.size or ()) == 3

    def apply(self, batch: Batch) -> Batch:
        if self.size and self.needs_volume:
            return self._in_depth(batch, batch.each(zyx(self.size, 1)))
        planes = batch.sizes[:, Y:]
        if self.size:
            target = np.array(zyx(self.size, 1)[Y:])
        elif self.short:
            target = _in_proportion(batch, self.short, planes.min(axis=1, keepdims=True))
        elif self.long:
            target = _in_proportion(batch, self.long, planes.max(axis=1, keepdims=True))
        return resized(batch, target if self.upscale else np.minimum(target, planes), self.method)

    def _in_depth(self, batch: Batch, target: Triples) -> Batch:
        if batch.is_clip and batch.is_for_video:
            raise PixmillError(
                "a new depth would not fit the clip's times and sound; use --format npy or tiff"
            )
        size = target.copy() if self.upscale else np.minimum(target, batch.sizes)
        return mixed(batch, Resample(size, self.method, along_depth=True))


def _in_proportion(batch: Batch, length: int, sides: Array) -> Array:
    """The heights and widths with which `sides` have `length`."""
    planes: Array = np.maximum(length * batch.sizes[:, Y:] // sides, 1)
    if batch.is_for_video and length % 2 == 0:  # 4:2:0 needs both sides even
        planes += planes % 2
    return planes


def resized(batch: Batch, planes: Triples, method: Method) -> Batch:
    """Resize to the `(height, width)` in `planes`."""
    size = batch.sizes.copy()
    size[:, Y:] = np.maximum(planes, 1)
    return mixed(batch, Resample(size, method))
