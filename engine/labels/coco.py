"""The COCO annotations of one image. Fields that hold no position pass through."""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import msgspec

from ...kernels.geometry import Array
from ..errors import PixmillError
from ..job.storage import Source
from . import run_lengths
from .base import CLIPPED, DROPPED, HIDDEN, KEPT, Figure
from .motion import Motion
from .shapes import Box, Mover, Polygon

Id: TypeAlias = int | str
Fields: TypeAlias = dict[str, Any]

_PARTS = 10_000
"""Positions are written to this fraction of a pixel."""


class Category(NamedTuple):
    name: str
    shade: int
    twins: tuple[int, ...]
    """For each keypoint, the one that a mirror makes of it."""
    bones: list[tuple[int, int]]


@dataclass(frozen=True)
class Catalogue:
    """What all the images of a file share."""

    file: str
    categories: dict[Id, Category]
    copies: int
    version: str


class CocoTicket(NamedTuple):
    catalogue: Catalogue
    image: bytes
    """Its entry as JSON; empty for an input that the file does not list."""
    annotations: bytes

    @property
    def version(self) -> object:
        return self.catalogue.version, hashlib.sha256(self.image + self.annotations).hexdigest()

    @property
    def member(self) -> str:
        return "coco.json"

    @property
    def file(self) -> None:
        return None

    def output(self, image: str) -> str:
        return ""

    def load(self, source: Source) -> "CocoLabel":
        return CocoLabel(self.catalogue, *map(msgspec.json.decode, (self.image or b"{}", self.annotations)))


class _Positions(msgspec.Struct):
    """The fields of an annotation that move, checked."""

    bbox: list[float] | None = None
    segmentation: list[list[float]] | run_lengths.RunLengths | None = None
    keypoints: list[float] | None = None
    area: float | None = None


@dataclass
class CocoLabel:
    catalogue: Catalogue
    image: Fields
    annotations: list[Fields]

    def moved(self, motion: Motion, copy: int, tally: Counter[str]) -> "CocoLabel":
        if not self.image:
            return self
        self._check_size(motion.x.before, motion.y.before)
        image = self.image | {
            "id": self._id(self.image["id"], copy),
            "width": motion.x.after,
            "height": motion.y.after,
        }
        move, kept = _Move(motion, tally), []
        for annotation in self.annotations:
            try:
                changes = move.annotation(_positions(annotation), self._category(annotation))
            except (PixmillError, msgspec.ValidationError, OverflowError) as error:
                raise PixmillError(
                    f"{self.catalogue.file}, annotation {annotation.get('id')!r}: {error}"
                ) from None
            tally[DROPPED if changes is None else KEPT] += 1
            if changes is not None:
                kept.append(moved := annotation | changes | {"image_id": image["id"]})
                if "id" in moved:
                    moved["id"] = self._id(moved["id"], copy)
                if "keypoints" in changes and "num_keypoints" in moved:
                    moved["num_keypoints"] = sum(seen > 0 for seen in changes["keypoints"][2::3])
        return replace(self, image=image, annotations=kept)

    @property
    def stated_size(self) -> tuple[int, ...] | None:
        """Some tools leave the width and height out, or write 0."""
        try:
            size = msgspec.convert([self.image["width"], self.image["height"]], tuple[int, int], strict=False)
        except (KeyError, msgspec.ValidationError):
            return None
        return size if all(size) else None

    def _check_size(self, width: int, height: int) -> None:
        if (stated := self.stated_size) and stated != (width, height):
            hint = " as a viewer shows it" * (stated == (height, width))
            raise PixmillError(
                f"{self.catalogue.file} has it as {stated[0]}x{stated[1]}, but it is {width}x{height}{hint}, "
                "so its annotations would not fit"
            )

    def _id(self, given: Any, copy: int) -> Any:
        """Unique among the copies, whichever other images there are."""
        copies = self.catalogue.copies
        if copies == 1:
            return given
        return given * copies + copy if isinstance(given, int) else f"{given}_{copy}"

    def _category(self, annotation: Fields) -> Category:
        key = annotation.get("category_id")
        known = self.catalogue.categories.get(key) if isinstance(key, int | str) else None
        return known or Category(str(key), 0, (), [])

    def encoded(self) -> bytes:
        return msgspec.json.encode({"image": self.image or None, "annotations": self.annotations})

    def figures(self, width: int, height: int) -> list[Figure]:
        figures = []
        for annotation in self.annotations:
            given, category = _positions(annotation), self._category(annotation)
            figures.append(figure := Figure(category.name, category.shade, bones=category.bones))
            if given.bbox:
                left, top, wide, high = given.bbox
                figure.box = Box(left, top, left + wide, top + high)
            if isinstance(given.segmentation, list):
                figure.outlines = [Polygon(flat[::2], flat[1::2]) for flat in given.segmentation if flat]
            elif given.segmentation:
                figure.region = given.segmentation.decoded(width, height) > 0
            figure.keypoints = [
                (x, y) if seen > 0 else None for x, y, seen in _triples(given.keypoints or [])
            ]
        return figures


