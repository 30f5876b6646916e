"""What each kind of label provides: a set for the whole job, and for each input a ticket to its label."""

import posixpath
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ...kernels.geometry import Array
from ..codecs.formats import CSV, format_of, split_suffix
from ..errors import Outage, PixmillError
from ..motion import Motion
from ..placing import Home, Pooling
from ..sources import Listing, Source
from ..sources.base import ANYONE, Spread
from ..splits import Splits
from .shapes import Box, Point, Polygon

if TYPE_CHECKING:
    from .class_map import ClassMap

T = TypeVar("T")

KEPT, CLIPPED, DROPPED, HIDDEN = "kept", "clipped", "dropped", "keypoints_unlabelled"
"""The keys of a tally. What is clipped also counts as kept."""
LOST = "lost_"
"""Begins the keys for what the format of --labels-to cannot hold."""
ONLY_PICTURES = "add --labels none to take SRC as plain pictures"
_READ_TOGETHER = 256


@dataclass
class Figure:
    """One labelled thing to draw, in pixels."""

    name: str = ""
    shade: int = 0
    """Things of one class have one shade."""
    box: Box | None = None
    outlines: list[Polygon] = field(default_factory=list)
    region: Array | None = None
    """Booleans, `[H, W]`."""
    keypoints: list[Point | None] = field(default_factory=list)
    bones: list[tuple[int, int]] = field(default_factory=list)


class Label(Protocol):
    """All the labels of one kind on one image. Errors name the label's file."""

    def moved(self, motion: Motion, tally: Counter[str]) -> "Label": ...

    @property
    def has_objects(self) -> bool:
        """Whether it marks anything in the picture. `tile` asks, to tell background."""

    def encoded(self) -> bytes: ...

    def figures(self, width: int, height: int) -> list[Figure]: ...


class Ticket(ABC):
    """Small enough to travel to a worker with the input's name."""

    member: str
    """How the label's name ends in a tar shard."""
    file: tuple[str, int] | None = None
    """The name and size of what `load` will read from SRC."""
    mode: int = ANYONE
    """The widest permissions that a file made from the label may have."""
    is_positional = True
    """Whether it holds positions, which a clip or a folder of frames cannot take along."""

    @property
    @abstractmethod
    def version(self) -> object:
        """Its text changes with everything that changes the label."""

    @property
    def is_present(self) -> bool:
        """False where no file speaks of the input, as for a background image."""
        return True

    def output(self, image: str) -> str:
        """The label's file for an output of that name; empty if it is a piece of a file for all images."""
        return ""

    def placed_output(self, image: str, home: Home | None) -> str:
        """The same, where --split may have placed the output."""
        if not home:
            return self.output(image)
        return (file := self.output(home.unplaced(image))) and home.placed(file)

    @abstractmethod
    def load(self, source: Source) -> Label: ...

    def encoded(self, label: Label, image: str, home: Home | None) -> bytes:
        """Its label, once moved, for an output of that name."""
        return label.encoded()


class Outputs(NamedTuple):
    """For each input, with one value for each result: any number of copies and tiles."""

    names: dict[str, list[str]]
    """In DST. An input that has failed, was dropped or was left out is absent."""
    pieces: Callable[[str], list[bytes]]
    """Its share of a file for all images. An input that has failed has none.

    `Labelling.write` takes those of all sets: result by result, and within a result in the tickets' order.
    """
    pooled: Pooling = Pooling()
    """What --split makes of any path within a split."""


class Orphan(NamedTuple):
    """A label whose image is not in SRC."""

    source: str
    error: str = "is orphaned: no image was found for it"


def lacked(file: str, images: list[str]) -> list[Orphan]:
    return [Orphan(file, f"has an orphaned entry: SRC lacks {image}") for image in images]


