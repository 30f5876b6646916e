"""The rows of a YOLO label file: a class, then a box, a polygon, an oriented box, or a box with keypoints."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import filterfalse
from typing import NamedTuple

from ..errors import PixmillError
from ..motion import Motion
from ..sources import Source
from ..sources.base import ANYONE
from .base import CLIPPED, DROPPED, HIDDEN, KEPT, Figure, check_single_frame, read_text, stem
from .shapes import Box, Mover, Point, Polygon

_BOX_SLACK, _POINT_SLACK = 0.1, 0.5
"""How far outside 0 to 1 a value may lie before it is taken for pixels or a mistake."""


@dataclass(frozen=True)
class Schema:
    """What data.yaml says of the rows."""

    names: dict[int, str]
    keypoints: int = 0
    dimensions: int = 3
    """With 3, each keypoint has a visibility."""
    flip_idx: tuple[int, ...] = ()
    task: str = ""


class Row(NamedTuple):
    kind: int
    values: list[float]


class YoloTicket(NamedTuple):
    schema: Schema
    file: tuple[str, int] | None
    mtime: int
    is_beside: bool
    """Whether the file lies next to its image, and not in a labels folder."""

    @property
    def version(self) -> object:
        schema = self.schema
        return self.file, self.mtime, schema.keypoints, schema.dimensions, schema.flip_idx, schema.task

    @property
    def member(self) -> str:
        return "txt"

    @property
    def mode(self) -> int:
        return ANYONE

    @property
    def is_present(self) -> bool:
        return bool(self.file)

    @property
    def is_positional(self) -> bool:
        return True

    def output(self, image: str) -> str:
        return label_name(image, self.is_beside)

    def load(self, source: Source) -> "YoloLabel":
        if not self.file:
            return YoloLabel(self.schema, [])
        return YoloLabel(self.schema, parse_rows(read_text(source, self.file[0]), self.file[0], self.schema))


def label_name(image: str, is_beside: bool) -> str:
    """As trainers find it: the last `images` folder becomes `labels`."""
    above, folder, below = f"/{stem(image)}.txt".rpartition("/images/")
    return (above + (folder if is_beside or not folder else "/labels/") + below)[1:]


def parse_rows(text: str, file: str, schema: Schema) -> list[Row]:
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if cells := row_cells(line):
                rows.append(_row(cells, schema))
        except PixmillError as error:
            raise PixmillError(f"{file}, line {number}: {error}") from None
    return rows


def row_cells(line: str) -> list[str]:
    """Commas are decimal marks where something else parts the numbers, and otherwise part them."""
    line = line.partition("#")[0].replace(";", " ").replace('"', "").replace("\x1a", "")
    if "," in line:
        is_decimal = "." not in line and ", " not in line and len(line.split()) > 1
        line = line.replace(",", "." if is_decimal else " ")
    return line.split()


def _row(cells: list[str], schema: Schema) -> Row:
    try:
        kind, *values = map(float, cells)
    except ValueError:
        kind, values = math.nan, []
    if not math.isfinite(kind + sum(values)):
        raise PixmillError(f"{next(filterfalse(_is_number, cells), cells[-1])[:40]!r} is not a number")
    if kind < 0 or not kind.is_integer():
        raise PixmillError(f"the class must be a whole number from 0; got {cells[0]}")
    points = values if len(values) > 4 else []
    if schema.keypoints:
        if len(values) != (expected := 4 + schema.keypoints * schema.dimensions):
            raise PixmillError(
                f"has {len(cells)} values, and kpt_shape in data.yaml calls for {expected + 1}"
            )
        points = values[4 :: schema.dimensions] + values[5 :: schema.dimensions]
        points = [value for value in points if value != -1]
    elif len(values) < 4 or len(values) % 2:
        raise PixmillError(
            f"has {len(cells)} values, but a box has 5 and a polygon an odd number from 7"
            + "; for keypoints, put kpt_shape in data.yaml" * (len(values) > 5)
        )
    if schema.keypoints or len(values) == 4:
        _check_range(values[:4], _BOX_SLACK)
        if min(values[2:4]) < 0:
            raise PixmillError("the box's width or height is negative")
    _check_range(points, _POINT_SLACK)
    return Row(int(kind), values)


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def _check_range(values: list[float], slack: float) -> None:
    for value in values:
        if not -slack <= value <= 1 + slack:
            raise PixmillError(f"{value:g} is not from 0 to 1; divide pixels by the image's width and height")


@dataclass
class YoloLabel:
    schema: Schema
    rows: list[Row]

    def moved(self, motion: Motion, tally: Counter[str]) -> "YoloLabel":
        check_single_frame(motion)
        mover, rows = Mover(motion, is_relative=True), []
        for kind, values in self.rows:
            is_box = self.schema.keypoints or len(values) == 4
            moved = self._box(values, mover, tally) if is_box else self._polygon(values, mover, tally)
            tally[KEPT if moved else DROPPED] += 1
            if moved:
                shares = [value for point in moved for value in _shares(point, motion)]
                if self.schema.keypoints:
                    shares += self._keypoints(values[4:], mover, motion, tally)
                rows.append(Row(kind, shares))
        return YoloLabel(self.schema, rows)

    def _box(self, values: list[float], mover: Mover, tally: Counter[str]) -> list[Point]:
        """Its centre and its size."""
        x, y, width, height = values[:4]
        whole = mover.box(x - width / 2, y - height / 2, width, height)
        if not (box := whole.within(mover.view)):
            return []
        tally[CLIPPED] += box != whole and not mover.view.holds(whole)
        left, top, right, bottom = box
        return [((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top)]

    def _polygon(self, values: list[float], mover: Mover, tally: Counter[str]) -> list[Point]:
        whole = mover.polygon(values)
        if not (polygon := whole.within(mover.view)):
            return []
        if polygon is not whole:
            tally[CLIPPED] += 1
            if self.schema.task == "obb" or (not self.schema.task and whole.is_parallelogram):
                polygon = polygon.with_four_corners()
        return polygon.points

    def _keypoints(
        self, values: list[float], mover: Mover, motion: Motion, tally: Counter[str]
    ) -> list[float]:
        dimensions, moved = self.schema.dimensions, []
        points = self._labelled(values)
        for index in self.schema.flip_idx if motion.is_mirror else range(len(points)):
            before = points[index]
            if after := before and mover.point(*before):
                moved += [*_shares(after, motion), *values[index * dimensions + 2 : (index + 1) * dimensions]]
            else:
                tally[HIDDEN] += bool(before)
                moved += [-1.0 if values[index * dimensions] == -1 else 0.0] * 2 + [0.0] * (dimensions - 2)
        return moved

    def _labelled(self, values: list[float]) -> list[Point | None]:
        """Without a visibility, `0 0` and `-1 -1` stand for no point."""
        step = self.schema.dimensions
        points = list(zip(values[::step], values[1::step], strict=True))
        seen = values[2::3] if step == 3 else [point not in ((0, 0), (-1, -1)) for point in points]
        return [point if is_seen > 0 else None for point, is_seen in zip(points, seen, strict=True)]

    @property
    def has_objects(self) -> bool:
        return bool(self.rows)

    def encoded(self) -> bytes:
        lines = (" ".join([str(kind), *map(_spelled, values)]) + "\n" for kind, values in self.rows)
        return "".join(lines).encode()

    def figures(self, width: int, height: int) -> list[Figure]:
        figures = []
        for kind, values in self.rows:
            figures.append(figure := Figure(self.schema.names.get(kind, str(kind)), kind))
            if self.schema.keypoints or len(values) == 4:
                x, y, half_x, half_y = values[0], values[1], values[2] / 2, values[3] / 2
                figure.box = Box(
                    (x - half_x) * width, (y - half_y) * height, (x + half_x) * width, (y + half_y) * height
                )
                figure.keypoints = [
                    at and (at[0] * width, at[1] * height) for at in self._labelled(values[4:])
                ]
            else:
                figure.outlines = [
                    Polygon([x * width for x in values[::2]], [y * height for y in values[1::2]])
                ]
        return figures


def _shares(point: Point, motion: Motion) -> Point:
    return min(max(0.0, point[0] / motion.after[2]), 1), min(max(0.0, point[1] / motion.after[1]), 1)


def _spelled(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")
