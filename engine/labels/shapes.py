"""Boxes and polygons, and what is left of them inside a picture."""

import cmath
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]

_SLIVER = 1e-3
"""In pixels. What only touches the edge may, by the rounding in its file, reach this far in."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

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
        left, top, right, bottom = self
        if left < view.left or top < view.top or right > view.right or bottom > view.bottom:
            left, top = max(left, view.left), max(top, view.top)
            right, bottom = min(right, view.right), min(bottom, view.bottom)
        return Box(left, top, right, bottom) if right - left > _SLIVER < bottom - top else None


class Edge(NamedTuple):
    """A line, by its normal of length 1, which points into the picture."""

    x: float
    y: float
    offset: float

    def depth(self, x: float, y: float) -> float:
        return self.x * x + self.y * y + self.offset

    def holds(self, x: float, y: float) -> bool:
        return self.depth(x, y) >= -_SLIVER


class Polygon(NamedTuple):
    xs: list[float]
    ys: list[float]

    @classmethod
    def through(cls, points: list[Point]) -> "Polygon":
        return cls([x for x, _ in points], [y for _, y in points])

    @classmethod
    def joined(cls, polygons: list["Polygon"]) -> "Polygon":
        """All their corners."""
        return cls([x for xs, _ in polygons for x in xs], [y for _, ys in polygons for y in ys])

    @property
    def flat(self) -> list[float]:
        """`x y x y ...`, as files have it."""
        flat = self.xs + self.ys
        flat[::2], flat[1::2] = self
        return flat

    @property
    def points(self) -> list[Point]:
        return list(zip(self.xs, self.ys, strict=True))

    @property
    def bounds(self) -> Box:
        xs, ys = sorted(self.xs), sorted(self.ys)  # quicker than min and max
        return Box(xs[0], ys[0], xs[-1], ys[-1])

    @property
    def area(self) -> float:
        xs, ys = self
        return abs(sum(xs[n - 1] * ys[n] - xs[n] * ys[n - 1] for n in range(len(xs)))) / 2

    @property
    def edges(self) -> list[Edge]:
        """Of a convex one. Sides without length have none."""
        corners = list(map(complex, *self))
        sides = list(zip(corners[-1:] + corners[:-1], corners, strict=True))
        inward = 1j if sum((start.conjugate() * end).imag for start, end in sides) > 0 else -1j
        normals = [(start, inward * (end - start) / abs(end - start)) for start, end in sides if start != end]
        return [Edge(way.real, way.imag, -(way.conjugate() * at).real) for at, way in normals]

    def scaled(self, x_scale: float, y_scale: float) -> "Polygon":
        return Polygon([x * x_scale for x in self.xs], [y * y_scale for y in self.ys])

    def turned(self, degrees: float, centre: complex = 0) -> "Polygon":
        """Clockwise, as the picture is shown."""
        turn = cmath.rect(1, math.radians(degrees))
        points = [(point - centre) * turn + centre for point in map(complex, *self)]
        return Polygon([point.real for point in points], [point.imag for point in points])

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

    def behind(self, edges: Sequence[Edge]) -> "Polygon | None":
        """The same for slanted edges."""
        polygon = self
        for edge in edges:
            depths = list(map(edge.depth, *polygon))
            if min(depths) < -_SLIVER:
                if max(depths) < _SLIVER:
                    return None
                polygon = Polygon.through(_cut_slanted(polygon.points, depths))
        return polygon if polygon is self or polygon.area > _SLIVER else None

    def stretches_behind(self, edges: Sequence[Edge]) -> list["Polygon"]:
        """What is left of it as an open line, which may leave the picture and come back."""
        stretches = [self.points]
        for edge in edges:
            stretches = [part for points in stretches for part in _cut_line(points, edge)]
        return list(map(Polygon.through, stretches))

    @property
    def turned_bounds(self) -> "Rectangle":
        """The smallest box around it that lies along one of its sides; the first, if several are as small."""
        sides = pairwise(map(complex, self.xs + self.xs[:1], self.ys + self.ys[:1]))
        boxes = (Rectangle.around(self, math.degrees(cmath.phase(end - start))) for start, end in sides)
        return min(boxes, key=lambda box: round(box.width * box.height, 3))

    @property
    def squared(self) -> "Polygon":
        """Four corners as a rectangle, which they may no longer be after a cut or a stretch."""
        box = self.turned_bounds
        return self if math.isclose(self.area, box.width * box.height, rel_tol=1e-3) else box.corners

    def with_four_corners(self) -> "Polygon":
        """The corners that span the least area go, or the longest side is halved."""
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


class Rectangle(NamedTuple):
    """A box as label files give it. An `angle` turns it clockwise about its centre, in degrees."""

    left: float
    top: float
    width: float
    height: float
    angle: float = 0.0

    @classmethod
    def of(cls, box: Box) -> "Rectangle":
        left, top, right, bottom = box
        return cls(left, top, right - left, bottom - top)

    @classmethod
    def around(cls, polygon: Polygon, angle: float = 0.0) -> "Rectangle":
        if not angle:
            return cls.of(polygon.bounds)
        left, top, width, height, _ = cls.of(polygon.turned(-angle).bounds)
        (x,), (y,) = Polygon([left + width / 2], [top + height / 2]).turned(angle)
        return cls(x - width / 2, y - height / 2, width, height, angle)

    @property
    def corners(self) -> Polygon:
        left, top, width, height, angle = self
        right, bottom = left + width, top + height
        corners = Polygon([left, right, right, left], [top, top, bottom, bottom])
        return corners.turned(angle, complex(left + width / 2, top + height / 2)) if angle else corners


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


def _cut_line(points: list[Point], edge: Edge) -> list[list[Point]]:
    stretches: list[list[Point]] = [[points[0]] if edge.holds(*points[0]) else []]
    for start, end in pairwise(points):
        if edge.holds(*start) != edge.holds(*end):
            share = min(max(edge.depth(*start) / (edge.depth(*start) - edge.depth(*end)), 0), 1)
            if edge.holds(*end):
                stretches.append([])
            stretches[-1].append(
                (start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share)
            )
        if edge.holds(*end):
            stretches[-1].append(end)
    return [each for each in stretches if len(set(each)) > 1]


def _cut_slanted(points: list[Point], depths: list[float]) -> list[Point]:
    """The same, given how far inside the side each point lies."""
    kept: list[Point] = []
    for n, (end, after) in enumerate(zip(points, depths, strict=True)):
        (x, y), before = points[n - 1], depths[n - 1]
        if before * after < 0:
            share = before / (before - after)
            kept.append((x + (end[0] - x) * share, y + (end[1] - y) * share))
        if after >= 0:
            kept.append(end)
    return kept
