"""The YOLO label file of one image."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..errors import Outage
from ..motion import Motion
from ..sources import Source
from ..sources.base import ANYONE
from .annotations import Annotation
from .base import Figure, Ticket, read_text, stem
from .class_map import Renumbering
from .objects import Mover, Objects
from .shapes import Point
from .yolo_rows import Row, Schema, parse_rows, row_text

_UNWANTED = -1
"""The class of a row that --class-map drops."""


class Rules(NamedTuple):
    """What all the files of a set share."""

    schema: Schema
    min_visible: float = 0
    revision: tuple[object, ...] = ()
    """What else decides the result of a file that has rows."""
    renumbering: Renumbering | None = None

    @property
    def names(self) -> dict[int, str]:
        """Of the classes in the results."""
        return (self.renumbering or self.schema).names


@dataclass
class YoloTicket(Ticket):
    rules: Rules
    file: tuple[str, int] | None = None
    mtime: int = 0
    mode: int = ANYONE
    is_beside: bool = False
    """Whether the file lies next to its image, and not in a labels folder."""
    outage: str = ""
    """Why nothing tells whether there is a file."""

    member = "txt"

    @property
    def version(self) -> object:
        schema = self.rules.schema
        version = self.file, self.mtime, schema.keypoints, schema.dimensions, schema.flip_idx
        task = "" if schema.task == "detect" else schema.task  # it is in the revision
        return self.outage or (*version, task, *(self.rules.revision if self.file and self.file[1] else ()))

    @property
    def is_present(self) -> bool:
        return bool(self.file or self.outage)

    def output(self, image: str) -> str:
        return label_name(image, self.is_beside)

    def load(self, source: Source) -> "YoloLabel":
        if self.outage:
            raise Outage(self.outage)
        if not self.file:
            return YoloLabel(self.rules, [])
        name = self.file[0]
        rows = parse_rows(read_text(source, name), name, self.rules.schema)
        if renumbering := self.rules.renumbering:
            kinds = (renumbering.numbers.get(row.kind, row.kind) for row in rows)
            rows = [
                Row(_UNWANTED if kind is None else kind, *row[1:])
                for kind, row in zip(kinds, rows, strict=True)
            ]
        return YoloLabel(self.rules, rows)


def label_name(image: str, is_beside: bool) -> str:
    """As trainers find it: the last `images` folder becomes `labels`."""
    above, folder, below = f"/{stem(image)}.txt".rpartition("/images/")
    return (above + (folder if is_beside or not folder else "/labels/") + below)[1:]


@dataclass
class YoloLabel:
    rules: Rules
    rows: list[Row]
    size: Point = (1, 1)
    """The picture's, in the units of the positions: shares as they are read, and pixels once moved."""

    def moved(self, motion: Motion, tally: Counter[str]) -> "YoloLabel":
        if not self.rows:
            return self
        _, height, width = motion.before
        orientation = motion.turn.as_told("its label file") if motion.turn.is_ignored else 1
        unit = self._unit(height, width) if orientation >= 5 else self._unit(width, height)
        mover = Mover(motion, tally, self.rules.min_visible, unit=unit, orientation=orientation, trims=True)
        near = map(self.rows.__getitem__, mover.near(self._objects))
        rows = [
            Row(kind, moved, extras)
            for kind, given, extras in near
            if (moved := mover.move(given, kind != _UNWANTED))
        ]
        return YoloLabel(self.rules, rows, (motion.after[2], motion.after[1]))

    @cached_property
    def _objects(self) -> Objects:
        return Objects(given for _, given, _ in self.rows)

    def _unit(self, width: int, height: int) -> Point:
        return width / self.size[0], height / self.size[1]

    @property
    def annotations(self) -> list[Annotation]:
        names = self.rules.names
        return [
            Annotation(None if kind == _UNWANTED else names.get(kind, str(kind)), each, has_more=bool(extras))
            for kind, each, extras in self.rows
        ]

    @property
    def has_objects(self) -> bool:
        return any(row.kind != _UNWANTED for row in self.rows)

    def encoded(self) -> bytes:
        return "".join(row_text(row, self.size, self.rules.schema) for row in self.rows).encode()

    def figures(self, width: int, height: int) -> list[Figure]:
        names, unit = self.rules.names, self._unit(width, height)
        return [
            each.figure(names.get(kind, str(kind)), kind, unit)
            for kind, each, _ in self.rows
            if kind != _UNWANTED
        ]
