"""A labelled object, whatever its format, and the one place where it is moved, clipped and dropped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import atan2, degrees, floor, inf
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ...kernels.geometry import Array
from ..codecs.orientation import upright
from ..errors import PixmillError
from ..motion import Motion
from ..settings import Settings
from .base import CLIPPED, DROPPED, HIDDEN, KEPT, Figure, check_single_frame
from .shapes import Box, Point, Polygon, Rectangle

if TYPE_CHECKING:
    from .run_lengths import RunLengths

Keypoint: TypeAlias = tuple[float, float, float]
"""With its visibility. If that is 0 or less there is no point, and `x` and `y` are the file's mark for it."""

_ROUNDING = 0.999
"""An object that is left with exactly the least share stays, however its areas were rounded."""


@dataclass
class Object:
    box: Rectangle | None = None
    polygons: Sequence[Polygon] = ()
    is_quadrilateral: bool = False
    """Whether its polygon must keep four corners, as an oriented box must."""
    mask: "RunLengths | None" = None
    area: float | None = None
    keypoints: Sequence[Keypoint | None] = ()
    """None for one that has left the picture."""
    twins: tuple[int, ...] = ()
    """For each keypoint, the one that a mirror makes of it."""
    lines: Sequence[Polygon] = ()
    """Open ones, such as a lane's."""

    @property
    def outlines(self) -> list[Polygon]:
        """What shows its extent best."""
        if self.polygons:
            return list(self.polygons)
        box = self.mask.bounds if self.mask else self.box
        return [box.corners] if box else []

    @property
    def bounds(self) -> Box | None:
        if self.box and not (self.box.angle or self.polygons or self.mask):
            left, top, width, height, _ = self.box
            return Box(left, top, left + width, top + height)
        if outlines := self.outlines or list(self.lines):
            return Polygon.joined(outlines).bounds
        points = [point[:2] for point in self.keypoints if point and point[2] > 0]
        return Polygon.through(points).bounds if points else None

    def figure(self, name: str, shade: int, scale: Point = (1, 1)) -> Figure:
        figure = Figure(name, shade, outlines=[each.scaled(*scale) for each in self.polygons])
        if self.box and self.box.angle:
            figure.outlines.append(self.box.corners.scaled(*scale))
        elif self.box:
            figure.box = self.box.corners.scaled(*scale).bounds
        there_and_back = (Polygon(xs + xs[::-1], ys + ys[::-1]) for xs, ys in self.lines)
        figure.outlines += (each.scaled(*scale) for each in there_and_back)
        if self.mask:
            figure.region = self.mask.decoded() > 0
        figure.keypoints = [
            (at[0] * scale[0], at[1] * scale[1]) if at and at[2] > 0 else None for at in self.keypoints
        ]
        return figure


class Objects(list[Object]):
    """Those of one image, of which each tile wants a few."""

    @cached_property
    def bounds(self) -> Array:
        """`[4, N]`: left, top, right and bottom. An object without a place is everywhere."""
        everywhere = -inf, -inf, inf, inf
        return np.array([each.bounds or everywhere for each in self], float).reshape(-1, 4).T


def least_visible(settings: Settings) -> float:
    """The share of an object that must be left. Without a cut, none is too small."""
    return settings.options.min_visible if settings.chain.may_cut else 0


