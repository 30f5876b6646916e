from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import UINT8, is_missing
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
        "The least variance of the grey picture's Laplacian, as in OpenCV, where white is 255. "
        "Of several frames, the first's.",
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
            for row, value in enumerate(sharpness(pixels, batch) for pixels in batch.compute(batch))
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


def sharpness(pixels: Array, batch: Batch) -> float:
    """Of the first plane, without no-data. Signed levels are taken as they are."""
    grey = np.pad(_grey(pixels[0], batch), 1, mode="reflect")
    # The sums of uint8 are whole numbers, so every machine gives the same verdict.
    narrow, wide = (np.int32, np.int64) if grey.dtype == UINT8 else (np.float64, np.float64)
    count = total = squares = 0
    for top in range(0, pixels.shape[1], _ROWS_AT_ONCE):
        band: Array = grey[top : top + _ROWS_AT_ONCE + 2].astype(narrow)
        with np.errstate(invalid="ignore"):
            around = band[:-2, 1:-1] + band[2:, 1:-1] + band[1:-1, :-2] + band[1:-1, 2:]
            laplacian = around - 4 * band[1:-1, 1:-1]
        if grey.dtype.kind == "f":
            laplacian = laplacian[np.isfinite(laplacian)]
        count += laplacian.size
        total += laplacian.sum(dtype=wide).item()
        squares += np.square(laplacian).sum(dtype=wide).item()
    scale = 1 if pixels.dtype.kind == "i" else 255 / batch.full_white
    return (count * squares - total**2) / count**2 * scale**2 if count else 0


def _grey(plane: Array, batch: Batch) -> Array:
    """From the first three channels, or else the first, over white. No-data becomes NaN."""
    colours = batch.bands - batch.alpha
    if not batch.alpha or colours not in (1, 3):
        plane = plane[..., : 3 if colours >= 3 else 1]
    grey = with_channels(plane, 1, batch.white)[..., 0]
    if batch.nodata is None:
        return grey
    missing = is_missing(plane[..., :colours], batch.nodata).any(axis=-1)
    return np.where(missing, np.float32(np.nan), grey)
