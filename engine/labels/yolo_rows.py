"""The rows of a YOLO file: a class, a box with any keypoints or a polygon, then any confidence and track."""

import math
from dataclasses import dataclass
from itertools import cycle, filterfalse
from operator import truediv
from typing import Any, NamedTuple

from ..errors import PixmillError
from .objects import Keypoint, Object
from .shapes import Point, Polygon, Rectangle

_BOX_SLACK, _POINT_SLACK = 0.1, 0.5
"""How far outside 0 to 1 a value may lie before it is taken for pixels or a mistake."""
_HIDDEN = -0.001
"""Ultralytics hides a keypoint without a visibility only if it is negative, and accepts down to -0.01."""
_UNDECLARED_KEYPOINTS = -1
"""In place of a count of extra columns, for a row that may be a box with keypoints."""
_TELLING_ROWS, _POINT_GAP = 4, 0.02


@dataclass(frozen=True)
class Schema:
    """What data.yaml, or a list of classes, says of the rows."""

    names: dict[int, str]
    keypoints: int = 0
    dimensions: int = 3
    """With 3, each keypoint has a visibility."""
    flip_idx: tuple[int, ...] = ()
    task: str = ""
    count: int = 0
    """Of the classes, where no list of names gives it."""
    has_tracks: bool = False
    """Whether other files of the set show that rows end in a confidence and a track."""

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        """As `LabelSet` has them. Keypoints get names that tell their twins."""
        twins = enumerate(self.flip_idx or range(self.keypoints))
        points = [
            f"point_{n}" if n == twin else f"left_{n}" if n < twin else f"right_{twin}" for n, twin in twins
        ]
        numbers = range(self.count) or sorted(self.names)
        return {self.names.get(n, str(n)): {"keypoints": points} if points else {} for n in numbers}

    @property
    def legend(self) -> dict[str, object]:
        """As a data.yaml has it."""
        legend: dict[str, object] = {"names": self.names}
        if self.keypoints:
            legend["kpt_shape"] = self.keypoints, self.dimensions
        return legend | {key: value for key in ("flip_idx", "task") if (value := getattr(self, key))}

    def has_class(self, kind: int) -> bool:
        return kind < self.count if self.count else kind in self.names or not self.names


class Row(NamedTuple):
    kind: int
    object: Object
    extras: list[str]
    """A confidence, a track or both, as they were written."""


def row_cells(line: str) -> list[str]:
    """Commas are decimal marks where something else parts the numbers, and otherwise part them."""
    line = line.partition("#")[0].replace(";", " ").replace('"', "").replace("\x1a", "")
    if "," in line:
        is_decimal = "." not in line and ", " not in line and len(line.split()) > 1
        line = line.replace(",", "." if is_decimal else " ")
    return line.split()


def parse_rows(text: str, file: str, schema: Schema) -> list[Row]:
    """Positions are shares of the picture."""
    lines, rows, number = [], [], 0
    try:
        for number, line in enumerate(text.splitlines(), 1):
            if cells := row_cells(line):
                kind, values = _numbers(cells, schema)
                lines.append((number, cells, kind, values, _extra_counts(values, schema)))
        settled = {counts[0] for *_, counts in lines if len(counts) == 1}
        settled = settled or ({2} if schema.has_tracks else set())
        for number, cells, kind, values, counts in lines:  # noqa: B007  (the error names the line)
            end = len(values) - (counts[0] if counts == [0] else _choose(counts, settled, len(values)))
            rows.append(Row(kind, _object(values[:end], schema), cells[end + 1 :]))
    except PixmillError as error:
        raise PixmillError(f"{file}, line {number}: {error}") from None
    return rows


def _numbers(cells: list[str], schema: Schema) -> tuple[int, list[float]]:
    try:
        kind, *values = map(float, cells)
    except ValueError:
        kind, values = math.nan, []
    if not math.isfinite(kind + sum(values)):
        raise PixmillError(f"{next(filterfalse(_is_number, cells), cells[-1])[:40]!r} is not a number")
    if kind < 0 or not kind.is_integer():
        raise PixmillError(f"the class must be a whole number from 0; got {cells[0]}")
    if not schema.has_class(int(kind)):
        raise PixmillError(f"class {kind:.0f} has no name; add it to the set's list of classes")
    return int(kind), values


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def _extra_counts(values: list[float], schema: Schema) -> list[int]:
    """Each number of columns that may follow the positions in this row."""
    length, task = len(values), schema.task
    if schema.keypoints:
        expected = 4 + schema.keypoints * schema.dimensions
        has_visibilities = length == 4 + 3 * schema.keypoints and set(values[6::3]) <= {0, 1, 2}
        if length != expected and (
            length < expected or has_visibilities or not _are_extras(values[expected:])
        ):
            raise PixmillError(
                f"has {length + 1} values, and kpt_shape in data.yaml calls for {expected + 1}"
            )
        return [length - expected]
    if length == 4:
        return [0]
    if length < 4 or (length % 2 and not _are_extras(values[-1:])) or (task == "obb" and length == 5):
        raise PixmillError(
            f"has {length + 1} values, but a box has 5, an oriented box 9 and a polygon an odd number "
            "from 7, before any confidence and track; for keypoints, put kpt_shape in data.yaml"
        )
    if length % 2:
        counts = [1]
    elif not _are_extras(values[-2:]):
        counts = [0]
    elif values[-1] not in (0, 1) or (task, length) in (("detect", 6), ("obb", 10)):
        counts = [2]
    elif length == 6 and (task == "segment" or not _is_box(values)):
        counts = [0]
    else:  # a last corner on the picture's edge, or track 0 or 1
        counts = [0, 2]
    is_triples = length > 6 and length % 3 == 1 and all(0 <= value <= 2 for value in values[6::3])
    if is_triples and counts[0] and task not in ("segment", "obb"):
        counts.append(_UNDECLARED_KEYPOINTS)
    return counts


