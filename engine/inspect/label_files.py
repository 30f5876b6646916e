"""Label files, as `diff` compares them: by what they say, not by how it is spelt."""

import posixpath
import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from ...kernels.geometry import Array
from ..codecs.formats import format_of
from ..errors import PixmillError
from ..labels.annotations import Annotation
from ..labels.base import base_stem, is_yaml, read_file
from ..labels.data_yaml import USUAL_NAMES, DataYaml
from ..labels.document_formats import DOCUMENT_FORMATS
from ..labels.kinds import Kinds, is_coco
from ..labels.mask_files import decode_mask
from ..labels.mask_search import find_masks
from ..labels.yolo_rows import row_cells
from ..sources import Listing, Source

Facts: TypeAlias = Iterable[tuple[str, object]]
"""Each with its place in the file."""

_SHARD_MEMBER = re.compile(r"\.(cls|txt|xml|(?:coco|labelme)\.json|mask\d*\.[\w.]+)$")


class LabelFile(NamedTuple):
    name: str
    data: bytes
    max_pixels: int

    def facts(self) -> Facts:
        if format := format_of(self.name):
            return _mask_rows(decode_mask(self.data, format, self.max_pixels)[0].squeeze())
        for each in DOCUMENT_FORMATS.values():
            if self.name.lower().endswith(each.suffix) and each.signature.search(self.data):
                return _objects(each.document.parse(self.name, self.data).annotations)
        text = self.data.decode("utf-8-sig")
        if is_yaml(self.name):
            return vars(DataYaml(self.name, text).schema).items()
        return _coco_entries(text) if self.name.lower().endswith(".json") else _yolo_rows(text)


def _mask_rows(values: Array) -> Facts:
    is_volume = values.ndim > 2 and values.shape[-1] > 4
    for number, part in enumerate(np.atleast_2d(values)):
        yield f"{'slice' if is_volume else 'row'} {number}", part.astype(float).tobytes()


def _objects(annotations: list[Annotation]) -> Facts:
    for number, each in enumerate(annotations, 1):
        yield f"object {number}", (each.name, each.object, each.is_difficult)


def _coco_entries(text: str) -> Facts:
    """Not those of images: their names follow the format, and their sizes the pixels."""
    fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    for key in ("categories", "annotations"):
        for number, entry in enumerate(msgspec.json.decode(fields.get(key, b"[]"), type=list[msgspec.Raw])):
            yield f"{key}[{number}]", msgspec.json.decode(entry)


def _yolo_rows(text: str) -> Facts:
    for number, line in enumerate(text.splitlines(), 1):
        if cells := row_cells(line):
            try:
                yield f"line {number}", list(map(float, cells))
            except ValueError:  # such as a caption in a shard
                yield f"line {number}", line


def is_label_member(name: str) -> bool:
    """Of a tar shard."""
    return bool(_SHARD_MEMBER.search(name))


def find_label_files(source: Source, images: Listing, texts: Listing) -> list[str]:
    """Not captions, reports or other notes."""
    jsons = (name for name in texts.names if name.lower().endswith(".json"))
    names = [name for name in jsons if is_coco(read_file(source, name))]
    kinds = Kinds(source, images, texts)
    for format in DOCUMENT_FORMATS.values():
        if kinds.may_hold(format, files := kinds.paired[format.suffix]):
            names += files
    if kinds.yolo_file:
        rows = {base_stem(name).lower() + ".txt" for name in images.names}
        wanted = {*rows, *USUAL_NAMES}
        names += (name for name in texts.names if posixpath.basename(name).lower() in wanted)
    return list(dict.fromkeys(names))


def take_mask_files(source: Source, images: Listing, max_pixels: int) -> list[str]:
    """Where it is unclear which files are masks, they are compared as pictures."""
    try:
        return [name for masks in find_masks(source, images, max_pixels) for name in masks.stamps]
    except PixmillError:
        return []


def check_same_labels(source: str, a: object, b: object) -> None:
    """`source` is their own file, or the shard that holds them."""
    if not (isinstance(a, LabelFile) and isinstance(b, LabelFile)):
        raise PixmillError(f"only {'A' if isinstance(a, LabelFile) else 'B'} has labels")
    if a.data != b.data:
        for (here, ours), (there, theirs) in zip_longest(a.facts(), b.facts(), fillvalue=("", None)):
            if ours != theirs:
                member = f" of {a.name}" if a.name != source else ""
                raise PixmillError(f"the labels differ at {here or there}{member}")
