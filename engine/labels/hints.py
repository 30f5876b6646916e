"""Noticing labels that were not asked for."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ..sources import Listing, Source
from .base import MASK_ENDINGS, stem

_TEXTS = (".txt", ".json", ".yaml", ".yml", ".names", ".data")
_MASK_FOLDER = re.compile(r"/(?:masks?|segmentationclass|labels|annotations)/")
_MASK_ENDING = re.compile(f"(?:{'|'.join(MASK_ENDINGS)})$")
_MASK_SIGN = re.compile("|".join([_MASK_FOLDER.pattern, *MASK_ENDINGS]))
_JSONS_OPENED, _LARGEST_OPENED = 3, 16 << 20
_YOLO_ROW = re.compile(rb"\d+([\s,;]+[-+\d.e]+){4}")


class Found(NamedTuple):
    option: str
    value: str
    """`yolo`, or a path inside SRC, which is empty for masks that lie beside their images."""

    def hint(self, src: str) -> str:
        if self.value == "yolo":
            return "SRC has YOLO labels, which are left behind; add --labels yolo"
        path = posixpath.join(src, self.value)
        if self.option == "masks":
            place = self.value or "SRC"
            return f"{place} seems to hold class masks, which are treated as pictures; add --masks {path}"
        return f"{self.value} looks like COCO labels, which are left behind; add --labels {path}"


def is_text(name: str) -> bool:
    return name.lower().endswith(_TEXTS)


def find_labels(
    source: Source, images: Listing, texts: Listing, labels: object, masks: object
) -> list[Found]:
    """Of the kinds that `labels` and `masks` do not already ask for."""
    found = []
    if texts.names and not labels:
        name = "yolo" if has_yolo(source, images, texts) else _find_coco(source, texts)
        found += [Found("labels", name)] * bool(name)
    if not masks:
        found += (Found("masks", folder) for _, folder in islice(find_masks(images.names), 1))
    return found


def has_yolo(source: Source, images: Listing, texts: Listing) -> bool:
    """A text file beside an image may as well be its caption."""
    stems = {stem(posixpath.basename(name)) for name in images.names}
    for name, size in zip(texts.names, texts.sizes, strict=True):
        if size and name.lower().endswith(".txt") and stem(posixpath.basename(name)) in stems:
            return "/labels/" in f"/{name}" or bool(_YOLO_ROW.search(_content(source, name, size)[:200]))
    return False


def is_coco(content: bytes) -> bool:
    return b'"annotations"' in content and b'"images"' in content


def _find_coco(source: Source, texts: Listing) -> str:
    files = [
        (size, name) for name, size in zip(texts.names, texts.sizes, strict=True) if name.endswith(".json")
    ]
    for size, name in sorted(files, reverse=True)[:_JSONS_OPENED]:
        if is_coco(_content(source, name, size)):
            return name
        if size > _LARGEST_OPENED and re.search("annotations|instances|coco", name.lower()):
            return name
    return ""


def find_masks(names: list[str]) -> Iterator[tuple[str, str]]:
    """Each with its folder. A class may be called `masks` too, so they must have other images' names."""
    if not _MASK_SIGN.search("/".join(["", *names]).lower()):
        return
    places = {name: _MASK_FOLDER.search(f"/{name}".lower()) for name in names}
    paths = {stem(name) for name, place in places.items() if not place}
    stems = set(map(posixpath.basename, paths))
    for name, place in places.items():
        image, has_ending = _MASK_ENDING.subn("", stem(name))
        if place and posixpath.basename(image) in stems:
            yield name, name[: place.end() - 2]
        elif has_ending and image in paths:
            yield name, ""


def _content(source: Source, name: str, size: int) -> bytes:
    with suppress(OSError):
        return source.read(name) if size <= _LARGEST_OPENED else b""
    return b""
