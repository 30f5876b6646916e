"""The files that describe a whole YOLO set, with their paths put right for DST."""

import os
import posixpath
import re
from collections.abc import Container, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ..sources import Source
from ..splits import Splits
from .base import Orphan, Outputs, is_yaml, lacked, read_file, read_lines, some
from .class_lists import YOLO_LIST
from .data_yaml import DataYaml
from .pairing import endings, plain_path
from .yolo_rows import Schema

_SPLIT_LIST = re.compile(r"(?:^|/)(?:train|val|valid|validation|trainval|test)\.txt$")
_DARKNET_PATH = re.compile(r"(?<![^\r\n])([ \t]*(train|valid|test|names)[ \t]*=[ \t]*+)([^\r\n]*\S)")
_DARKNET_COUNT = re.compile(r"(?m)^([ \t]*classes[ \t]*=[ \t]*)\d+")
_LARGEST_DARKNET_DATA = 1 << 16
"""In bytes. Other programs' files end in .data too."""


class _ImageList(NamedTuple):
    images: list[str]
    folder: str
    """Where its paths start."""
    prefix: str


class SetFiles:
    """data.yaml, Darknet's obj.data, lists of images and lists of classes."""

    def __init__(
        self, source: Source, images: set[str], texts: dict[str, int], description: DataYaml | None
    ) -> None:
        """`texts` are the sizes of the text files that are no image's label."""
        self._source, self._images, self._texts = source, images, texts
        self.warnings: list[str] = []
        self.orphans: list[Orphan] = []
        self.rewritten: dict[str, str] = {}
        self.lists: dict[str, _ImageList] = {}
        self._places: list[tuple[str, str]] = []
        """Each split's name, with a folder or a list of its images."""
        self.class_lists = list(filter(YOLO_LIST.search, texts))
        if description and not description.is_above:
            self._relocate_yaml(description)
        for name, size in texts.items():
            if name.endswith(".data") and size <= _LARGEST_DARKNET_DATA:
                self._relocate_darknet(name)
        for name in filter(_SPLIT_LIST.search, texts):
            self._add_list(name, posixpath.dirname(name), "./", is_named=False)
        self.names = [*self.rewritten, *self.lists, *self.class_lists]

    def _read(self, name: str) -> str:
        """Names of files and of classes need not be UTF-8."""
        return read_file(self._source, name).decode("utf-8-sig", "surrogateescape")

    def class_names(self) -> dict[int, str]:
        """From the longest list, as some tools leave in each folder the classes that they knew by then."""
        lists = sorted((read_lines(self._source, name) for name in self.class_lists), key=len)
        return dict(enumerate(lists[-1])) if lists else {}

    def list_classes(self, schema: Schema) -> None:
        """In place of those that the files have. If none has them, classes.txt does."""
        count = schema.count or len(schema.names)
        for name, text in self.rewritten.items():
            self.rewritten[name] = (
                DataYaml(name, text).with_classes(schema)
                if is_yaml(name)
                else _DARKNET_COUNT.sub(rf"\g<1>{count}", text)
            )
        if schema.names and not self.class_lists and not any(map(is_yaml, self.rewritten)):
            self.class_lists.append("classes.txt")
            self.names.append("classes.txt")
        for name in self.class_lists if schema.names else ():
            self.rewritten[name] = "".join(f"{each}\n" for each in schema.names.values())

    def _relocate_yaml(self, description: DataYaml) -> None:
        """Find each path below the file's folder, wherever the set lay when the file was written."""
        home = posixpath.join(posixpath.dirname(description.name), "")
        folders = {posixpath.dirname(name) for name in self._images}
        places = {str(each) for folder in folders for each in (folder, *PurePosixPath(folder).parents)}
        places.update(self._texts)
        splits = {}
        for path in description.paths:
            if place := _find(posixpath.join(description.root, path), [home], places):
                splits[path] = place.removeprefix(home)
                self._places.append((description.split_of(path), place))
                if place in self._texts:
                    self._add_list(place, posixpath.dirname(place), "./")
            elif posixpath.normpath(path) != ".":
                self._leave(description.name, path)
        self.rewritten[description.name] = description.rewritten(splits)

    def _relocate_darknet(self, name: str) -> None:
        """Darknet reads every path from where it runs, which is taken to be this file's folder."""
        folder = posixpath.dirname(name)

        def relocated(line: re.Match[str]) -> str:
            start, key, path = line.groups()
            if not (place := _find(path, _homes(name), self._texts)):
                self._leave(name, path)
                return line[0]
            if key != "names":
                self._add_list(place, folder, "")
                self._places.append((key, place))
            elif place not in self.class_lists:
                self.class_lists.append(place)
            return f"{start}{posixpath.relpath(place, folder or '.')}"

        text, count = _DARKNET_PATH.subn(relocated, self._read(name))
        if count:
            self.rewritten[name] = text

    def _leave(self, name: str, path: str) -> None:
        self.warnings.append(f"{name}: {path} is not in SRC or holds no image, and is left as it is")

    def _add_list(self, name: str, folder: str, prefix: str, is_named: bool = True) -> None:
        """One that no other file names is a list only if it names an input."""
        if name in self.lists:
            return
        homes, lines = _homes(name), read_lines(self._source, name)
        images = [_find(line, homes, self._images) for line in lines]
        if is_named or any(images):
            self.lists[name] = _ImageList(list(filter(None, images)), folder or ".", prefix)
            if missing := [line for line, image in zip(lines, images, strict=True) if not image]:
                self.warnings.append(f"{name}: SRC lacks {some(missing, 'of its images')}")
                self.orphans += lacked(name, missing)

    def splits(self) -> Splits:
        """A list that no other file names goes by its own name."""
        splits = Splits(set(), set(), set())
        for split, place in self._places or [(name, name) for name in self.lists]:
            inside = (name for name in self._images if name.startswith(f"{place}/"))
            splits.add(split, self.lists[place].images if place in self.lists else inside)
        return splits

    def content(self, name: str, outputs: Outputs) -> bytes:
        if name in self.rewritten:
            return self.rewritten[name].encode(errors="surrogateescape")
        if name in self.lists:
            return os.fsencode("".join(_relisted(self.lists[name], outputs)))
        return read_file(self._source, name)


def _relisted(given: _ImageList, outputs: Outputs) -> Iterator[str]:
    for image in given.images:
        for result in outputs.names.get(image, ()):
            yield f"{given.prefix}{posixpath.relpath(result, given.folder)}\n"


def _homes(name: str) -> list[str]:
    """The folders that a path in this file may start from, with the nearest first."""
    return [f"{folder}/".removeprefix("./") for folder in PurePosixPath(name).parents]


def _find(path: str, homes: list[str], known: Container[str]) -> str:
    """By the longest ending of `path` that is known in one of `homes`."""
    for end in endings(plain_path(path)):
        for home in homes:
            if (name := posixpath.normpath(home + end)) in known and name.startswith(homes[-1]):
                return name
    return ""
