"""Whether labels were drawn before or after their picture's EXIF turn."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..errors import PixmillError
from ..motion import Motion
from .objects import Object
from .shapes import Box

Readings: TypeAlias = dict[int, tuple[int, int]]
"""Each orientation that may fit the labels to the pixels, with the size that they were then drawn on."""

_OVERHANG = 2
"""In pixels. An object that reaches further over the edge was not drawn on a picture of that size."""


class Drawing(NamedTuple):
    """What a label file shows of the picture that it was made on."""

    file: str
    size: tuple[int, ...] | None
    objects: Sequence[Object]

    def orientation(self, motion: Motion, is_upright: bool) -> int:
        """With `is_upright`, only the stated size can show that it was drawn on the stored pixels."""
        readings = self.readings(motion)
        if is_upright and len(readings) > 1 and not motion.turn.is_ignored:
            return 1
        return self.choose(readings, motion)

    def readings(self, motion: Motion) -> Readings:
        """Those that agree with the stated size."""
        _, height, width = motion.before
        sizes = {
            key: (height, width) if key >= 5 else (width, height) for key in motion.turn.readings().values()
        }
        if stated := self.size:
            sizes = {key: size for key, size in sizes.items() if size == stated}
            if not sizes:
                raise PixmillError(
                    f"{self.file} has it as {stated[0]}x{stated[1]}, but it is {width}x{height}, "
                    "so its annotations would not fit"
                )
        return sizes

    def choose(self, readings: Readings, motion: Motion) -> int:
        """By where the objects fit, or else as --drawn-on says."""
        if len(readings) > 1 and any(each.bounds for each in self.objects):
            readings = {key: size for key, size in readings.items() if self._fits(*size)}
            if len(readings) != 1:
                return motion.turn.as_told(self.file)
        return min(readings)

    def _fits(self, width: int, height: int) -> bool:
        picture = Box(-_OVERHANG, -_OVERHANG, width + _OVERHANG, height + _OVERHANG)
        return all(picture.holds(each.bounds) for each in self.objects if each.bounds)