class Mover:
    """Takes objects to the pixels of one result, and counts what becomes of them. It changes none in place.

    `unit` is the size of a position's unit in the input's pixels. `orientation` turns positions as EXIF
    would, to fit the pixels as they were read. With `decimals`, polygons are rounded. With `trims`, boxes
    never reach over the edge, not even by a hair, and those without area go.
    """

    def __init__(
        self,
        motion: Motion,
        tally: Counter[str],
        min_visible: float,
        *,
        unit: Point = (1, 1),
        orientation: int = 1,
        decimals: int = 0,
        trims: bool = False,
    ) -> None:
        check_single_frame(motion)
        self._motion, self._tally, self._min_visible = motion, tally, min_visible
        self._unit, self._orientation, self._trims = unit, orientation, trims
        self._parts = 10.0**decimals if decimals else 0
        _, height, width = motion.before
        self._input = Box(0, 0, height, width) if orientation >= 5 else Box(0, 0, width, height)
        matrix = motion.matrix
        if orientation != 1:
            matrix = (np.array(matrix) @ _to_upright(orientation, width, height)).tolist()
        (a, b, x), (c, d, y), _ = matrix
        a, b, c, d = a * unit[0], b * unit[1], c * unit[0], d * unit[1]
        self._matrix, self._determinant = (a, b, x, c, d, y), a * d - b * c
        self._is_upright = not (b or c)
        self._is_tilted = bool((b or c) and (a or d))
        self._view, self._repeated_by = Box(*motion.view), motion.repeated_by
        self._edges = [edge for frame in motion.frames for edge in Polygon(*frame).edges]

    @property
    def is_mirror(self) -> bool:
        return self._determinant < 0

    def _visible(self, polygon: Polygon) -> Polygon | None:
        """Itself if all of it shows."""
        part = polygon.behind(self._edges) if self._edges else polygon
        return part and part.within(self._view)

    def _view_in_input(self) -> Box:
        """With a pixel to spare."""
        (a, b, x, c, d, y), (left, top, right, bottom) = self._matrix, self._view
        corners = Rectangle(left - 1 - x, top - 1 - y, right - left + 2, bottom - top + 2).corners.points
        back = Polygon.through([(d * x - b * y, a * y - c * x) for x, y in corners])
        return back.scaled(1 / self._determinant, 1 / self._determinant).bounds

    def near(self, objects: "Objects") -> Iterable[int]:
        """The numbers of the objects to move. Those that lie in other tiles only are not even counted."""
        if not self._motion.tile:
            return range(len(objects))
        (left, top, right, bottom), view = objects.bounds, self._view_in_input()
        is_outside = (right < view.left) | (left > view.right) | (bottom < view.top) | (top > view.bottom)
        return list(np.flatnonzero(~is_outside).tolist())

    def move(self, given: Object, is_wanted: bool = True) -> Object | None:
        """None if too little of it is left, or its class is not wanted."""
        if self._repeated_by and is_wanted:
            raise PixmillError(
                f"pad: border={self._repeated_by} would show its objects again without their labels; "
                "use border=constant or clamp"
            )
        moved = self._move(given) if is_wanted else None
        self._tally[KEPT if moved else DROPPED] += 1
        return moved

    def _move(self, given: Object) -> Object | None:
        box, box_share = self._box(given.box) if given.box else (None, 1)
        moved, share = Object(box, (), given.is_quadrilateral, twins=given.twins), box_share
        if share and given.polygons:
            share = self._move_polygons(given.polygons, moved)
        if given.lines:
            share = self._move_lines(given.lines, moved)
        if share and given.mask:
            share = self._move_mask(given.mask, moved, is_box_clipped=box_share != 1)
        elif given.area is not None:
            moved.area = given.area * abs(self._determinant) * share
        least = self._min_visible
        if not share or (share < least and share < least * self._share_inside(given) * _ROUNDING):
            return None
        if given.keypoints:
            moved.keypoints = self._keypoints(given)
            if not (moved.box or moved.bounds) and any(point and any(point) for point in given.keypoints):
                return None
        # The corners of a tilted box may leave the picture while all that it was drawn around stays.
        if share != 1 or (box_share != 1 and not self._is_tilted):
            self._tally[CLIPPED] += 1
        return moved

    def _move_polygons(self, given: Sequence[Polygon], moved: Object) -> float:
        """Into `moved`. Returns the share that is left."""
        wholes = list(map(self._rounded_polygon, given))
        parts = [part for whole in wholes if (part := self._visible(whole))]
        if not parts:
            return 0
        if moved.box and (parts != wholes or self._is_tilted):
            moved.box = Rectangle.around(Polygon.joined(parts), moved.box.angle)
        if parts == wholes:
            moved.polygons = parts
            return 1
        moved.polygons = [self._tidied(part, moved.is_quadrilateral) for part in parts]
        area, whole_area = _area(parts), _area(wholes)
        return area / whole_area if area and whole_area else 1

    def _move_lines(self, given: Sequence[Polygon], moved: Object) -> float:
        """Into `moved`. A line has no area to be judged by, so any part of it is enough."""
        wholes, edges = (
            list(map(self._polygon, given)),
            [*self._edges, *Rectangle.of(self._view).corners.edges],
        )
        moved.lines = [part for whole in wholes for part in whole.stretches_behind(edges)]
        if moved.lines and moved.lines != wholes:
            self._tally[CLIPPED] += 1
        return 1 if moved.lines and self._view.area else 0

    def _move_mask(self, given: "RunLengths", moved: Object, is_box_clipped: bool) -> float:
        """Into `moved`. Returns the share that is left."""
        pixels = upright(given.decoded()[..., None], self._orientation)[None, ..., 0]
        moved.mask = given.with_pixels(self._motion.carry(pixels, repeats=False)[0])
        moved.area = area = moved.mask.area
        if not area:
            return 0
        if moved.box and (is_box_clipped or self._is_tilted):
            moved.box = moved.mask.bounds
        _, share = self._box(given.bounds)
        return 1 if share == 1 else area / (given.area * abs(self._determinant))

    def _box(self, given: Rectangle) -> tuple[Rectangle | None, float]:
        """What is left of it, and which share that is."""
        left, top, width, height, angle = given
        if angle or self._edges or not self._is_upright:
            corners = self._polygon(given.corners)
            if (self._trims and not (width and height)) or not (part := self._visible(corners)):
                return None, 0
            share = 1 if part is corners else part.area / corners.area
            return Rectangle.around(part, self._angle(given)), share
        a, _, x, _, d, y = self._matrix
        left = (left + width if a < 0 else left) * a + x
        top = (top + height if d < 0 else top) * d + y
        whole = Box(left, top, left + width * abs(a), top + height * abs(d))
        is_inside = self._view.holds(whole)
        if not (box := whole if is_inside and not self._trims else whole.within(self._view)):
            return None, 0
        return Rectangle.of(box), 1 if is_inside else box.area / whole.area

    def _angle(self, given: Rectangle) -> float:
        """A stretch skews a turned box, so it follows its longer side. An upright box stays upright."""
        if not given.angle:
            return 0
        a, b, _, c, d, _ = self._matrix
        side = 90 if given.height > given.width else 0
        (x,), (y,) = Polygon([1], [0]).turned(given.angle + side)
        return (degrees(atan2(c * x + d * y, a * x + b * y)) - side) % 360

    def _polygon(self, given: Polygon) -> Polygon:
        (a, b, shift_x, c, d, shift_y), (xs, ys) = self._matrix, given
        if self._is_upright:
            return Polygon([x * a + shift_x for x in xs], [y * d + shift_y for y in ys])
        return Polygon.through([(x * a + y * b + shift_x, x * c + y * d + shift_y) for x, y in given.points])

    def _rounded_polygon(self, given: Polygon) -> Polygon:
        """In one pass, as polygons hold most of a file's numbers. They are too short for NumPy to pay."""
        if not (self._parts and self._is_upright):
            return self._tidied(self._polygon(given))
        (a, _, shift_x, _, d, shift_y), (xs, ys), parts = self._matrix, given, self._parts
        a, shift_x, d, shift_y = a * parts, shift_x * parts + 0.5, d * parts, shift_y * parts + 0.5
        return Polygon(
            [floor(x * a + shift_x) / parts for x in xs], [floor(y * d + shift_y) / parts for y in ys]
        )

    def _tidied(self, polygon: Polygon, is_quadrilateral: bool = False) -> Polygon:
        if is_quadrilateral:
            polygon = polygon.with_four_corners()
        return Polygon(*(rounded(each, self._parts) for each in polygon)) if self._parts else polygon

    def _share_inside(self, given: Object) -> float:
        """Of the input, which a label may overhang to begin with."""
        wholes = [each.scaled(*self._unit) for each in given.outlines]
        return _area([part for each in wholes if (part := each.within(self._input))]) / (_area(wholes) or 1)

    def _keypoints(self, given: Object) -> list[Keypoint | None]:
        points, (a, b, shift_x, c, d, shift_y) = list(given.keypoints), self._matrix
        if self.is_mirror and len(points) > 1:
            if len(given.twins) == len(points):
                points = [points[twin] for twin in given.twins]
            elif any(point and point[2] for point in points):
                raise PixmillError(
                    f"a flip must swap left and right, so its category must name its {len(points)} keypoints"
                )
        for number, point in enumerate(points):
            if point and point[2] > 0:
                x, y = point[0] * a + point[1] * b + shift_x, point[0] * c + point[1] * d + shift_y
                is_inside = self._view.holds((x, y, x, y)) and all(edge.holds(x, y) for edge in self._edges)
                points[number] = (x, y, point[2]) if is_inside else None
                self._tally[HIDDEN] += not is_inside
        return points


def rounded(values: Sequence[float], parts: float) -> list[float]:
    """To a multiple of `1 / parts`, several times as fast as `round`."""
    return [floor(value * parts + 0.5) / parts for value in values]


def _area(polygons: list[Polygon]) -> float:
    return sum(polygon.area for polygon in polygons)


def _to_upright(orientation: int, width: int, height: int) -> list[list[int]]:
    """The matrix of `upright`, for a picture that has this size afterwards."""
    x, y = ([0, 1, 0], [1, 0, 0]) if orientation >= 5 else ([1, 0, 0], [0, 1, 0])
    if orientation in (2, 3, 6, 7):
        x = [-x[0], -x[1], width]
    if orientation in (3, 4, 7, 8):
        y = [-y[0], -y[1], height]
    return [x, y, [0, 0, 1]]
