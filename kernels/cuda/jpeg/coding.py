"""What the decoder must be told of a file, so that it can lay out memory. Needs no GPU."""

from typing import NamedTuple

import numpy as np

GREY = 0x110000
SAMPLINGS = frozenset({GREY, 0x111111, 0x211111, 0x121111, 0x221111, 0x411111, 0x121212, 0x221212})
"""4:4:4, 4:2:2, 4:4:0, 4:2:0 and 4:1:1, and FFmpeg's ways of saying the first two."""


class Coding(NamedTuple):
    height: int
    """As stored, before `orientation` and `shrink`."""
    width: int
    sampling: int
    """A byte for each of Y, Cb and Cr, whose digits count its blocks across and down a unit."""
    is_progressive: bool
    orientation: int = 1
    """EXIF's, 1 to 8."""
    shrink: int = 1
    """1, 2, 4 or 8."""

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the result."""
        height, width = -(-self.height // self.shrink), -(-self.width // self.shrink)
        return (width, height) if self.orientation >= 5 else (height, width)


CODING = np.dtype([(name, "i4") for name in Coding._fields])
