"""The fields of a COCO annotation that move: its box, segmentation, keypoints and area."""

import math
from collections import Counter
from itertools import chain
from typing import Any, TypeAlias

import msgspec

from ..errors import PixmillError
from ..motion import Motion
from .base import CLIPPED, HIDDEN
from .run_lengths import RunLengths, described
from .shapes import Box, Mover, Polygon

Fields: TypeAlias = dict[str, Any]

_DECIMALS = 4
_PARTS = 10.0**_DECIMALS


class Positions(msgspec.Struct):
    bbox: list[float] | None = None
    segmentation: list[list[float]] | RunLengths | None = None
    keypoints: list[float] | None = None
    area: float | None = None

    @classmethod
    def of(cls, annotation: Fields) -> "Positions":
        """Some tools write no segmentation as `""` or `{}`, and one polygon without its outer list."""
        match annotation.get("segmentation"):
            case [int() | float(), *_] as flat:
                annotation = annotation | {"segmentation": [flat]}
            case str() | dict() as given if not given:
                annotation = annotation | {"segmentation": None}
        return msgspec.convert(annotation, cls, strict=False)

    def __post_init__(self) -> None:
        """msgspec makes a ValidationError of a ValueError."""
        if (box := self.bbox) and not (len(box) == 4 and box[2] >= 0 <= box[3] and math.isfinite(sum(box))):
            raise ValueError("bbox must be [x, y, width, height], with no negative size")
        if self.keypoints and len(self.keypoints) % 3:
            raise ValueError("keypoints must be triples of x, y and visibility")
        for flat in self.polygons:
            if len(flat) % 2:
                raise ValueError("a polygon has an odd number of coordinates")

    @property
    def polygons(self) -> list[list[float]]:
        return self.segmentation if isinstance(self.segmentation, list) else []


class Move:
    """Of the annotations of one image."""

    def __init__(self, motion: Motion, tally: Counter[str]) -> None:
        self._motion, self._mover, self._tally = motion, Mover(motion), tally
        (x_scale, _, x_shift), (_, y_scale, y_shift), _ = motion.matrix
        self._growth = abs(x_scale * y_scale)
        self._in_parts = [
            (x_scale * _PARTS, x_shift * _PARTS + 0.5),
            (y_scale * _PARTS, y_shift * _PARTS + 0.5),
        ]

    def _outline(self, flat: list[float]) -> bool:
        """Move and round a polygon in place, and tell whether it crosses the edge.

        Polygons hold most of a file's numbers. They are too short for NumPy to pay.
        """
        (x_scale, x_shift), (y_scale, y_shift) = self._in_parts
        xs = flat[::2] = [(x * x_scale + x_shift) // 1.0 / _PARTS for x in flat[::2]]
        ys = flat[1::2] = [(y * y_scale + y_shift) // 1.0 / _PARTS for y in flat[1::2]]
        return not self._mover.view.holds((min(xs), min(ys), max(xs), max(ys)))

    def annotation(self, given: Positions, twins: tuple[int, ...]) -> Fields | None:
        """The fields that change, or None if nothing of it is left."""
        changes: Fields = {}
        view, share, is_clipped = self._mover.view, 1.0, False
        whole = box = self._mover.box(*given.bbox) if given.bbox and any(given.bbox) else None
        if whole and not view.holds(whole):
            if not (box := whole.within(view)):
                return None
            share, is_clipped = box.area / whole.area, True
        if polygons := list(filter(None, given.polygons)):
            crossings = list(map(self._outline, polygons))
            changes["segmentation"], share = polygons, 1
            if any(crossings):
                wholes = [Polygon(flat[::2], flat[1::2]) for flat in polygons]
                if not (parts := [part for each in wholes if (part := each.within(view))]):
                    return None
                changes["segmentation"] = [_rounded(*chain.from_iterable(part.points)) for part in parts]
                share, is_clipped = _area(parts) / (_area(wholes) or 1), True
                box = box and Box.around(
                    [x for xs, _ in parts for x in xs], [y for _, ys in parts for y in ys]
                )
        elif isinstance(given.segmentation, RunLengths):
            mask = self._motion.carry(given.segmentation.decoded(*self._motion.before[:0:-1])[None])[0]
            if not mask.any():
                return None
            changes["segmentation"], changes["area"], bounds = described(mask, like=given.segmentation)
            box = bounds if is_clipped else box
        if box:
            left, top, right, bottom = box
            changes["bbox"] = _rounded(left, top, right - left, bottom - top)
        if given.area is not None and "area" not in changes:
            changes["area"] = round(given.area * self._growth * share, _DECIMALS)
        if given.keypoints:
            changes["keypoints"] = self._keypoints(given.keypoints, twins)
            if not box and not given.segmentation and any(given.keypoints) and not any(changes["keypoints"]):
                return None
        if is_clipped:
            self._tally[CLIPPED] += 1
        return changes

    def _keypoints(self, flat: list[float], twins: tuple[int, ...]) -> list[float]:
        points, moved = triples(flat), []
        if self._motion.is_mirror and len(points) > 1 and any(flat[2::3]):
            if len(twins) != len(points):
                raise PixmillError(
                    f"a flip must swap left and right, so its category must name its {len(points)} keypoints"
                )
            points = [points[twin] for twin in twins]
        for x, y, seen in points:
            if seen > 0 and (point := self._mover.point(x, y)):
                moved += [*_rounded(*point), int(seen) if seen.is_integer() else seen]
            else:
                self._tally[HIDDEN] += seen > 0
                moved += [0, 0, 0]
        return moved


def triples(flat: list[float]) -> list[tuple[float, float, float]]:
    return list(zip(flat[::3], flat[1::3], flat[2::3], strict=True))


def _area(polygons: list[Polygon]) -> float:
    return sum(polygon.area for polygon in polygons)


def _rounded(*values: float) -> list[float]:
    """Several times as fast as `round`."""
    return [(value * _PARTS + 0.5) // 1.0 / _PARTS for value in values]
