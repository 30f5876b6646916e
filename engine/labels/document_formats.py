"""The formats that have a file for each image and name their classes, and which of SRC's files they are."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ..codecs.formats import format_of
from ..errors import PixmillError
from .base import base_stem, stem

if TYPE_CHECKING:
    from .annotations import Document


class DocumentFormat(NamedTuple):
    title: str
    member: str
    """How its files end in a tar shard."""
    signature: re.Pattern[bytes]
    folder: str = ""
    """What lies in a folder of this name has the format, whatever it looks like."""

    @property
    def suffix(self) -> str:
        return f".{self.member.rpartition('.')[2]}"

    @property
    def document(self) -> "type[Document]":
        module = import_module(f".{self.title.lower()}", __package__)
        found: type[Document] = module.DOCUMENT
        return found

    def is_home(self, file: str) -> bool:
        return bool(self.folder) and f"/{self.folder}" in f"/{posixpath.dirname(file).lower()}"


_CORNERS = rb"^(?:\xef\xbb\xbf)?[ \t]*+(?:[-+.\d][-+.,\deE]*+[ \t]++){8}"
DOCUMENT_FORMATS = {
    "voc": DocumentFormat(
        "VOC", "xml", re.compile(rb"(?s)\A(?>.*?<annotation[\s>]).*?<(?:size|object|filename)[\s>]")
    ),
    "labelme": DocumentFormat(
        "LabelMe",
        "labelme.json",
        re.compile(rb'"shape_type"\s*:|"imagePath"\s*:|(?s:"shapes"\s*:\s*\[\s*\{\s*"label")'),
    ),
    "dota": DocumentFormat(
        "DOTA",
        "dota.txt",
        re.compile(
            rb"(?m)\A(?:\xef\xbb\xbf)?(?:imagesource|gsd):|%b[^-+.\d\s]\S*+(?:[ \t]++[012])?[ \t\r]*+$"
            % _CORNERS
        ),
        "labeltxt",
    ),
}


def ending(file: str, image: str) -> str:
    """What a label file adds to its image's stem: `.xml`, or `.labelme.json`. `a.jpg.xml` has `.xml`."""
    base, own = posixpath.basename(file), posixpath.basename(image)
    return base[len(own) :] if base.startswith(f"{own}.") else base[len(stem(own)) :]


def pair_files(files: Iterable[str], images: list[str]) -> dict[str, list[str]]:
    """For each file, the images of its name in the likeliest folders. A file without any is left out."""
    index: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for image in images:
        for place in _places(image):
            index[*place, base_stem(image)].append(image)
    pairs, nearest = {}, defaultdict[str, int](int)
    for file in files:
        base = base_stem(file)
        keys = ((*place, name) for name in (base, posixpath.splitext(base)[0]) for place in _places(file))
        if found := next(filter(None, map(index.get, keys)), None):
            if format_of(base):
                found = [each for each in found if posixpath.basename(each) == base] or found
            most = max(_nearness(file, each) for each in found)
            pairs[file] = [each for each in found if _nearness(file, each) == most]
            nearest[posixpath.dirname(file)] = max(nearest[posixpath.dirname(file)], most)
    # One whose image has gone must not take a namesake from another split or sequence.
    return {
        file: found
        for file, found in pairs.items()
        if _nearness(file, found[0]) == nearest[posixpath.dirname(file)]
    }


def layers(pairs: dict[str, list[str]], is_wanted: Callable[[list[str]], bool]) -> list[dict[str, str]]:
    """Each has at most one file for an image. Files that lie and end alike are wanted or not together."""
    groups = defaultdict(list)
    for file, (image, *_) in pairs.items():
        groups[tuple(sorted(_folders(file) - _folders(image))), ending(file, image)].append(file)
    found: list[dict[str, str]] = []
    for files in filter(is_wanted, groups.values()):
        for file in files:
            first, *others = pairs[file]
            if rival := next(
                (it for it in others if posixpath.dirname(it) != posixpath.dirname(first)), None
            ):
                raise PixmillError(f"{file} could label {first} or {rival}; put it beside its image")
            for image in pairs[file]:
                if (layer := next((each for each in found if image not in each), None)) is None:
                    found.append(layer := {})
                layer[image] = file
    return found


def _places(name: str) -> list[tuple[int, str]]:
    """What a label may share with its image, the likeliest first: a folder, its parent, its name, nothing."""
    folder = posixpath.dirname(name)
    return list(enumerate([folder, *posixpath.split(folder), ""]))


def _folders(name: str) -> set[str]:
    return set(name.split("/")[:-1])


def _nearness(file: str, image: str) -> int:
    return len(_folders(file) & _folders(image))
