"""The files that describe a whole set, under --split: one of each for every split, and one data.yaml."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from ..errors import PixmillError
from ..placing import SPLITS, Home, Pooling
from ..splits import SPLIT_WORDS
from .base import LabelSet, Outputs, filled_lines, is_yaml
from .class_lists import is_class_list
from .coco import renumber
from .data_yaml import DataYaml
from .labelling import Labelling

_TO_SPLIT_WORD = re.compile(rf"^(.*)(?<![a-z])(?:trainval|{SPLIT_WORDS})(?![a-z])", re.IGNORECASE)
"""Up to the last in a name: VOC's `train_val.txt` lists the trains in `val`."""
_DATA_YAML = "data.yaml"


class _Recipe(NamedTuple):
    """Of one file in DST."""

    split: str
    """Empty if it is for all."""
    originals: tuple[str, ...]
    """The files that there would be in its place without --split."""


@dataclass
class DividedLabelling(Labelling):
    homes: dict[str, Home] = field(default_factory=dict)
    pooled: Pooling = field(default_factory=Pooling)

    @property
    def files(self) -> list[str]:
        return list(self._recipes)

    @property
    def lacks_names(self) -> bool:
        """Whether nothing tells data.yaml what the classes are."""
        return any(not each.originals for each in self._recipes.values()) and not (
            (self._yolo and self._yolo.legend["names"]) or any(map(is_class_list, self._recipes))
        )

    @cached_property
    def _yolo(self) -> LabelSet | None:
        return next((each for each in self.sets if "names" in each.legend), None)

    @cached_property
    def _recipes(self) -> dict[str, _Recipe]:
        """YOLO's lists of images give way to data.yaml, which names the splits' folders."""
        used = {home.split for home in self.homes.values()}
        originals: dict[tuple[str, str], list[str]] = defaultdict(list)
        if self._yolo:
            described = list(filter(is_yaml, self._yolo.files))[:1]
            originals["", posixpath.basename(described[0]) if described else _DATA_YAML] = described
        for name in super().files:
            folder, base = posixpath.split(self.pooled(name))
            if is_class_list(base):
                originals["", base].append(name)
            elif not self._yolo or name not in self._yolo.files:
                for split in filter(used.__contains__, SPLITS):
                    renamed = _TO_SPLIT_WORD.sub(rf"\g<1>{split}", base)
                    originals[split, posixpath.join(split, folder, renamed)].append(name)
        return {name: _Recipe(split, tuple(names)) for (split, name), names in originals.items()}

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        (split, originals), homes = self._recipes[name], self.homes
        own = {
            input: list(map(homes[input].unplaced, results))
            for input, results in outputs.names.items()
            if split in ("", homes[input].split)
        }
        texts = []
        for original in originals:
            super().write(original, path, outputs._replace(names=own, pooled=self.pooled))
            if split and len(originals) == 1:
                return
            texts.append(Path(path).read_bytes())
        if is_yaml(name):
            content = self._data_yaml(
                texts[0].decode() if texts else self._description(path, outputs), outputs
            )
        else:
            content = _joined(originals, texts) if split else max(texts, key=len)
        Path(path).write_bytes(content)

    def _description(self, scratch: str, outputs: Outputs) -> str:
        """For a set that has come without a data.yaml."""
        assert self._yolo
        fields = dict(self._yolo.legend)
        for name, recipe in self._recipes.items():
            if not fields["names"] and is_class_list(name) and recipe.originals[0] in self._yolo.files:
                self.write(name, scratch, outputs)
                lines = filled_lines(Path(scratch).read_text("utf-8-sig", "replace"))
                fields["names"] = dict(enumerate(lines))
        return yaml.safe_dump(fields, allow_unicode=True)

    def _data_yaml(self, text: str, outputs: Outputs) -> bytes:
        folders: dict[str, set[str]] = defaultdict(set)
        for input, results in outputs.names.items():
            folders[self.homes[input].split].update(map(posixpath.dirname, results))
        paths = {split: posixpath.commonpath(list(folders[split])) for split in SPLITS if folders[split]}
        paths = {split: re.sub("(?<=/images)/.*", "", path) for split, path in paths.items()}
        return DataYaml(_DATA_YAML, text).with_splits(paths).encode()


def _joined(names: tuple[str, ...], texts: list[bytes]) -> bytes:
    """Each of SRC's splits had such a file."""
    suffix = posixpath.splitext(names[0])[1].lower()
    if suffix == ".json":
        return _joined_coco(list(map(msgspec.json.decode, texts)))
    if suffix == ".jsonl":
        return b"".join(texts)
    if suffix == ".csv":
        headers, _, rows = zip(*(text.partition(b"\n") for text in texts), strict=True)
        if len(set(headers)) > 1:
            raise PixmillError(f"{' and '.join(names)} have other columns, and cannot be joined")
        return b"".join([headers[0], b"\n", *rows])
    return b"".join(dict.fromkeys(line for text in texts for line in text.splitlines(keepends=True)))


def _joined_coco(files: list[dict[str, Any]]) -> bytes:
    """Ids start again from 1. Categories are matched by name, and keep their ids where those are free."""
    categories: dict[Any, Any] = {}
    images: dict[str, Any] = {}
    annotations: list[Any] = []
    for file in files:
        ids, owned = _category_ids(file.get("categories", []), categories), defaultdict(list)
        for each in file.get("annotations", ()):
            owned[str(each["image_id"])].append(each)
            if str(each.get("category_id")) in ids:
                each["category_id"] = ids[str(each["category_id"])]
        for image in file["images"]:
            own, first = owned[str(image["id"])], images.setdefault(image["file_name"], image)
            renumber(image, own, len(images) if first is image else first["id"], len(annotations) + 1)
            annotations += own
    lists = {"images": [*images.values()], "annotations": annotations, "categories": [*categories.values()]}
    return msgspec.json.encode(files[0] | lists) + b"\n"


def _category_ids(given: list[dict[str, Any]], known: dict[Any, Any]) -> dict[str, Any]:
    """Adds the new ones to `known`, and tells what each id becomes. One name may stand for two ids."""
    by_name, ids = {each.get("name"): key for key, each in known.items()}, {}
    for each in given:
        key, name = each["id"], each.get("name")
        if key not in known or known[key].get("name") != name:
            free = 1 + max((it for it in known if isinstance(it, int)), default=0) if key in known else key
            key = by_name.get(name, free)
            known.setdefault(key, each | {"id": key})
        ids[str(each["id"])] = key
    return ids