def _positions(annotation: Fields) -> _Positions:
    given = msgspec.convert(annotation, _Positions, strict=False)
    if given.bbox and (len(given.bbox) != 4 or min(given.bbox[2:]) < 0 or not math.isfinite(sum(given.bbox))):
        raise PixmillError("bbox must be [x, y, width, height], with no negative size")
    if given.keypoints and len(given.keypoints) % 3:
        raise PixmillError("keypoints must be triples of x, y and visibility")
    if isinstance(given.segmentation, list) and any(len(flat) % 2 for flat in given.segmentation):
        raise PixmillError("a polygon has an odd number of coordinates")
    return given


class _Move:
    def __init__(self, motion: Motion, tally: Counter[str]) -> None:
        self._motion, self._mover, self._tally = motion, Mover(motion), tally
        self._growth = abs(motion.x.scale * motion.y.scale)

    def annotation(self, given: _Positions, category: Category) -> Fields | None:
        """The fields that change, or None if nothing of it is left."""
        changes: Fields = {}
        view, share = self._mover.view, 1.0
        whole = box = self._mover.box(*given.bbox) if given.bbox and any(given.bbox) else None
        if is_clipped := bool(whole and not view.holds(whole)):
            assert whole
            if not (box := whole.within(view)):
                return None
            share = box.area / whole.area
        if isinstance(given.segmentation, run_lengths.RunLengths):
            mask = self._mask(given.segmentation)
            if not mask.any():
                return None
            changes["segmentation"], changes["area"], bounds = run_lengths.described(
                mask, like=given.segmentation
            )
            box = bounds if is_clipped else box
        elif wholes := [self._mover.polygon(flat) for flat in given.segmentation or () if flat]:
            if not (parts := [part for each in wholes if (part := each.within(view))]):
                return None
            changes["segmentation"] = list(map(_flat, parts))
            share = 1.0
            if parts != wholes:
                is_clipped, share = True, _area(parts) / (_area(wholes) or 1)
                box = box and Box.around(
                    [x for xs, _ in parts for x in xs], [y for _, ys in parts for y in ys]
                )
        if box:
            changes["bbox"] = _rounded([box.left, box.top, box.right - box.left, box.bottom - box.top])
        if given.area is not None and "area" not in changes:
            (changes["area"],) = _rounded([given.area * self._growth * share])
        if given.keypoints:
            changes["keypoints"] = self._keypoints(given.keypoints, category)
            if not box and not given.segmentation and any(given.keypoints) and not any(changes["keypoints"]):
                return None
        self._tally[CLIPPED] += is_clipped
        return changes

    def _mask(self, given: run_lengths.RunLengths) -> Array:
        whole = given.decoded(self._motion.x.before, self._motion.y.before)
        return self._motion.carry(whole[None])[0, ...]

    def _keypoints(self, flat: list[float], category: Category) -> list[float]:
        points, moved = _triples(flat), []
        if self._motion.is_mirror and len(points) > 1 and any(flat[2::3]):
            if len(category.twins) != len(points):
                raise PixmillError(
                    f"a flip must swap left and right, so its category must name its {len(points)} keypoints"
                )
            points = [points[twin] for twin in category.twins]
        for x, y, seen in points:
            if seen > 0 and (point := self._mover.point(x, y)):
                moved += [*_rounded(list(point)), int(seen) if seen.is_integer() else seen]
            else:
                self._tally[HIDDEN] += seen > 0
                moved += [0, 0, 0]
        return moved


def _triples(flat: list[float]) -> list[tuple[float, float, float]]:
    return list(zip(flat[::3], flat[1::3], flat[2::3], strict=True))


def _area(polygons: list[Polygon]) -> float:
    return sum(polygon.area for polygon in polygons)


def _flat(polygon: Polygon) -> list[float]:
    flat = polygon.xs + polygon.ys
    flat[::2], flat[1::2] = polygon
    return _rounded(flat)


def _rounded(values: list[float]) -> list[float]:
    """Several times as fast as `round(value, 4)`."""
    return [(value * _PARTS + 0.5) // 1 / _PARTS for value in values]
