"""Where a chain takes the positions in one sample: all its operations, folded into one transform."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..kernels.geometry import FILL, Array, Integers, Part, Region, X, Y, Z, border_indices
from ..kernels.ops import Extend, Form, Op, Warp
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
    stored_size: tuple[int, int] | None = None
    """A clip's height and width before it is stretched and turned."""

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
    forms: Sequence[Form]
    row: int
    """The sample's, in the operations and in the batch's forms."""
    along_depth: Sequence[float] = (1, 0)
    """The scale and the shift that take z as `matrix` takes x and y."""
    copy: int = 0
    tile: str = ""
    """What a tile adds to its input's name, such as `_640_0`."""
    frames: Sequence[list[list[float]]] = ()
    """The xs and ys of each earlier view that a warp has slanted. The input shows only within them all."""
    turn: Turn = NO_TURN

    @property
    def is_still(self) -> bool:
        """Whether every position in the plane stays as it is."""
        return self.before[1:] == self.after[1:] and np.array_equal(self.matrix, np.eye(3))

    @property
    def is_mirror(self) -> bool:
        """Whether left and right change places. Two flips make a half turn, which is no mirror."""
        (a, b, _), (c, d, _), _ = self.matrix
        return a * d - b * c < 0

    @property
    def repeated_by(self) -> str | None:
        """The border whose margins show parts of the input a second time."""
        for op, given in zip(self.ops, self.forms, strict=False):
            if (
                isinstance(op, Extend)
                and op.border != "clamp"
                and (op.size[self.row] != given.sizes[self.row]).any()
            ):
                return op.border
        return None

    def carry(self, values: Array, fill: int = 0, repeats: bool = True) -> Array:
        """Move `[D, H, W, ...]` values as the pixels move, without ever mixing two.

        Without `repeats`, a border that shows the picture again counts as padding.
        """
        sizes = [form.sizes[self.row] for form in self.forms]
        return _Carrier(self.ops, sizes, self.row, values, fill, repeats).part(
            len(self.ops), [slice(None)] * 3
        )


class _Carrier(NamedTuple):
    """Between warps, each axis moves by itself."""

    ops: Sequence[Op]
    sizes: list[Array]
    """Before each operation."""
    row: int
    values: Array
    fill: int
    repeats: bool

    def part(self, stop: int, wanted: list[slice]) -> Array:
        """Of what the first `stop` operations give."""
        start = max((n + 1 for n, op in enumerate(self.ops[:stop]) if isinstance(op, Warp)), default=0)
        sources = [self._sources(axis, start, stop)[wanted[axis]] for axis in (Z, Y, X)]
        spans = list(map(_span, sources))  # a tile needs little of its mask
        values = self._warped(start - 1, spans) if start else self.values[tuple(spans)]
        for axis in (Z, X, Y):  # columns are the slow part, and rows are often added
            values = values.take(sources[axis] - spans[axis].start, axis, mode="clip")  # the quickest mode
            values[(slice(None),) * axis + (sources[axis] == FILL,)] = self.fill
        return values

    def _sources(self, axis: int, start: int, stop: int) -> Integers:
        """The pixel before those operations that each after them takes by nearest neighbour, or FILL."""
        taken = np.arange(self.sizes[start][axis])
        for op in self.ops[start:stop]:
            picks = op.picks(self.row, axis, len(taken))
            if isinstance(op, Extend) and self.repeats:
                picks = border_indices(picks, len(taken), op.border)
            taken = np.where((picks >= 0) & (picks < len(taken)), taken.take(picks, mode="clip"), FILL)
        return taken

    def _warped(self, number: int, spans: list[slice]) -> Array:
        warp, size = self.ops[number].take(np.array([self.row])), self.sizes[number]
        assert isinstance(warp, Warp)
        region = Region(*np.array([(span.start, span.stop) for span in spans]).T)
        reads = warp.reads(region[None], size[None])[0]
        values = np.ascontiguousarray(self.part(number, list(map(slice, reads.start, reads.stop))))
        pixels = values.reshape(*values.shape[:3], -1)
        warp = replace(warp, method="nearest", fill=np.full(pixels.shape[-1], self.fill).astype(values.dtype))
        return warp.on_cpu(Part(pixels, reads.start), size, region, 0).reshape(
            *region.size, *values.shape[3:]
        )


def motions(ops: Sequence[Op], forms: Sequence[Form], copies: list[int], tiles: list[str]) -> list[Motion]:
    """For each sample. `forms` are the batch's before the first operation, and after each."""
    count = len(forms[0].sizes)
    matrices = np.broadcast_to(np.eye(4), (count, 4, 4))
    low, high = np.zeros((count, 2)), forms[0].sizes[:, :Z:-1]
    slanted: list[tuple[Array, Array]] = []
    for op, before, after in zip(ops, forms, forms[1:], strict=False):
        transforms = op.transform(before.sizes)
        matrices, in_plane = transforms @ matrices, transforms[:, _IN_PLANE][:, :, _IN_PLANE]
        corners = in_plane @ _corners(low, high)
        slanted = [(is_slanted, in_plane @ earlier) for is_slanted, earlier in slanted]
        is_slanted = np.asarray(np.count_nonzero(in_plane[:, :2, :2], axis=(1, 2)) > 2)
        if is_slanted.any():
            slanted.append((is_slanted, corners))
        low = np.maximum(corners[:, :2].min(axis=2), 0)
        high = np.maximum(low, np.minimum(corners[:, :2].max(axis=2), after.sizes[:, :Z:-1]))
    frames: list[list[list[list[float]]]] = [[] for _ in range(count)]
    for is_slanted, corners in slanted:
        for row, frame in zip(np.flatnonzero(is_slanted), corners[is_slanted, :2].tolist(), strict=True):
            frames[row].append(frame)
    in_plane = matrices[:, _IN_PLANE][:, :, _IN_PLANE]
    columns = forms[0].sizes, forms[-1].sizes, in_plane, np.hstack([low, high]), matrices[:, 2, 2:]
    rows = enumerate(zip(*(column.tolist() for column in columns), strict=True))
    return [
        Motion(
            before, after, matrix, view, ops, forms, row, along_depth, copies[row], tiles[row], frames[row]
        )
        for row, (before, after, matrix, view, along_depth) in rows
    ]


def _span(sources: Integers) -> slice:
    """Of one pixel, where all is padding."""
    last = max(int(sources.max()), 0)
    return slice(int(sources.min(where=sources != FILL, initial=last)), last + 1)


def _corners(low: Array, high: Array) -> Array:
    """`[N, 3, 4]`: each box's corners, in turn, as columns of `(x, y, 1)`."""
    is_high = np.array([[False, True, True, False], [False, False, True, True]])
    points = np.where(is_high, high[..., None], low[..., None])
    return np.concatenate([points, np.ones((len(points), 1, 4))], axis=1)
