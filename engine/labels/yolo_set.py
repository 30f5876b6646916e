"""A YOLO dataset: which text file belongs to which image, and the files that describe the set."""

import os
import posixpath
from pathlib import Path

from ..errors import PixmillError
from ..job.storage import Listing, Source
from .base import LabelSet, Outputs, read_file, read_text, some, versions
from .data_yaml import DataYaml
from .yolo import Schema, YoloTicket, label_name

_USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
_CLASS_LIST = "classes.txt"


class YoloSet(LabelSet):
    def __init__(self, source: Source, images: Listing, texts: Listing, may_mirror: bool) -> None:
        super().__init__()
        self._source, self._texts, self._images = source, versions(texts), set(images.names)
        description = _find_description(list(self._texts))
        self._yaml = DataYaml(description, read_text(source, description)) if description else None
        self._schema = self._yaml.schema if self._yaml else Schema({})
        if self._schema.keypoints > 1 and may_mirror and not self._schema.flip_idx:
            raise PixmillError(
                f"{description}: a flip must swap left and right keypoints; add flip_idx, "
                f"which is {list(range(self._schema.keypoints))} if none has a twin"
            )
        self._splits = self._locate_splits()
        self._lists = {name: read_text(source, name) for name in self._splits.values() if name in self._texts}
        class_lists = [name for name in self._texts if posixpath.basename(name) == _CLASS_LIST]
        labels = {ticket.file[0] for ticket in map(self.ticket, images.names) if ticket.file}
        self.files = [
            name for name in (description, *self._lists, *class_lists) if name and name not in labels
        ]
        self.version = [(name, self._texts[name]) for name in self.files]
        self.legend = {"names": self._schema.names}
        if self._schema.keypoints:
            self.legend["kpt_shape"] = self._schema.keypoints, self._schema.dimensions
        self._account(labels, images)

    def _account(self, labels: set[str], images: Listing) -> None:
        if not labels and not self._yaml:
            raise PixmillError(
                f"{self._source.root}: no YOLO labels found; SRC is the folder that holds "
                "images/ and labels/, or each image has its .txt beside it"
            )
        unused = sorted(self._texts.keys() - labels - set(self.files))
        images.ignored += len(unused)
        if orphans := [name for name in unused if "/labels/" in f"/{name}" and name.endswith(".txt")]:
            self.warnings.append(f"no image was found for {some(orphans, 'of the label files')}")
        elif not labels:
            self.warnings.append("no image has a label file, so all are background")

    def ticket(self, name: str) -> YoloTicket:
        for is_beside in (False, True):
            label = label_name(name, is_beside)
            for file in (label, label.removesuffix("txt") + "TXT"):
                if found := self._texts.get(file):
                    return YoloTicket(self._schema, (file, found[0]), found[1], is_beside)
        return YoloTicket(self._schema, None, 0, False)

    def _locate_splits(self) -> dict[str, str]:
        """Where each path in data.yaml lies in SRC, wherever the set lay when the file was written."""
        if not self._yaml:
            return {}
        folders = {posixpath.dirname(name) for name in self._images}
        known = {
            str(above) for folder in folders for above in (folder, *Path(folder).parents)
        } | self._texts.keys()
        found = {}
        for path in self._yaml.paths:
            if place := _longest_ending(posixpath.join(self._yaml.root, path), known):
                found[path] = place
            else:
                self.warnings.append(f"{self._yaml.name}: {path} holds no image in SRC, and is left as it is")
        return found

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        if self._yaml and name == self._yaml.name:
            content = self._yaml.rewritten(self._splits).encode()
        elif name in self._lists:
            content = os.fsencode("".join(self._relisted(name, outputs)))
        else:
            content = read_file(self._source, name)
        Path(path).write_bytes(content)

    def _relisted(self, name: str, outputs: Outputs) -> list[str]:
        """A list of images, with the outputs' names. Trainers read `./` as the list's own folder."""
        folder = posixpath.dirname(name)
        lines: list[str] = []
        for line in filter(None, map(str.strip, self._lists[name].splitlines())):
            image = _longest_ending(posixpath.join(folder, line), self._images)
            lines += (
                f"./{posixpath.relpath(each, folder or '.')}\n" for each in outputs.planned.get(image, ())
            )
        return lines


def _find_description(names: list[str]) -> str:
    found = [name for name in names if "/" not in name and name.lower().endswith((".yaml", ".yml"))]
    usual = [name for name in found if name.lower() in _USUAL_NAMES]
    if len(found) > 1 and not usual:
        raise PixmillError(
            f"{found[0]} or {found[1]} could describe the labels; call the one that does data.yaml"
        )
    return next(iter(usual or found), "")


def _longest_ending(path: str, known: set[str]) -> str:
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    return next((end for start in range(len(parts)) if (end := "/".join(parts[start:])) in known), "")