def _are_extras(values: list[float]) -> bool:
    """A confidence is from 0 to 1. A track is a whole number, and -1 stands for none."""
    is_confidence, is_track = 0 <= values[0] <= 1, values[-1] >= -1 and values[-1].is_integer()
    return is_confidence or is_track if len(values) == 1 else len(values) == 2 and is_confidence and is_track


def _is_box(values: list[float]) -> bool:
    return all(0 < size / 2 <= min(at, 1 - at) + _BOX_SLACK for at, size in (values[0:3:2], values[1:4:2]))


def _choose(counts: list[int], settled: set[int], length: int) -> int:
    """A row has as many extra columns as those of its file that can be read in one way only."""
    fitting = [count for count in counts if count in settled] or counts
    if len(fitting) == 1:
        return fitting[0]
    if _UNDECLARED_KEYPOINTS in fitting:
        raise PixmillError(
            "could be a box with keypoints, or a polygon with a confidence or track; "
            "put kpt_shape in data.yaml, or else task: segment or task: obb"
        )
    if length == 6:
        raise PixmillError(
            "could be a box with a confidence and a track, or a triangle; "
            "put task: detect or task: segment in data.yaml"
        )
    return 0  # clipping leaves many a polygon with its last corner on the edge


def show_tracks(rows: list[Row]) -> bool:
    """Whether a set's rows end in tracks. After a polygon, track 0 or 1 looks like a corner on the edge."""
    if any(len(row.extras) == 2 for row in rows):
        return True
    rows = [row for row in rows if not row.extras]  # a frame without tracks has a confidence alone
    outlines = [row.object.polygons[0].ys for row in rows if row.object.polygons]
    if len(outlines) < max(len(rows), _TELLING_ROWS) or any(ys[-1] not in (0, 1) for ys in outlines):
        return False
    # What the picture's edge cuts off leaves a side along it, and not a lone corner.
    spikes = sum(min(abs(ys[0] - ys[-1]), abs(ys[-2] - ys[-1])) > _POINT_GAP for ys in outlines)
    return 2 * spikes > len(outlines)


def _object(values: list[float], schema: Schema) -> Object:
    if len(values) > 4 and not schema.keypoints:
        _check_range(values, _POINT_SLACK)
        is_quadrilateral = schema.task == "obb" or (len(values) == 8 and schema.task != "segment")
        return Object(polygons=[Polygon(values[::2], values[1::2])], is_quadrilateral=is_quadrilateral)
    x, y, width, height = box = values[:4]
    _check_range(box, _BOX_SLACK)
    if width < 0 or height < 0:
        raise PixmillError("the box's width or height is negative")
    found = Object(Rectangle(x - width / 2, y - height / 2, width, height))
    if schema.keypoints:
        found.keypoints, found.twins = _keypoints(values[4:], schema.dimensions), schema.flip_idx
    return found


def _keypoints(values: list[float], dimensions: int) -> list[Keypoint]:
    """Without a visibility, `0 0` and a negative value stand for no point."""
    xs, ys = values[::dimensions], values[1::dimensions]
    _check_range([value for value in xs + ys if value != -1], _POINT_SLACK)
    if dimensions == 3:
        return list(zip(xs, ys, values[2::3], strict=True))
    return [(x, y, 2 * (min(x, y) >= 0 < x + y)) for x, y in zip(xs, ys, strict=True)]


def _check_range(values: list[float], slack: float) -> None:
    for value in values:
        if not -slack <= value <= 1 + slack:
            raise PixmillError(f"{value:g} is not from 0 to 1; divide pixels by the image's width and height")


def row_text(row: Row, size: Point, schema: Schema) -> str:
    """`size` is the picture's, in the units of the row's positions."""
    if box := row.object.box:
        left, top, width, height, _ = box
        values = _shares([(left + (left + width)) / 2, (top + (top + height)) / 2, width, height], size)
    else:
        values = _shares(row.object.polygons[0].flat, size)
    for point in row.object.keypoints:
        values += _keypoint_values(point, size, schema.dimensions)
    cells = [f"{value:.6f}".rstrip("0").rstrip(".") for value in values]
    return " ".join([str(row.kind), *cells, *row.extras]) + "\n"


def _keypoint_values(point: Keypoint | None, size: Point, dimensions: int) -> list[float]:
    if point and point[2] > 0:
        return [*_shares(list(point[:2]), size), *point[2:dimensions]]
    if dimensions == 2:
        return list(point[:2]) if point else [_HIDDEN, _HIDDEN]
    return [-1, -1, 0] if point and point[0] == -1 else [0, 0, 0]


def _shares(flat: list[float], size: Point) -> list[float]:
    return [0 if share <= 0 else 1 if share > 1 else share for share in map(truediv, flat, cycle(size))]
