"""A YOLO dataset: which text file belongs to which image, and the files that describe the set."""

import os
import posixpath
from pathlib import Path

from ..errors import PixmillError
from ..settings import Settings
from ..sources import Listing, Source
from .base import LabelSet, Outputs, read_file, read_text, some, versions
from .data_yaml import DataYaml
from .yolo import Schema, YoloTicket, label_name

_CLASS_LIST = "classes.txt"


class YoloSet(LabelSet):
    def __init__(
        self,
        source: Source,
        settings: Settings,
        images: Listing,
        texts: Listing,
        description: DataYaml | None,
    ) -> None:
        super().__init__()
        self._source, self._texts, self._images = source, versions(texts), set(images.names)
        self._schema = description.schema if description else Schema({})
        if (
            description
            and self._schema.keypoints > 1
            and settings.chain.may_mirror
            and not self._schema.flip_idx
        ):
            raise PixmillError(
                f"{description.name}: a flip must swap left and right keypoints; add flip_idx, "
                f"which is {list(range(self._schema.keypoints))} if none has a twin"
            )
        self._rewritten: dict[str, str] = {}
        self._lists: dict[str, str] = {}
        if description and not description.is_above:
            self._relocate(description)
        labels = {ticket.file[0] for ticket in map(self.ticket, images.names) if ticket.file}
        class_lists = [name for name in self._texts if posixpath.basename(name) == _CLASS_LIST]
        self.files = [name for name in (*self._rewritten, *self._lists, *class_lists) if name not in labels]
        self.version = self._rewritten, [(name, self._texts.get(name)) for name in self.files]
        self.legend = {"names": self._schema.names}
        if self._schema.keypoints:
            self.legend["kpt_shape"] = self._schema.keypoints, self._schema.dimensions
        self._account(labels, images, is_described=bool(description))

    def _account(self, labels: set[str], images: Listing, is_described: bool) -> None:
        """For the text files that are left over."""
        unused = sorted(self._texts.keys() - labels - set(self.files))
        for name in unused:
            images.ignore(name)
        orphans = [name for name in unused if "/labels/" in f"/{name.lower()}" and name.endswith(".txt")]
        if not labels and (orphans or not is_described):
            raise PixmillError(
                f"{self._source.root}: no YOLO labels found; SRC is the folder that holds "
                "images/ and labels/, or each image has its .txt beside it"
            )
        if orphans:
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

    def _relocate(self, description: DataYaml) -> None:
        """Find each path of data.yaml below its folder, wherever the set lay when the file was written."""
        home = posixpath.join(posixpath.dirname(description.name), "")
        folders = {posixpath.dirname(name) for name in self._images}
        places = {str(each) for folder in folders for each in (folder, *Path(folder).parents)}
        known = {name.removeprefix(home) for name in places | self._texts.keys() if name.startswith(home)}
        splits = {}
        for path in description.paths:
            if place := _longest_ending(posixpath.join(description.root, path), known):
                splits[path] = place
                if home + place in self._texts:
                    self._lists[home + place] = read_text(self._source, home + place)
            elif posixpath.normpath(path) != ".":
                self.warnings.append(
                    f"{description.name}: {path} holds no image in SRC, and is left as it is"
                )
        self._rewritten[description.name] = description.rewritten(splits)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        if name in self._rewritten:
            content = self._rewritten[name].encode()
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
                f"./{posixpath.relpath(each, folder or '.')}\n" for each in outputs.names.get(image, ())
            )
        return lines


def _longest_ending(path: str, known: set[str]) -> str:
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    return next((end for start in range(len(parts)) if (end := "/".join(parts[start:])) in known), "")
