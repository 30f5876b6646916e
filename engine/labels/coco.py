"""The COCO annotations of one image."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from ..errors import PixmillError
from ..motion import Motion
from ..sources import Source
from ..sources.base import ANYONE
from .annotations import Annotation, says_something
from .base import Figure, Ticket, check_single_frame
from .coco_annotation import DECIMALS, Fields, is_position, to_object, with_object
from .objects import Mover, Objects
from .orienting import Drawing

TILE_OF = "tile_of"
"""The field of a tile's entry that holds the id of its input."""
_UNWANTED = object()
"""Stands for a category that --class-map drops."""
_TRUE = (1, "1")
_PLAIN = {
    "id",
    "image_id",
    "category_id",
    "iscrowd",
    "difficult",
    "bbox",
    "segmentation",
    "area",
    "keypoints",
    "num_keypoints",
}


class Category(NamedTuple):
    name: str
    shade: int
    twins: tuple[int, ...]
    """For each keypoint, the one that a mirror makes of it."""
    bones: list[tuple[int, int]]


@dataclass
class Catalogue:
    """What all the images of a file share."""

    file: str
    categories: dict[str, Category]
    """By the text of their ids, which files write as 1, 1.0 or "1"."""
    copies: int
    min_visible: float = 0
    drawn_on: str | None = None
    """What --drawn-on says."""
    new_ids: dict[str, Any] = field(default_factory=dict)
    """By the text of each category's id that --class-map changes. None drops it."""
    keeps_fields: bool = True
    """Whether fields that COCO does not define reach the output."""


@dataclass
class CocoTicket(Ticket):
    catalogue: Catalogue
    image: bytes
    """Its entry as JSON; empty for an input that the file does not list."""
    annotations: bytes
    digest: str | None
    member: str
    mode: int = ANYONE

    @property
    def version(self) -> object:
        return self.digest

    @property
    def is_present(self) -> bool:
        return bool(self.image)

    def load(self, source: Source) -> "CocoLabel":
        try:
            image, annotations = map(msgspec.json.decode, (self.image or b"{}", self.annotations))
        except msgspec.ValidationError:  # only for a number that is out of range
            raise PixmillError(f"{self.catalogue.file}, {self._culprit()}: holds NaN or Infinity") from None
        for each in annotations if self.catalogue.new_ids else ():
            if (key := _key(each)) in self.catalogue.new_ids:
                new = self.catalogue.new_ids[key]
                each["category_id"] = _UNWANTED if new is None else new
        return CocoLabel(self.catalogue, image, annotations)

    def _culprit(self) -> str:
        for text in msgspec.json.decode(self.annotations, type=list[msgspec.Raw]):
            try:
                msgspec.json.decode(text)
            except msgspec.ValidationError:
                return f"annotation {json.loads(bytes(text)).get('id')!r}"
        return f"image {json.loads(self.image)['id']!r}"


