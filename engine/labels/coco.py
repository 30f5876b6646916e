"""The COCO annotations of one image. Fields that hold no position pass through."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from ..errors import PixmillError
from ..motion import Motion
from ..sources import Source
from ..sources.base import ANYONE
from .base import DROPPED, KEPT, Figure, check_single_frame
from .coco_positions import Fields, Move, Positions, triples
from .shapes import Box, Polygon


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
    categories: dict[str, Category]
    """By the text of their ids, which files write as 1, 1.0 or "1"."""
    copies: int


class CocoTicket(NamedTuple):
    catalogue: Catalogue
    image: bytes
    """Its entry as JSON; empty for an input that the file does not list."""
    annotations: bytes
    version: object = None

    @property
    def member(self) -> str:
        return "coco.json"

    @property
    def file(self) -> None:
        return None

    @property
    def mode(self) -> int:
        return ANYONE

    @property
    def is_present(self) -> bool:
        return bool(self.image)

    @property
    def is_positional(self) -> bool:
        return True

    def output(self, image: str) -> str:
        return ""

    def load(self, source: Source) -> "CocoLabel":
        return CocoLabel(self.catalogue, *map(msgspec.json.decode, (self.image or b"{}", self.annotations)))


@dataclass
class CocoLabel:
    catalogue: Catalogue
    image: Fields
    annotations: list[Fields]

    def moved(self, motion: Motion, tally: Counter[str]) -> "CocoLabel":
        check_single_frame(motion)
        if not self.image:
            return self
        self._check_size(*motion.before[:0:-1])
        image = self.image | {
            "id": self._id(self.image["id"], motion.copy),
            "width": motion.after[2],
            "height": motion.after[1],
        }
        positions = self._positions()
        move, kept = Move(motion, tally), []
        for annotation, given in zip(self.annotations, positions, strict=True):
            try:
                changes = move.annotation(given, self._category(annotation).twins if given.keypoints else ())
            except PixmillError as error:
                raise self._fault(annotation, error) from None
            if changes is not None:
                kept.append(moved := {**annotation, **changes, "image_id": image["id"]})
                if "id" in moved:
                    moved["id"] = self._id(moved["id"], motion.copy)
                if "keypoints" in changes and "num_keypoints" in moved:
                    moved["num_keypoints"] = sum(seen > 0 for seen in changes["keypoints"][2::3])
        tally[KEPT] += len(kept)
        tally[DROPPED] += len(positions) - len(kept)
        return CocoLabel(self.catalogue, image, kept)

    def _positions(self) -> list[Positions]:
        with suppress(msgspec.ValidationError):  # the usual case, in one call
            return msgspec.convert(self.annotations, list[Positions], strict=False)
        positions = []
        for annotation in self.annotations:
            try:
                positions.append(Positions.of(annotation))
            except msgspec.ValidationError as error:
                raise self._fault(annotation, error) from None
        return positions

    def _fault(self, annotation: Fields, error: Exception) -> PixmillError:
        return PixmillError(f"{self.catalogue.file}, annotation {annotation.get('id')!r}: {error}")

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
            hint = " as a viewer shows it, after any EXIF rotation" * (stated == (height, width))
            raise PixmillError(
                f"{self.catalogue.file} has it as {stated[0]}x{stated[1]}, but it is {width}x{height}{hint}, "
                "so its annotations would not fit"
            )

    def _id(self, given: Any, copy: int) -> Any:
        """Unique among the copies, whichever other images there are."""
        copies = self.catalogue.copies
        if copies == 1:
            return given
        return given * copies + copy if isinstance(given, int | float) else f"{given}_{copy}"

    def _category(self, annotation: Fields) -> Category:
        key = annotation.get("category_id")
        return self.catalogue.categories.get(str(key).removesuffix(".0")) or Category(str(key), 0, (), [])

    @property
    def has_objects(self) -> bool:
        return bool(self.annotations)

    def encoded(self) -> bytes:
        return msgspec.json.encode({"image": self.image or None, "annotations": self.annotations})

    def figures(self, width: int, height: int) -> list[Figure]:
        figures = []
        for annotation, given in zip(self.annotations, self._positions(), strict=True):
            category = self._category(annotation)
            figures.append(figure := Figure(category.name, category.shade, bones=category.bones))
            if given.bbox:
                left, top, wide, high = given.bbox
                figure.box = Box(left, top, left + wide, top + high)
            if isinstance(given.segmentation, list):
                figure.outlines = [Polygon(flat[::2], flat[1::2]) for flat in given.segmentation if flat]
            elif given.segmentation:
                figure.region = given.segmentation.decoded(width, height) > 0
            figure.keypoints = [(x, y) if seen > 0 else None for x, y, seen in triples(given.keypoints or [])]
        return figures
