"""What a scientific file says of its axes: their meaning, the size of a pixel, and where they lie."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ...kernels.geometry import Z
from ...kernels.ops import Resample, Stencil, Window
from ..motion import Motion
from .picture import Picture, Space

MILLIMETRES = {"m": 1e3, "inch": 25.4, "cm": 10.0, "mm": 1.0, "µm": 1e-3, "nm": 1e-6}
SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6}


@dataclass(frozen=True)
class Bands:
    """What is said of the channels' values. It holds while they stay in order and on their scale."""

    count: int
    dtype: str
    names: tuple[str, ...] = ()
    imagej: dict[str, Any] = field(default_factory=dict)
    """Its display mode and calibration."""
    gdal: tuple[str, ...] = ()
    """The items of its metadata that belong to a band, as XML."""
    per_page: int = 1
    is_rgb: bool = False


@dataclass(frozen=True)
class Axes:
    dialect: Literal["plain", "imagej", "ome"] = "plain"
    """How a TIFF states them."""
    order: str = "TZC"
    """Of a TIFF's pages, with the slowest first."""
    times: int = 1
    """The frames are so many volumes, one after another. See also `Picture.times`."""
    spacing: tuple[float | None, float | None, float | None] = None, None, None
    """From one pixel to the next along z, y and x."""
    unit: str = ""
    interval: float | None = None
    time_unit: str = "s"
    bands: Bands | None = None
    world: Space | None = None
    """The position on a map, or in a scanner."""

    def moved(self, motion: Motion) -> "Axes":
        times, interval, depth = self.times, self.interval, motion.before[Z] // self.times
        scale, shift = motion.along_depth()
        if times > 1 and (scale, shift, motion.after[Z]) != (1, 0, motion.before[Z]):
            # The frames were cut or turned with no regard to volumes, so they are a mere sequence now.
            times, interval = motion.after[Z], interval / abs(scale) if interval and depth == 1 else None
            motion, scale = motion._replace(ops=()), 1
        (a, b, _), (c, d, _), _ = motion.matrix
        area = abs(a * d - b * c)
        z, y, x = self.spacing
        if x and y:  # the lengths, in the input, of a step along each axis of the result
            y, x = abs(complex(b * x, a * y)) / area, abs(complex(d * x, c * y)) / area
        return replace(
            self,
            times=times,
            interval=interval,
            spacing=(z and z / abs(scale), y, x),
            bands=self.bands
            if all(isinstance(op, Window | Resample | Stencil) for op in motion.ops)
            else None,
            world=self.world and self.world.moved(motion),
        )


def axes_of(like: Picture[Any]) -> Axes:
    """Those of a picture that is to be written, less what no longer fits its pixels."""
    axes = like.space if isinstance(like.space, Axes) else Axes()
    count, *_, channels = like.pixels.shape
    if axes.bands and (axes.bands.count * like.times, axes.bands.dtype) != (channels, like.pixels.dtype.name):
        axes = replace(axes, bands=None)
    return axes if count % axes.times == 0 else replace(axes, times=count)


def extents(like: Picture[Any]) -> dict[str, int]:
    """The lengths of a picture's axes of time, depth and channels."""
    count, *_, channels = like.pixels.shape
    in_turn = axes_of(like).times
    return {"T": in_turn * like.times, "Z": count // in_turn, "C": channels // like.times}


def place(like: Picture[Any], time: int, z: int, depth: int) -> tuple[int, int]:
    """The frame that holds a plane, and the first of its channels."""
    if like.times > 1:
        return z, time * (like.pixels.shape[3] // like.times)
    return time * depth + z, 0