@dataclass
class CocoLabel:
    catalogue: Catalogue
    image: Fields
    entries: list[Fields]
    """Its `annotations` in the file."""

    def moved(self, motion: Motion, tally: Counter[str]) -> "CocoLabel":
        if not self.image:
            return self
        check_single_frame(motion)
        orientation = self._orientation(motion)
        mover = Mover(motion, tally, self.catalogue.min_visible, orientation=orientation, decimals=DECIMALS)
        kept = []
        for number in mover.near(self._objects):
            annotation, given = self.entries[number], self._objects[number]
            try:
                if moved := mover.move(given, _is_wanted(annotation)):
                    self._check_other_fields(annotation, motion, orientation)
                    kept.append(with_object(annotation, given, moved))
            except PixmillError as error:
                raise self._fault(annotation, error) from None
        image = self.image | {"width": motion.after[2], "height": motion.after[1]}
        self._identify(image, kept, motion)
        return CocoLabel(self.catalogue, image, kept)

    def _check_other_fields(self, annotation: Fields, motion: Motion, orientation: int) -> None:
        """They are written as they are, so a position among them would no longer fit the picture."""
        if not self.catalogue.keeps_fields or annotation.keys() <= _PLAIN:
            return
        for key, value in annotation.items():
            if key not in _PLAIN and is_position(key, value) and (orientation != 1 or not motion.is_still):
                raise PixmillError(
                    f"{key!r} holds positions that cannot be moved; remove it, or add --labels-to yolo"
                )

    @cached_property
    def _objects(self) -> Objects:
        objects = Objects()
        for annotation in self.entries:
            try:
                objects.append(found := to_object(annotation))
            except (msgspec.ValidationError, ValueError) as error:
                raise self._fault(annotation, error) from None
            if found.keypoints:
                found.twins = self._category(annotation).twins
        return objects

    def _fault(self, annotation: Fields, cause: object) -> PixmillError:
        return PixmillError(f"{self.catalogue.file}, annotation {annotation.get('id')!r}: {cause}")

    @cached_property
    def stated_size(self) -> tuple[int, ...] | None:
        """Some tools leave the width and height out, or write 0."""
        try:
            size = msgspec.convert([self.image["width"], self.image["height"]], tuple[int, int], strict=False)
        except (KeyError, msgspec.ValidationError):
            return None
        return size if all(size) else None

    @cached_property
    def _mask_sizes(self) -> dict[tuple[int, ...], Fields]:
        """Each width and height, with an annotation that has it."""
        pairs = zip(self.entries, self._objects, strict=True)
        return {each.mask.size[::-1]: annotation for annotation, each in pairs if each.mask}

    def _orientation(self, motion: Motion) -> int:
        """What turns the annotations to fit the pixels as they were read."""
        _, height, width = motion.before
        drawing = Drawing(self.catalogue.file, self.stated_size, self._objects)
        sizes = drawing.readings(motion)
        for drawn, annotation in self._mask_sizes.items():
            if not (sizes := {key: size for key, size in sizes.items() if size == drawn}):
                raise self._fault(
                    annotation, f"its mask is {drawn[0]}x{drawn[1]}, and the image {width}x{height}"
                )
        return drawing.choose(sizes, motion)

    def _identify(self, image: Fields, annotations: list[Fields], motion: Motion) -> None:
        """Give a result ids that are unique, whichever other results there are."""
        if motion.tile:
            key = repr((self.catalogue.file, image["id"], motion.tile, motion.copy))
            number = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest()) >> 2
            image[TILE_OF] = image["id"]
            renumber(image, annotations, number, number)
            return
        image["id"] = self._id_of_copy(image["id"], motion.copy)
        for annotation in annotations:
            annotation["image_id"] = image["id"]
            if "id" in annotation:
                annotation["id"] = self._id_of_copy(annotation["id"], motion.copy)

    def _id_of_copy(self, given: Any, copy: int) -> Any:
        copies = self.catalogue.copies
        if copies == 1:
            return given
        return given * copies + copy if isinstance(given, int | float) else f"{given}_{copy}"

    def _category(self, annotation: Fields) -> Category:
        return self.catalogue.categories.get(key := _key(annotation)) or Category(key, 0, (), [])

    @property
    def annotations(self) -> list[Annotation]:
        return [
            Annotation(
                self._category(entry).name if _is_wanted(entry) else None,
                found,
                is_difficult=entry.get("difficult") in _TRUE,
                is_crowd=entry.get("iscrowd") in _TRUE,
                has_more=any(says_something(entry[key]) for key in entry.keys() - _PLAIN),
                coco_fields=entry,
            )
            for entry, found in zip(self.entries, self._objects, strict=True)
        ]

    @property
    def has_objects(self) -> bool:
        return any(map(_is_wanted, self.entries))

    def encoded(self) -> bytes:
        return msgspec.json.encode({"image": self.image or None, "annotations": self.entries})

    def figures(self, width: int, height: int) -> list[Figure]:
        figures = []
        for annotation, each in zip(self.entries, self._objects, strict=True):
            if each.mask and each.mask.size != (height, width):
                raise self._fault(annotation, f"its mask is not {width}x{height}, as the image is")
            if not _is_wanted(annotation):
                continue
            category = self._category(annotation)
            figures.append(figure := each.figure(category.name, category.shade))
            figure.bones = category.bones
        return figures


def _key(annotation: Fields) -> str:
    return str(annotation.get("category_id")).removesuffix(".0")


def _is_wanted(annotation: Fields) -> bool:
    return annotation.get("category_id") is not _UNWANTED


def renumber(image: Fields, annotations: list[Fields], image_id: int, first_id: int) -> None:
    image["id"] = image_id
    for number, annotation in enumerate(annotations, first_id):
        annotation.update(id=number, image_id=image_id)
