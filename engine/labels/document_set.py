"""A VOC, LabelMe or DOTA dataset: a file for each image, with any lists of images and of classes."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

from ..placing import Home
from ..settings import Settings
from ..sources import Listing, Source
from ..sources.base import Spread, shared_mode
from ..splits import Splits
from .annotations import Document
from .base import (
    Label,
    LabelSet,
    Outputs,
    Stamp,
    Ticket,
    base_stem,
    lacked,
    read_file,
    read_lines,
    some,
    stamps,
    stem,
)
from .census import take_census
from .class_lists import COLOUR_LIST, TOOL_LIST
from .class_map import ClassMap
from .document_formats import DocumentFormat, ending
from .objects import least_visible
from .pairing import plain_path

_IMAGE_LIST = re.compile(r"(?:^|/)ImageSets/.*\.txt$")
_NUMBERING_LISTS = ("classes", "class_names", "labels", "label_list")
_NO_CLASSES = ("__ignore__", "_background_")
_SPLITS = ("train", "val", "valid", "validation", "test", "trainval")
_ID = re.compile(r"(.*?)((?:\s+-?\d{1,3}){0,2})")
"""A line of a list for one class or action goes on with numbers."""


class Rules(NamedTuple):
    """What all the files of a set share."""

    format: DocumentFormat
    min_visible: float
    drawn_on: str | None
    changes: dict[str, str | None]
    """Those of --class-map."""


@dataclass
class DocumentTicket(Ticket):
    rules: Rules
    name: str
    stamp: Stamp
    way: str
    """From the image's folder to the file's."""
    ending: str
    member: str

    def __post_init__(self) -> None:
        self.file, self.mode = (self.name, self.stamp.size), self.stamp.mode

    @property
    def version(self) -> object:
        return self.name, self.stamp[:2], self.rules[1:]

    def output(self, image: str) -> str:
        return posixpath.normpath(
            posixpath.join(posixpath.dirname(image), self.way, base_stem(image) + self.ending)
        )

    def load(self, source: Source) -> Document:
        document = self.rules.format.document.parse(self.name, read_file(source, self.name))
        document.min_visible = self.rules.min_visible
        for each in document.annotations if self.rules.changes else ():
            each.name = self.rules.changes.get(each.name or "", each.name)
        return document

    def encoded(self, label: Label, image: str, home: Home | None) -> bytes:
        return cast(Document, label).encoded(path_between(self.placed_output(image, home), image))


class DocumentSet(LabelSet):
    def __init__(
        self,
        format: DocumentFormat,
        files: dict[str, str],
        stamped: dict[str, Stamp],
        settings: Settings,
        number: int,
    ) -> None:
        """`files` has each image's. `number` tells apart sets of one format that label the same images."""
        super().__init__()
        self.title = next(iter(files.values()))
        self._folders = set(map(posixpath.dirname, files))
        self._files, self._stamps = files, stamped
        self._rules = Rules(format, least_visible(settings), settings.options.drawn_on, {})
        self._member = f"{number}.{format.member}" if number > 1 else format.member
        self._lists: dict[str, list[tuple[str, str, str]]] = {}
        """For each line: its image, its id, and what follows that."""
        self._copied: dict[str, bytes] = {}

    def ticket(self, name: str) -> DocumentTicket | None:
        if not (file := self._files.get(name)):
            return None
        way = posixpath.dirname(path_between(name, file))
        return DocumentTicket(self._rules, file, self._stamps[file], way, ending(file, name), self._member)

    def is_background(self, name: str) -> bool:
        """Tools save no file for a picture in which nothing is drawn. A folder without any is unlabelled."""
        return posixpath.dirname(name) in self._folders

    def take_lists(self, source: Source, images: Listing, texts: Listing, has_classes: bool) -> None:
        """VOC's ImageSets, and lists of classes unless those are another set's."""
        patterns = [_IMAGE_LIST, COLOUR_LIST, TOOL_LIST] if has_classes else [_IMAGE_LIST, COLOUR_LIST]
        own = stamps(texts.take(lambda name: any(each.search(name) for each in patterns)))
        by_base = defaultdict(list)
        for name in images.names if own else ():
            by_base[base_stem(name)].append(name)
        for name in own:
            if _IMAGE_LIST.search(name):
                self._add_list(name, read_lines(source, name), by_base)
            else:
                self._copied[name] = read_file(source, name)
        lists = [read_lines(source, name) for name in own if base_stem(name) in _NUMBERING_LISTS]
        self.classes = {name: {} for name in max(lists, key=len, default=[]) if name not in _NO_CLASSES}
        self.files, self.version = list(own), [(name, stamp[:2]) for name, stamp in own.items()]
        self.mode = shared_mode(stamp.mode for stamp in own.values())

    def map_classes(self, class_map: ClassMap, source: Source, spread: Spread) -> None:
        """The lists of images for a class that changes are left behind, as is a list of colours."""
        tickets = list(filter(None, map(self.ticket, self._files)))
        census = take_census(source, spread, tickets)
        names = census.names.union(census.other_names, self.classes)
        changes = {old: new for old, new in class_map.changes.items() if old in names}
        class_map.used.update(changes)
        if not changes:
            return
        self._rules = self._rules._replace(changes=changes)
        self.classes = {name: {} for name in class_map.renamed(self.classes)}
        changed = {*changes, *changes.values()}
        class_of = {name: base_stem(name).rpartition("_")[0] for name in self.files}
        left = [name for name in self.files if COLOUR_LIST.search(name) or class_of[name] in changed]
        if left:
            self.warnings.append(
                f"left behind: {some(left, 'of the lists, which would tell of the old classes')}"
            )
        self.files, self.version = [it for it in self.files if it not in left], (self.version, changes)
        for name in self._copied:
            lines = class_map.renamed(read_lines(source, name))
            self._copied[name] = os.fsencode("".join(f"{line}\n" for line in lines))

    def _add_list(self, name: str, lines: list[str], by_base: dict[str, list[str]]) -> None:
        root, missing = name.rpartition("ImageSets/")[0], []
        self._lists[name] = []
        for line in lines:
            readings = (line, ""), cast(re.Match[str], _ID.fullmatch(line)).groups()
            found = ((image, key, rest) for key, rest in readings for image in _listed(key, root, by_base))
            if entry := next(found, None):
                self._lists[name].append(entry)
            else:
                missing.append(line)
        if missing and base_stem(name) in _SPLITS:
            self.warnings.append(f"{name}: SRC lacks {some(missing, 'of its images')}")
            self.orphans += lacked(name, missing)

    def splits(self) -> Splits:
        """Main's lists decide, if there are any. What is in `trainval` and no other list is for training."""
        lists = [name for name in self._lists if base_stem(name) in _SPLITS]
        lists = [name for name in lists if "/Main/" in name] or lists
        splits, listed = super().splits(), set[str]()
        for name in sorted(lists, key=lambda name: base_stem(name) == "trainval"):
            images = {image for image, _, _ in self._lists[name]}
            splits.add(*(("train", images - listed) if base_stem(name) == "trainval" else (name, images)))
            listed |= images
        return splits

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        if name in self._copied:
            Path(path).write_bytes(self._copied[name])
        else:
            Path(path).write_bytes(os.fsencode("".join(self._relisted(name, outputs))))

    def _relisted(self, name: str, outputs: Outputs) -> Iterator[str]:
        for image, key, rest in self._lists[name]:
            folder, base = posixpath.split(plain_path(key))
            for result in outputs.names.get(image, ()):
                new = base_stem(result) if base == base_stem(image) else posixpath.basename(result)
                yield f"{posixpath.join(folder, new)}{rest}\n"


def _listed(key: str, root: str, by_base: dict[str, list[str]]) -> Iterator[str]:
    """The images below `root` that an id stands for. Some tools leave the suffix on."""
    path = plain_path(key)
    for each in (path, stem(path)):
        for image in by_base.get(posixpath.basename(each), ()):
            if image.startswith(root) and f"/{stem(image)}".endswith(f"/{each}"):
                yield image


def path_between(start: str, end: str) -> str:
    """From one file's folder to another file."""
    return posixpath.relpath(f"/{end}", posixpath.dirname(f"/{start}"))
