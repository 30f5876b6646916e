"""Label files, as `diff` compares them: by what they say, not by how it is spelt."""

import json
import posixpath
import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from ...kernels.geometry import Array
from ..codecs.formats import format_of
from ..errors import PixmillError
from ..labels.annotations import Annotation
from ..labels.base import base_stem, is_yaml, read_file, stem
from ..labels.captions import owner_of
from ..labels.data_yaml import USUAL_NAMES, DataYaml
from ..labels.document_formats import DOCUMENT_FORMATS
from ..labels.kinds import CAPTIONS, Kinds, holds_positions, is_coco, is_metadata
from ..labels.mask_files import decode_mask
from ..labels.mask_search import find_masks
from ..labels.metadata_tables import read_table
from ..labels.yolo_rows import row_cells
from ..sources import Listing, Source

Facts: TypeAlias = Iterable[tuple[str, object]]
"""Each with its place in the file."""

_SHARD_MEMBER = re.compile(r"\.(cls2?|te?xt|caption|tags|transcript|xml|json|mask\d*\.[\w.]+)$")


class LabelFile(NamedTuple):
    name: str
    data: bytes
    max_pixels: int
    is_caption: bool

    @classmethod
    def of_member(cls, name: str, data: bytes, max_pixels: int) -> Self:
        """In a shard, nothing but a file's own content tells a caption from positions."""
        is_caption = name.lower().endswith(CAPTIONS) and not holds_positions(name, data) and not is_coco(data)
        return cls(name, data, max_pixels, is_caption)

    def facts(self) -> Facts:
        if self.is_caption:
            return _caption(self.name, self.data.decode("utf-8-sig", "surrogateescape"))
        if format := format_of(self.name):
            return _mask_rows(decode_mask(self.data, format, self.max_pixels)[0].squeeze())
        for each in DOCUMENT_FORMATS.values():
            if self.name.lower().endswith(each.suffix) and each.signature.search(self.data):
                return _objects(each.document.parse(self.name, self.data).annotations)
        text = self.data.decode("utf-8-sig")
        if is_yaml(self.name):
            return vars(DataYaml(self.name, text).schema).items()
        return _coco_entries(text) if self.name.lower().endswith(".json") else _yolo_rows(text)


def _caption(name: str, text: str) -> Facts:
    if is_metadata(name) and (table := read_table(name, text)).rows:
        return _metadata_rows(map(table.cells, table.rows))
    if name.lower().endswith(".json"):
        return [("its values", json.dumps(json.loads(text), sort_keys=True))]
    return ((f"line {number}", line) for number, line in enumerate(text.rstrip().splitlines(), 1))


def _metadata_rows(rows: Iterable[dict[str, object]]) -> Facts:
    """In any order, and whatever the pictures' suffixes."""
    named = ((stem(str(row.pop("file_name", ""))), json.dumps(row, sort_keys=True)) for row in rows)
    return ((f"the row of {picture}", (picture, cells)) for picture, cells in sorted(named))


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
            except ValueError:
                yield f"line {number}", line


def is_label_member(name: str) -> bool:
    """Of a tar shard."""
    return bool(_SHARD_MEMBER.search(name))


def find_label_files(source: Source, images: Listing, texts: Listing) -> list[str]:
    """Those that hold positions, or name their classes."""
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


def caption_files(images: Listing, texts: Listing, labels: list[str]) -> set[str]:
    """The other texts with a picture's name, and metadata tables."""
    owners = {*images.names, *map(stem, images.names)}
    captions = (name for name in texts.names if name.lower().endswith(CAPTIONS) and owner_of(name, owners))
    return {*captions, *filter(is_metadata, texts.names)}.difference(labels)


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
