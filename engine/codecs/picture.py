"""A decoded file, and how it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ...kernels.geometry import Array
from ..errors import PixmillError
from ..options import MAX_PIXELS, Color
from ..samples import Kind

Size: TypeAlias = tuple[int, int]
"""Width and height."""

STACK_FACTOR = 32
"""A stack of frames may hold this many times the pixels of one frame."""


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels with what travels beside them. `dataclasses.replace` puts a result's pixels in their place."""

    pixels: Array
    """uint8 `[D, H, W, C]`, upright and C-contiguous; perhaps read-only."""
    kind: Kind = "image"
    alpha: bool = False
    """Whether the last channel is an image file's transparency."""
    icc: bytes | None = None
    delays: tuple[int, ...] | None = None
    """How long an animation shows each frame, in milliseconds."""
    loop: int = 0
    """How many times an animation plays; 0 is for ever."""
    notes: tuple[str, ...] = ()
    """What reading changed, for the summary to count."""
    lossless: bool = False
    """Whether WebP output is lossless unless a quality is given."""
    full_size: Size | None = None
    """The upright size in the file, where a draft decoded fewer pixels."""


@dataclass(frozen=True)
class ReadOptions:
    volume: bool = False
    color: Color = "auto"
    max_pixels: int = MAX_PIXELS
    draft: Callable[[int, int], Size] | None = None
    """From the upright width and height to the smallest size that the decode must keep."""
    keep_alpha: bool = True
    """False where the output has no transparency: it is composited over white, and grey stays grey."""

    def check_size(self, width: int, height: int, frames: int = 1) -> None:
        """Refuse what a header announces, before any memory is spent on it."""
        if width * height > self.max_pixels:
            raise PixmillError(
                f"{width}x{height} is over the limit of {self.max_pixels:,} pixels; raise --max-pixels"
            )
        if width * height * frames > STACK_FACTOR * self.max_pixels:
            raise PixmillError(
                f"{frames:,} frames of {width}x{height} are over the limit of "
                f"{STACK_FACTOR * self.max_pixels:,} pixels for a stack; raise --max-pixels"
            )


def truncated(what: str) -> PixmillError:
    return PixmillError(f"truncated {what}: the file ends early; copy or download it again")


def damaged(what: str, cause: object) -> PixmillError:
    return PixmillError(f"damaged {what}: {cause}")
