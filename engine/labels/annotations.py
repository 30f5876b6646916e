"""Objects with the names of their classes: what every format of boxes and polygons can be read as."""

import math
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

from ..errors import PixmillError
from ..motion import Motion
from .base import CLIPPED, Figure, check_single_frame
from .objects import Mover, Object, Objects
from .orienting import Drawing

_FAR = 1e9


@dataclass
class Annotation:
    name: str | None
    """None if --class-map drops its class."""
    object: Object
    is_difficult: bool = False
    is_crowd: bool = False
    is_truncated: bool = False
    group: str | None = None
    """Those of one name and group are parts of one thing."""
    has_more: bool = False
    """Whether its file says more of it, such as a score or attributes."""
    is_part: bool = False
    """Of the object before it, as a VOC person's hand is."""
    origin: Any = None
    """What its format needs to write the rest of it again."""
    coco_fields: dict[str, Any] | None = None
    """If it is COCO's, so that another COCO file loses none."""

    @property
    def figure(self) -> Figure:
        return self.object.figure(self.name or "", zlib.crc32(ascii(self.name).encode()))


class Annotated(Protocol):
    """A label of boxes and polygons, in any format."""

    @property
    def annotations(self) -> list[Annotation]:
        """In pixels, once it has been moved."""


@dataclass
class Document(ABC):
    """The file of one image, in a format that names classes and counts in pixels."""

    file: str
    annotations: list[Annotation]
    size: tuple[int, int] | None = None
    """The picture's width and height, if they are stated."""
    content: Any = None
    """The rest of the file, as the format keeps it."""
    min_visible: float = 0
    motion: Motion | None = None
    """What has brought it here."""

    is_drawn_upright: ClassVar[bool] = True
    """Whether the format's tools are known to apply an EXIF orientation."""

    @classmethod
    @abstractmethod
    def parse(cls, file: str, data: bytes) -> Self: ...

    @abstractmethod
    def encoded(self, image: str = "") -> bytes:
        """`image` is the path from the file's folder to its picture."""

    def moved(self, motion: Motion, tally: Counter[str]) -> Self:
        check_single_frame(motion)
        drawing = Drawing(self.file, self.size, self._objects)
        orientation = drawing.orientation(motion, self.is_drawn_upright)
        mover = Mover(motion, tally, self.min_visible, orientation=orientation, trims=True)
        kept = []
        for given in map(self.annotations.__getitem__, mover.near(self._objects)):
            clipped = tally[CLIPPED]
            if moved := mover.move(given.object, given.name is not None):
                is_truncated = given.is_truncated or tally[CLIPPED] > clipped
                each = replace(given, object=moved, is_truncated=is_truncated)
                kept.append(self._mirrored(each) if mover.is_mirror else each)
        return replace(self, annotations=kept, size=(motion.after[2], motion.after[1]), motion=motion)

    def _mirrored(self, annotation: Annotation) -> Annotation:
        """What else a mirror does to one that has been moved."""
        return annotation

    @cached_property
    def _objects(self) -> Objects:
        return Objects(each.object for each in self.annotations)

    @property
    def has_objects(self) -> bool:
        return any(each.name is not None for each in self.annotations)

    def figures(self, width: int, height: int) -> list[Figure]:
        return [each.figure for each in self.annotations if each.name is not None]


def position(text: object) -> float:
    """Some tools write the locale's decimal comma."""
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < _FAR:
        raise PixmillError(f"{str(text).strip()[:40]!r} is not a position in pixels")
    return value


def says_something(value: Any) -> bool:
    """Tools fill the fields that nobody has set with false, 0 or nothing."""
    return any(value.values()) if isinstance(value, dict) else bool(value)


def stated_size(width: object, height: object) -> tuple[int, int] | None:
    """Some tools leave them out, or write 0."""
    try:
        size = round(position(width)), round(position(height))
    except PixmillError:
        return None
    return size if min(size) > 0 else None


def number_text(value: float, decimals: int = 2) -> str:
    return f"{round(value, decimals) + 0.0:.{decimals}f}".rstrip("0").rstrip(".")
