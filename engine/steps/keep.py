from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Array
from ..batch import MAX_LENGTH, Batch
from ..codecs.colors import with_channels
from ..errors import PixmillError
from .base import Step, argument
from .values import LENGTH, number

_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Keep(Step):
    """Drop the inputs that fail a test. They are counted and reported with the reason, and are no failure.

    It judges what the steps before it give, so after `tile` it drops tiles.
    """

    name = "keep"
    example = "keep:min-side=200:max-aspect=3"

    min_side: int | None = argument(LENGTH, "The least that the shorter side may be.", default=None)
    max_side: int | None = argument(LENGTH, "The most that the longer side may be.", default=None)
    max_aspect: float | None = argument(
        number(1, MAX_LENGTH), "The most that the longer side may be, in shorter sides.", default=None
    )
    min_sharpness: float | None = argument(
        number(0, 1020**2),
        "The least variance of the grey picture's Laplacian, as in OpenCV; of several frames, the first's.",
        default=None,
    )

    def check(self) -> None:
        if all(getattr(self, each.attribute) is None for each in self.arguments()):
            raise PixmillError("give a test, as in keep:min-side=200")
        if self.min_side and self.max_side and self.min_side > self.max_side:
            raise PixmillError("min-side is over max-side, so nothing would be kept")

    @property
    def changes_count(self) -> bool:
        return True

    @property
    def needs_pixels(self) -> bool:
        return bool(self.min_sharpness)

    @property
    def may_move(self) -> bool:
        return False

    def apply(self, batch: Batch) -> Batch:
        reasons = (self._misfit(width, height) for _, height, width in batch.sizes.tolist())
        batch = batch.drop({row: f"keep: {reason}" for row, reason in enumerate(reasons) if reason})
        if not self.min_sharpness or not len(batch):
            return batch
        assert batch.compute
        blurry = {
            row: f"keep: its sharpness, {value:.1f}, is under min-sharpness={self.min_sharpness:g}"
            for row, value in enumerate(map(sharpness, batch.compute(batch)))
            if value < self.min_sharpness
        }
        return batch.drop(blurry)

    def _misfit(self, width: int, height: int) -> str | None:
        short, long = sorted((width, height))
        if self.min_side and short < self.min_side:
            return f"{width}x{height} is under min-side={self.min_side}"
        if self.max_side and long > self.max_side:
            return f"{width}x{height} is over max-side={self.max_side}"
        if self.max_aspect and long / short > self.max_aspect:
            return f"{width}x{height} is over max-aspect={self.max_aspect:g}"
        return None


def sharpness(pixels: Array) -> float:
    """Of the first plane. The sums are whole numbers, so every machine gives the same verdict."""
    plane = pixels[0] if pixels.shape[3] <= 4 else pixels[0, ..., :3]
    grey = np.pad(with_channels(plane, 1)[..., 0], 1, mode="reflect")
    total = squares = 0
    for top in range(0, len(plane), _ROWS_AT_ONCE):
        band = grey[top : top + _ROWS_AT_ONCE + 2].astype(np.int32)
        laplacian = band[:-2, 1:-1] + band[2:, 1:-1] + band[1:-1, :-2] + band[1:-1, 2:] - 4 * band[1:-1, 1:-1]
        total += int(laplacian.sum(dtype=np.int64))
        squares += int(np.square(laplacian).sum(dtype=np.int64))
    count: int = plane.shape[0] * plane.shape[1]
    return (count * squares - total**2) / count**2
