"""A YOLO dataset's data.yaml. It is rewritten node by node, so that other values stay as they were typed."""

import posixpath
from contextlib import suppress
from typing import Any, cast

import yaml

from ..errors import PixmillError
from ..repacking import EarlierPacks
from ..sources import Listing, Source
from ..storage.urls import is_url
from .base import is_yaml, read_file, read_text
from .yolo_rows import Schema

USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
_SPLITS = ("train", "val", "validation", "test", "minival")
_OF_THE_OLD_PLACE = ("path", "download")
"""Without `path`, trainers look beside the file, wherever DST is moved to."""
_MOST_KEYPOINTS = 10_000


class DataYaml:
    def __init__(self, name: str, text: str) -> None:
        """`name` is the file's in DST. One above SRC describes more than SRC, and has no place there."""
        self.name, self._text, self.is_above = name, text, name.startswith("../")
        try:
            fields = yaml.load(text, yaml.BaseLoader)  # every value as text: a class may be called `no`
            if not isinstance(fields, dict) or not fields.keys() & {"names", "nc", "kpt_shape", *_SPLITS}:
                raise PixmillError("does not describe a YOLO dataset: it has no `names`, `train` or `val`")
            self.schema = _schema(fields)
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or "is not YAML text"
            raise PixmillError(f"{name}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
        except PixmillError as error:
            raise PixmillError(f"{name}: {error}") from None
        self.root = root if isinstance(root := fields.get("path"), str) else ""
        self.paths = [node.value for node in _path_nodes(self._document())]

    def split_of(self, path: str) -> str:
        """`train`, `val` or `test`: the first that has this one of `paths`."""
        document = self._document()
        keys = (key for key in _SPLITS if any(node.value == path for node in _path_nodes(document, (key,))))
        return key if (key := next(keys)) in ("train", "test") else "val"

    def _document(self) -> yaml.MappingNode:
        return cast(yaml.MappingNode, yaml.compose(self._text, yaml.SafeLoader))

    def rewritten(self, paths: dict[str, str]) -> str:
        document = self._document()
        document.value = [pair for pair in document.value if pair[0].value not in _OF_THE_OLD_PLACE]
        for node in _path_nodes(document):
            node.value = paths.get(node.value, node.value)
        return self._serialized(document)

    def with_splits(self, folders: dict[str, str]) -> str:
        """In place of its own."""
        document = self._document()
        others = [pair for pair in document.value if pair[0].value not in _SPLITS]
        own = cast(yaml.MappingNode, yaml.compose(yaml.safe_dump(folders, sort_keys=False)))
        document.value = own.value + others
        return self._serialized(document)

    def with_classes(self, schema: Schema) -> str:
        """With other `names` and `nc`, where it has those."""
        document, written = self._document(), yaml.representer.SafeRepresenter()
        for number, (key, given) in enumerate(document.value):
            if key.value == "nc":
                document.value[number] = key, written.represent_data(schema.count or len(schema.names))
            elif key.value == "names" and schema.names:
                names = schema.names if isinstance(given, yaml.MappingNode) else list(schema.names.values())
                document.value[number] = key, written.represent_data(names)
        return self._serialized(document)

    def _serialized(self, document: yaml.MappingNode) -> str:
        """Whole lines of comment, which may credit the set, go first."""
        comments = "".join(f"{line.rstrip()}\n" for line in self._text.splitlines() if line.startswith("#"))
        return comments + str(yaml.serialize(document, allow_unicode=True))


def find_data_yaml(source: Source, names: list[str]) -> DataYaml | None:
    """At the top of SRC, or else further down, or else just above it."""
    top = [name for name in names if "/" not in name and is_yaml(name)]
    usual = [name for name in names if posixpath.basename(name).lower() in USUAL_NAMES]
    found = [name for name in usual if name in top][:1] or top or usual
    if len(found) > 1:
        raise PixmillError(f"{found[0]} or {found[1]} could describe the labels; give one to --labels")
    return DataYaml(found[0], read_text(source, found[0])) if found else _of_the_whole_set(source)


def of_packs(listing: Listing) -> DataYaml | None:
    """Shards hold no data.yaml. Their index says what the rows are."""
    legend = EarlierPacks.among(listing).legend()
    if not legend.keys() & {"names", "kpt_shape"}:
        return None
    description = DataYaml("index.json", yaml.safe_dump(legend))
    description.is_above = True
    return description


def _of_the_whole_set(source: Source) -> DataYaml | None:
    """If SRC is one of its splits."""
    name, split = "../data.yaml", posixpath.basename(source.root)
    if not is_url(source.root) and source.has(name):
        text = read_file(source, name).decode("utf-8-sig", "replace")
        with suppress(PixmillError):  # it may be another program's
            above = DataYaml(name, text)
            return above if any(split in path.split("/") for path in above.paths) else None
    return None


def _path_nodes(document: yaml.MappingNode, keys: tuple[str, ...] = _SPLITS) -> list[yaml.ScalarNode]:
    splits = [value for key, value in document.value if key.value in keys]
    nodes = [
        each for node in splits for each in (node.value if isinstance(node, yaml.SequenceNode) else [node])
    ]
    scalars = [node for node in nodes if isinstance(node, yaml.ScalarNode)]
    return [node for node in scalars if node.value and not node.tag.endswith(":null")]


def _schema(fields: dict[str, Any]) -> Schema:
    given = fields.get("names") or []
    pairs = (
        given.items() if isinstance(given, dict) else enumerate(given if isinstance(given, list) else [given])
    )
    names = {int(key): name for key, name in pairs if str(key).isdecimal() and isinstance(name, str)}
    task = fields["task"] if fields.get("task") in ("detect", "obb", "segment") else ""
    is_counted = str(fields.get("nc")).isdecimal() and not (given and isinstance(given, dict | list))
    count = int(fields["nc"]) if is_counted else 0
    if not (shape := _whole_numbers(fields, "kpt_shape")):
        return Schema(names, task=task, count=count)
    if len(shape) != 2 or not 0 < shape[0] <= _MOST_KEYPOINTS or shape[1] not in (2, 3):
        raise PixmillError("kpt_shape must be [keypoints, 2] or [keypoints, 3], as in [17, 3]")
    flip_idx = _whole_numbers(fields, "flip_idx")
    if flip_idx and sorted(flip_idx) != list(range(shape[0])):
        raise PixmillError(f"flip_idx must hold each number from 0 to {shape[0] - 1} once")
    return Schema(names, shape[0], shape[1], flip_idx, task, count)


def _whole_numbers(fields: dict[str, Any], key: str) -> tuple[int, ...]:
    values = fields.get(key) or []
    if not isinstance(values, list) or not all(isinstance(each, str) and each.isdecimal() for each in values):
        raise PixmillError(f"{key} must be a list of whole numbers in square brackets")
    return tuple(map(int, values))
