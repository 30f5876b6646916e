"""What the targets share: an input's labels are moved as their own format says, and then written anew."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, cast

from ...errors import PixmillError
from ...motion import Motion
from ...options import Options
from ...placing import Home
from ...settings import digest
from ...sources import Source
from ...sources.base import shared_mode
from ...splits import SPLIT_FOLDER, Splits
from ..annotations import Annotated, Annotation
from ..base import KEPT, LOST, Figure, Label, LabelSet, Ticket, check_single_frame
from ..objects import Object
from ..shapes import Rectangle

_IMAGE_FOLDERS = ("images", "jpegimages")


class Vocabulary(NamedTuple):
    classes: dict[str, dict[str, Any]]
    """In the order of their numbers, each with the other fields of a COCO category."""
    shapes: set[str]
    """As a `Census` has them."""


class Writer(ABC):
    """A target's part in the workers."""

    version: object = None
    """Its text changes with what changes a file, other than the labels that go into it."""

    def output(self, image: str) -> str:
        return ""

    @abstractmethod
    def fitted(self, annotation: Annotation, lost: set[str]) -> Annotation | None:
        """As much of it as the format holds. What that leaves out is added to `lost`."""

    @abstractmethod
    def encoded(self, label: "Converted", image: str) -> bytes: ...


@dataclass
class Converted:
    writer: Writer
    input: str
    given: list[Label]
    annotations: list[Annotation]
    """Once it has been moved."""
    motion: Motion | None = None

    def moved(self, motion: Motion, tally: Counter[str]) -> "Converted":
        check_single_frame(motion)
        moved = (cast(Annotated, label.moved(motion, tally)) for label in self.given)
        kept = []
        for annotation in (each for label in moved for each in _joined(label.annotations, tally)):
            lost = set[str]()
            if annotation.is_part:
                lost.add("parts")
            elif not upright_box(annotation.object):
                lost.add("objects_without_a_box")
            elif fitted := self.writer.fitted(annotation, lost):
                kept.append(fitted)
                tally[KEPT] += 1
            tally[KEPT] -= 1
            tally.update(LOST + each for each in lost)
        return replace(self, annotations=kept, motion=motion)

    @property
    def size(self) -> tuple[int, int]:
        assert self.motion
        return self.motion.after[2], self.motion.after[1]

    @property
    def has_objects(self) -> bool:
        return bool(self.annotations) if self.motion else any(each.has_objects for each in self.given)

    def encoded(self) -> bytes:
        return self.writer.encoded(self, self.input)

    def figures(self, width: int, height: int) -> list[Figure]:
        if not self.motion:
            return [figure for label in self.given for figure in label.figures(width, height)]
        return [each.figure for each in self.annotations]


class ConvertedTicket(Ticket):
    def __init__(self, writer: Writer, input: str, tickets: tuple[Ticket, ...], member: str) -> None:
        self.writer, self.input, self.tickets, self.member = writer, input, tickets, member
        self.file = next((each.file for each in tickets if each.file), None)
        self.mode = shared_mode(each.mode for each in tickets)

    @property
    def version(self) -> object:
        return self.writer.version, [each.version for each in self.tickets]

    @property
    def is_present(self) -> bool:
        return bool(self.tickets)

    def output(self, image: str) -> str:
        return self.writer.output(image)

    def load(self, source: Source) -> Converted:
        return Converted(self.writer, self.input, [each.load(source) for each in self.tickets], [])

    def encoded(self, label: Label, image: str, home: Home | None) -> bytes:
        return self.writer.encoded(cast(Converted, label), image)


class Conversion(LabelSet):
    """A target's part in the parent. Its images have labels, or are background."""

    member: ClassVar[str]
    is_numbered: ClassVar[bool] = True
    """Whether classes have numbers, so that all must be known before any label is written."""
    folders: ClassVar[tuple[str, str, str] | None] = None
    """Those for images, class masks and instance masks, if trainers look in certain ones."""
    writer: Writer

    def __init__(
        self,
        sets: list[LabelSet],
        tickets: dict[str, tuple[Ticket, ...]],
        splits: dict[str, str],
        vocabulary: Vocabulary,
        options: Options,
    ) -> None:
        """`splits` has `train`, `val` or `test` for each image that SRC puts in one."""
        super().__init__()
        self._tickets, self._splits, self._vocabulary, self._options = tickets, splits, vocabulary, options
        self._stated = [each.splits() for each in sets]
        self.classes = vocabulary.classes
        self.warnings = [warning for each in sets for warning in each.warnings]
        self.mode = shared_mode(each.mode for each in sets)
        self.version = self.member, vocabulary.classes, sorted(vocabulary.shapes), splits
        self._prepare()
        self.writer.version = digest(self.member, self.writer.version, [list(each.classes) for each in sets])

    def _prepare(self) -> None:
        """Set `writer`, `files` and `legend`."""
        raise NotImplementedError

    def ticket(self, name: str) -> ConvertedTicket | None:
        if name not in self._tickets:
            return None
        return ConvertedTicket(self.writer, name, self._tickets[name], self.member)

    def splits(self) -> Splits:
        return Splits.joined(self._stated)

    def places(self) -> dict[str, str]:
        """The names that the images would have, were SRC laid out as the target is."""
        return {name: self._place(name) for name in self._tickets} if self.folders else {}

    def _place(self, name: str) -> str:
        raise NotImplementedError


def inner_path(name: str, is_split: bool = False) -> str:
    """Without the folders that only say that it is an image or, with `is_split`, which split it is in."""
    *folders, base = name.split("/")
    kept = (
        folder
        for folder in folders
        if folder.lower() not in _IMAGE_FOLDERS and not (is_split and SPLIT_FOLDER.fullmatch(folder))
    )
    return "/".join([*kept, base])


def upright_box(found: Object) -> Rectangle | None:
    """None for mere points and lines."""
    if found.box and not found.box.angle:
        return found.box
    return Rectangle.of(found.bounds) if found.outlines and found.bounds else None


def has_outline(found: Object) -> bool:
    """One that its upright box does not tell."""
    return bool(found.polygons or found.mask or (found.box and found.box.angle))


def number_of(annotation: Annotation, numbers: dict[str, int]) -> int:
    if annotation.name not in numbers:
        raise PixmillError(f"its labels gained the class {annotation.name} while this ran; run it again")
    return numbers[annotation.name]


def flags_of(annotation: Annotation) -> Iterator[str]:
    """What a format loses that has only a class and a shape."""
    if annotation.is_difficult:
        yield "difficult_flags"
    if annotation.has_more:
        yield "attributes"


def _joined(annotations: Iterable[Annotation], tally: Counter[str]) -> list[Annotation]:
    """The polygons of one class and group become one object."""
    joined: dict[object, Annotation] = {}
    for number, each in enumerate(annotations):
        key = (each.name, each.group) if each.group is not None and each.object.polygons else number
        if first := joined.get(key):
            each = replace(first, object=Object(polygons=[*first.object.polygons, *each.object.polygons]))
            tally[KEPT] -= 1
        joined[key] = each
    return list(joined.values())