class LabelSet:
    """One kind of label, as the parent knows it."""

    has_positions = True
    minds_its_folders = False
    """Whether it fails an image whose `labels` folder cannot be reached."""
    has_pieces = False
    """Whether one of `files` is joined from a piece for each result."""
    mode = ANYONE
    """The widest permissions that `files` may have."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.orphans: list[Orphan] = []
        """One by one, for `check`. A run only warns of them."""
        self.partners: list[set[str]] = []
        """Inputs that make one sample, such as a picture and its conditioning image."""
        self.files: list[str] = []
        """The outputs that describe the whole set."""
        self.version: object = None
        """Its text changes with what those are made from."""
        self.legend: dict[str, object] = {}
        """What a pack's index must hold for the labels to be understood."""
        self.title = ""
        """What a message calls it."""
        self.classes: dict[str, dict[str, Any]] = {}
        """Those that it lists, in the order of their numbers, with the other fields of a COCO category."""

    def ticket(self, name: str) -> Ticket | None:
        """None for an input that is no part of this set."""
        raise NotImplementedError

    def find_orphans(self) -> list[Orphan]:
        """With those that take more reading to tell."""
        return self.orphans

    def splits(self) -> Splits:
        return Splits(set(), set(), set())

    def is_background(self, name: str) -> bool:
        """Whether an input that no file speaks of is known to show no object."""
        return False

    def map_classes(self, class_map: "ClassMap", source: Source, spread: Spread) -> None:
        """Have its labels, and the files that list its classes, come out as the map says."""
        raise NotImplementedError

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        """Fill `path` with one of `files`."""
        raise NotImplementedError


class Stamp(NamedTuple):
    size: int = 0
    mtime: int = 0
    mode: int = ANYONE


def read_file(source: Source, name: str, shown: str = "") -> bytes:
    try:
        return source.read(name)
    except OSError as error:
        raise Outage(f"{shown or name}: {error.strerror}") from None
    except PixmillError as error:  # a damaged member of an archive
        error.args = (f"{shown or name}: {error}",)
        raise


def fetched(source: Source, sizes: dict[str, int]) -> Iterator[str]:
    """The names of these small files, each when it is cheapest to read."""
    names = list(sizes)
    names = [names[index] for index in source.order(names)]
    for start in range(0, len(names), _READ_TOGETHER):
        batch = names[start : start + _READ_TOGETHER]
        with source.fetching(batch, [sizes[name] for name in batch]):
            yield from batch


def read_text(source: Source, name: str) -> str:
    return decoded_text(name, read_file(source, name))


def decoded_text(name: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise PixmillError(f"{name}: is not UTF-8 text; save it as UTF-8") from None


def read_lines(source: Source, name: str) -> list[str]:
    """Names of files and of classes need not be UTF-8."""
    return filled_lines(read_file(source, name).decode("utf-8-sig", "surrogateescape"))


def filled_lines(text: str) -> list[str]:
    """Those that hold something, stripped."""
    return list(filter(None, map(str.strip, text.splitlines())))


def check_single_frame(motion: Motion) -> None:
    if motion.before[0] > 1:
        raise PixmillError(f"has {motion.before[0]} frames, and its labels do not say which they belong to")


def is_still(name: str) -> bool:
    format = format_of(name)
    return bool(format and format is not CSV and not format.video)


def is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def stem(name: str) -> str:
    return split_suffix(name)[0]


def base_stem(name: str) -> str:
    return stem(posixpath.basename(name))


def in_labels_folder(name: str) -> bool:
    return "/labels/" in f"/{name.lower()}"


def files_of(listing: Listing) -> list[str]:
    """With those that cannot be looked at."""
    return [*listing.names, *(name for name in listing.unreadable if not name.endswith("/"))]


def leave_behind(names: Collection[str], holder: Listing, images: Listing) -> None:
    """Take these files out of `holder`, and count them as ignored."""
    if names:
        for name in files_of(holder.take(names.__contains__)):
            images.ignore(name)


def stamps(listing: Listing) -> dict[str, Stamp]:
    """Of each file. One that cannot be looked at fails when it is read."""
    found = dict(zip(listing.names, map(Stamp, listing.sizes, listing.mtimes, listing.modes), strict=True))
    return found | {name: Stamp() for name in listing.unreadable if not name.endswith("/")}


def evenly(names: Sequence[T], most: int) -> list[T]:
    """A sample from all over a list."""
    count = min(most, len(names))
    return [names[len(names) * number // count] for number in range(count)]


def some(names: list[str], what: str) -> str:
    return f"{len(names):,} {what}, such as {names[0]}" if len(names) > 1 else f"1 {what}: {names[0]}"
