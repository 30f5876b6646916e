from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...kernels.geometry import Array, Integers, Triples, Y
from ...kernels.ops import Resample
from ...kernels.resampling import Method
from ..batch import Batch
from ..errors import PixmillError
from .base import Step, argument, zyx
from .mixing import mixed
from .ranges import Varying, middle, varying
from .values import LENGTH, METHOD, PLANE_SIZE, SIZE, SWITCH, number

_FORMS = "size", "short", "long", "width", "height", "fit", "cover"
_PERCENT = number(0.001, 100_000)


@dataclass(frozen=True)
class Percent:
    value: float

    def __str__(self) -> str:
        return repr(self.value).removesuffix(".0") + "%"


def _read_size(value: Any) -> Any:
    if isinstance(value, str | Percent) and (text := str(value).strip()).endswith("%"):
        return Percent(_PERCENT.read(text[:-1]))
    return SIZE.read(value)


SIZE_OR_PERCENT = replace(
    SIZE, allowed=f"{SIZE.allowed}; or a share of the width and height, such as 50%", read=_read_size
)
SIDE = varying(LENGTH)


@dataclass(frozen=True, eq=False)
class Resize(Step):
    """Scale each image, frame or slice, or a whole volume. On uint8 planes the bytes are Pillow 13's.

    Give one of size, short, long, width, height, fit and cover. All but a size in pixels keep the aspect
    ratio. Short, long and cover round the other side down, as torchvision does, and the rest to nearest, but
    never below 1. For a video file, an odd other side is rounded up to an even one.
    """

    name = "resize"
    example = "resize:short=256"

    size: tuple[int, ...] | Percent | None = argument(
        SIZE_OR_PERCENT, "The new size. A depth needs a volume.", default=None
    )
    short: Varying | None = argument(SIDE, "The new length of the shorter side.", default=None)
    long: Varying | None = argument(SIDE, "The new length of the longer side.", default=None)
    method: Method = argument(METHOD, "The filter. All but nearest antialias.", default="bilinear")
    upscale: bool = argument(SWITCH, "Whether a side may grow.", default=True)
    width: Varying | None = argument(SIDE, "The new width.", default=None)
    height: Varying | None = argument(SIDE, "The new height.", default=None)
    fit: tuple[int, ...] | None = argument(PLANE_SIZE, "A box that the result just fits in.", default=None)
    cover: tuple[int, ...] | None = argument(PLANE_SIZE, "A box that the result just covers.", default=None)

    def check(self) -> None:
        if sum(getattr(self, form) is not None for form in _FORMS) != 1:
            raise PixmillError(f"give exactly one of {', '.join(_FORMS)}, as in resize:short=256")

    @property
    def needs_volume(self) -> bool:
        return isinstance(self.size, tuple) and len(self.size) == 3

    def unaugmented(self) -> list[Step]:
        return [replace(self, **{form: middle(getattr(self, form)) for form in _FORMS})]

    def apply(self, batch: Batch) -> Batch:
        if isinstance(self.size, tuple) and self.needs_volume:
            return self._in_depth(batch, batch.each(zyx(self.size, 1)))
        planes = batch.sizes[:, Y:]
        if isinstance(self.size, tuple):
            target = np.array(zyx(self.size, 1)[Y:])
        else:
            target, is_stated = self._in_proportion(batch, planes)
            target = np.maximum(target, 1)
            if batch.is_for_video:  # 4:2:0 needs both sides even, which an odd stated side rules out
                target += target % 2 * ~(is_stated & (target % 2 == 1)).any(axis=1, keepdims=True)
        return resized(batch, target if self.upscale else np.minimum(target, planes), self.method)

    def _in_proportion(self, batch: Batch, planes: Integers) -> tuple[Integers, Array]:
        """The heights and widths, and which of them are as the step states them."""
        if isinstance(self.size, Percent):
            return _nearest(planes * self.size.value / 100), np.zeros(planes.shape, bool)
        if sides := self.fit or self.cover:
            box = np.array(zyx(sides, 1)[Y:])
            target = (
                _nearest(planes * (box / planes).min(axis=1, keepdims=True))
                if self.fit
                else covering(planes, box)
            )
            return target, target == box
        if self.short or self.long:
            side = (planes.min if self.short else planes.max)(axis=1, keepdims=True)
            length = self.drawn(batch, "short" if self.short else "long")[:, None]
            return length * planes // side, planes == side
        is_stated = np.array([bool(self.height), bool(self.width)])
        length = self.drawn(batch, "height" if self.height else "width")[:, None]
        return _nearest(length * planes / planes[:, is_stated]), is_stated

    def _in_depth(self, batch: Batch, target: Triples) -> Batch:
        if batch.is_clip and batch.is_for_video:
            raise PixmillError(
                "a new depth would not fit the clip's times and sound; use --format npy or tiff"
            )
        size = target.copy() if self.upscale else np.minimum(target, batch.sizes)
        return mixed(batch, Resample(size, self.method, along_depth=True))


def _nearest(lengths: Array) -> Integers:
    return np.asarray(lengths + 0.5, np.int64)


def covering(planes: Integers, boxes: Integers) -> Integers:
    """The heights and widths in proportion that just cover those of `boxes`."""
    return np.asarray(np.maximum(boxes, boxes[..., ::-1] * planes // planes[:, ::-1]))


def resized(batch: Batch, planes: Triples, method: Method) -> Batch:
    """Resize to the `(height, width)` in `planes`."""
    size = batch.sizes.copy()
    size[:, Y:] = np.maximum(planes, 1)
    return mixed(batch, Resample(size, method))
