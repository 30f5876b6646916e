"""Where a chain takes the positions in one sample: all its operations, folded into one transform."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.geometry import FILL, Array, Integers, X, Y, Z
from ..kernels.ops import Form, Op
from .errors import PixmillError

_IN_PLANE = [0, 1, 3]
"""Where x, y and 1 are in an operation's transform."""
_UNDONE_BY = {6: 8, 8: 6}
"""The other orientations undo themselves."""


class Turn(NamedTuple):
    """An input's EXIF orientation, which its labels were drawn before or after."""

    orientation: int = 1
    is_applied: bool = True
    drawn_on: str | None = None
    """What --drawn-on says."""

    def readings(self) -> dict[str, int]:
        """For what is drawn on either, the orientation that takes it to the pixels as they were read."""
        if self.is_applied:
            return {"upright": 1, "stored": self.orientation}
        return {"upright": _UNDONE_BY.get(self.orientation, self.orientation), "stored": 1}

    def as_told(self, label: str) -> int:
        """The reading of a label that fits both."""
        if not self.drawn_on:
            raise PixmillError(
                f"has EXIF orientation {self.orientation}, and {label} does not show "
                "whether its annotations were drawn before or after that turn; "
                "add --drawn-on stored or --drawn-on upright"
            )
        return self.readings()[self.drawn_on]

    @property
    def is_ignored(self) -> bool:
        """Then labels that are otherwise taken to be upright may well be drawn on the stored pixels."""
        return self.orientation != 1 and not self.is_applied


NO_TURN = Turn()


class Motion(NamedTuple):
    before: list[int]
    after: list[int]
    """The `(z, y, x)` sizes of the input, as it was read, and of the result."""
    matrix: list[list[float]]
    """3x3, from `(x, y, 1)` in the input to the result. Pixel `i` spans `i` to `i + 1`."""
    view: list[float]
    """The left, top, right and bottom of what shows the input in the result. The rest is padding."""
    ops: Sequence[Op]
    row: int
    """The sample's, in the operations."""
    along_depth: Sequence[float] = (1, 0)
    """The scale and the shift that take z as `matrix` takes x and y."""
    copy: int = 0
    tile: str = ""
    """What a tile adds to its input's name, such as `_640_0`."""
    turn: Turn = NO_TURN

    @property
    def is_mirror(self) -> bool:
        """Whether left and right change places. Two flips make a half turn, which is no mirror."""
        (a, b, _), (c, d, _), _ = self.matrix
        return a * d - b * c < 0

    def sources(self, axis: int) -> Integers:
        """The input pixel that each result pixel takes by nearest neighbour, or FILL."""
        taken = np.arange(self.before[axis])
        for op in self.ops:
            picks = op.picks(self.row, axis, len(taken))
            taken = np.where((picks >= 0) & (picks < len(taken)), taken.take(picks, mode="clip"), FILL)
        return taken

    def carry(self, values: Array, fill: int = 0) -> Array:
        """Move `[D, H, W, ...]` values as the pixels move, without ever mixing two."""
        sources = [self.sources(axis) for axis in (Z, Y, X)]
        spans = list(map(_span, sources))
        values = values[tuple(spans)]  # a tile needs little of its mask
        for axis in (Z, X, Y):  # columns are the slow part, and rows are often added
            values = values.take(sources[axis] - spans[axis].start, axis, mode="clip")  # the quickest mode
            values[(slice(None),) * axis + (sources[axis] == FILL,)] = fill
        return values


def motions(ops: Sequence[Op], forms: Sequence[Form], copies: list[int], tiles: list[str]) -> list[Motion]:
    """For each sample. `forms` are the batch's before the first operation, and after each."""
    count = len(forms[0].sizes)
    matrices = np.broadcast_to(np.eye(4), (count, 4, 4))
    low, high = np.zeros((count, 2)), forms[0].sizes[:, :Z:-1]
    for op, before, after in zip(ops, forms, forms[1:], strict=False):
        transforms = op.transform(before.sizes)
        matrices = transforms @ matrices
        corners = transforms[:, :2, _IN_PLANE] @ _corners(low, high)
        low, high = np.maximum(corners.min(axis=2), 0), np.minimum(corners.max(axis=2), after.sizes[:, :Z:-1])
        high = np.maximum(low, high)
    in_plane = matrices[:, _IN_PLANE][:, :, _IN_PLANE]
    columns = forms[0].sizes, forms[-1].sizes, in_plane, np.hstack([low, high]), matrices[:, 2, 2:]
    rows = enumerate(zip(*(column.tolist() for column in columns), strict=True))
    return [
        Motion(before, after, matrix, view, ops, row, along_depth, copies[row], tiles[row])
        for row, (before, after, matrix, view, along_depth) in rows
    ]


def _span(sources: Integers) -> slice:
    """Of one pixel, where all is padding."""
    last = max(int(sources.max()), 0)
    return slice(int(sources.min(where=sources != FILL, initial=last)), last + 1)


def _corners(low: Array, high: Array) -> Array:
    """`[N, 3, 4]`: each box's corners as columns of `(x, y, 1)`."""
    is_high = np.array([[False, True, False, True], [False, False, True, True]])
    points = np.where(is_high, high[..., None], low[..., None])
    return np.concatenate([points, np.ones((len(points), 1, 4))], axis=1)
