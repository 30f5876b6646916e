"""What a scientific file says of its axes: their meaning, the size of a pixel, and where they lie."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal, NamedTuple, Protocol

from ...kernels.geometry import Z
from ...kernels.ops import Op, done_to
from ..motion import Motion
from .formats import Format
from .picture import Picture

MILLIMETRES = {"m": 1e3, "inch": 25.4, "cm": 10.0, "mm": 1.0, "µm": 1e-3, "nm": 1e-6}
SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6}
_IMAGEJ_DISPLAY = "mode"
_GDAL_CALIBRATION = ("scale", "offset", "unittype")


class Item(NamedTuple):
    """Of GDAL's metadata."""

    attributes: dict[str, str]
    text: str


@dataclass(frozen=True)
class Channels:
    """What a file says of the channels of one volume."""

    count: int
    dtype: str
    per_page: int = 1
    is_rgb: bool | None = None
    names: tuple[str, ...] = ()
    imagej: dict[str, Any] = field(default_factory=dict)
    """Its display mode and calibration."""
    gdal: tuple[Item, ...] = ()

    def after(self, op: Op) -> "Channels":
        channels = self if op.keeps_levels else self.uncalibrated()
        if op.picked_channels is None:
            return channels
        return channels._picked([channel for channel in op.picked_channels if channel < self.count])

    def uncalibrated(self) -> "Channels":
        """Without what turns the levels into measurements."""
        return replace(
            self,
            imagej={key: value for key, value in self.imagej.items() if key == _IMAGEJ_DISPLAY},
            gdal=tuple(item for item in self.gdal if item.attributes.get("role") not in _GDAL_CALIBRATION),
        )

    def _picked(self, picks: list[int]) -> "Channels":
        return replace(
            self,
            count=len(picks),
            per_page=len(picks) if self.per_page > 1 else 1,
            is_rgb=None,
            names=tuple(self.names[pick] for pick in picks) if len(self.names) == self.count else (),
            gdal=tuple(
                item._replace(attributes=item.attributes | {"sample": str(number)})
                for number, pick in enumerate(picks)
                for item in self.gdal
                if item.attributes["sample"] == str(pick)
            ),
        )


class World(Protocol):
    def moved(self, motion: Motion) -> "World": ...

    def is_held_by(self, format: Format) -> bool: ...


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
    channels: Channels | None = None
    world: World | None = None
    """The position on a map, or in a scanner."""

    def moved(self, motion: Motion) -> "Axes":
        channels = self.channels and reduce(Channels.after, done_to(motion.ops, motion.row), self.channels)
        times, interval, depth = self.times, self.interval, motion.before[Z] // self.times
        scale, shift = motion.along_depth
        if times > 1 and (scale, shift, motion.after[Z]) != (1, 0, motion.before[Z]):
            # The frames were cut or turned with no regard to volumes, so they are a mere sequence now.
            times, interval = motion.after[Z], interval / abs(scale) if interval and depth == 1 else None
            motion, scale = motion._replace(along_depth=(1, 0)), 1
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
            channels=channels,
            world=self.world and self.world.moved(motion),
        )


def axes_of(like: Picture[Any]) -> Axes:
    """Those of a picture that is to be written, less what no longer fits its pixels."""
    axes = like.space if isinstance(like.space, Axes) else Axes()
    count, *_, channels = like.pixels.shape
    if axes.channels and axes.channels.count * like.times != channels:
        axes = replace(axes, channels=None)
    if axes.channels and axes.channels.dtype != like.pixels.dtype.name:
        axes = replace(axes, channels=axes.channels.uncalibrated())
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
