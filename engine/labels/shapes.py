"""Boxes, polygons and keypoints in a result's pixels, and what is left of them inside the picture."""

import math
from typing import NamedTuple, TypeAlias

from ..motion import Motion

Point: TypeAlias = tuple[float, float]

_SLIVER = 1e-3
"""In pixels. What only touches the edge may, by the rounding in its file, reach this far in."""
_SKEW = 0.02
"""How far the midpoints of an oriented box's diagonals may lie apart, as a share of its shorter side."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, xs: list[float], ys: list[float]) -> "Box":
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def holds(self, box: tuple[float, float, float, float]) -> bool:
        left, top, right, bottom = box
        return (
            self.left - _SLIVER <= left
            and self.top - _SLIVER <= top
            and right <= self.right + _SLIVER
            and bottom <= self.bottom + _SLIVER
        )

    def within(self, view: "Box") -> "Box | None":
        left, top = max(self.left, view.left), max(self.top, view.top)
        right, bottom = min(self.right, view.right), min(self.bottom, view.bottom)
        return Box(left, top, right, bottom) if right - left > _SLIVER < bottom - top else None


class Polygon(NamedTuple):
    xs: list[float]
    ys: list[float]

    @classmethod
    def through(cls, points: list[Point]) -> "Polygon":
        return cls([x for x, _ in points], [y for _, y in points])

    @property
    def points(self) -> list[Point]:
        return list(zip(self.xs, self.ys, strict=True))

    @property
    def bounds(self) -> Box:
        return Box.around(self.xs, self.ys)

    @property
    def area(self) -> float:
        xs, ys = self
        return abs(sum(xs[n - 1] * ys[n] - xs[n] * ys[n - 1] for n in range(len(xs)))) / 2

    @property
    def is_parallelogram(self) -> bool:
        """As an oriented box is, also after a resize that stretches it."""
        if len(self.xs) != 4:
            return False
        a, b, c, d = map(complex, *self)
        return abs(a + c - b - d) / 2 <= _SKEW * min(abs(a - b), abs(b - c)) + 1

    def within(self, view: Box) -> "Polygon | None":
        """Itself if it lies inside. Parts that the edge separates stay joined by a line along it."""
        bounds = self.bounds
        if view.holds(bounds):
            return self
        if not bounds.within(view):
            return None
        points = self.points
        for side, (limit, reach) in enumerate(zip(view, bounds, strict=True)):
            axis, inward = side % 2, 1 if side < 2 else -1
            if inward * (reach - limit) < 0:
                points = _cut(points, axis, limit, inward)
        clipped = Polygon.through(points)
        return clipped if clipped.area > _SLIVER and clipped.bounds.within(view) else None

    def with_four_corners(self) -> "Polygon":
        """For a convex one. The corners that span the least area go, or the longest side is halved."""
        points = self.points
        while len(points) > 4:
            spans = [
                Polygon.through([*points[-1:], *points, points[0]][n : n + 3]).area
                for n in range(len(points))
            ]
            del points[spans.index(min(spans))]
        if len(points) == 3:
            end = max(range(3), key=lambda n: math.dist(points[n - 1], points[n]))
            (x0, y0), (x1, y1) = points[end - 1], points[end]
            points.insert(end, ((x0 + x1) / 2, (y0 + y1) / 2))
        return Polygon.through(points)


def _cut(points: list[Point], axis: int, limit: float, inward: int) -> list[Point]:
    """One side of Sutherland and Hodgman's clipping. Of a run of points along it, only the ends stay."""
    kept: list[Point] = []
    for start, end in zip(points[-1:] + points[:-1], points, strict=True):
        before, after = inward * (start[axis] - limit), inward * (end[axis] - limit)
        if before * after < 0:
            across = start[1 - axis] + (end[1 - axis] - start[1 - axis]) * before / (before - after)
            kept.append((across, limit) if axis else (limit, across))
        if after >= 0:
            kept.append(end)
    is_on = [point[axis] == limit for point in kept]
    return [
        each for n, each in enumerate(kept) if not (is_on[n - 1] and is_on[n] and is_on[(n + 1) % len(kept)])
    ]


class Mover:
    """A motion for coordinates in pixels or, if `is_relative`, in shares of the input. It gives pixels."""

    def __init__(self, motion: Motion, is_relative: bool = False) -> None:
        (x_scale, _, x_shift), (_, y_scale, y_shift), _ = motion.matrix
        _, height, width = motion.before if is_relative else (1, 1, 1)
        self.view = Box(*motion.view)
        self._x, self._y = (x_scale * width, x_shift), (y_scale * height, y_shift)

    def box(self, left: float, top: float, width: float, height: float) -> Box:
        (x_scale, x_shift), (y_scale, y_shift) = self._x, self._y
        left = (left + width if x_scale < 0 else left) * x_scale + x_shift
        top = (top + height if y_scale < 0 else top) * y_scale + y_shift
        return Box(left, top, left + width * abs(x_scale), top + height * abs(y_scale))

    def polygon(self, flat: list[float]) -> Polygon:
        (x_scale, x_shift), (y_scale, y_shift) = self._x, self._y
        return Polygon(
            [x * x_scale + x_shift for x in flat[::2]], [y * y_scale + y_shift for y in flat[1::2]]
        )

    def point(self, x: float, y: float) -> Point | None:
        x, y = x * self._x[0] + self._x[1], y * self._y[0] + self._y[1]
        return (x, y) if self.view.holds(Box(x, y, x, y)) else None
