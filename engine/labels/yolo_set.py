"""A YOLO dataset: which text file belongs to which image."""

import posixpath
import re
from collections import Counter
from dataclasses import replace
from functools import reduce
from operator import and_
from pathlib import Path

from ..errors import PixmillError
from ..settings import Settings
from ..sources import Listing, Source
from ..sources.base import ANYONE
from .base import LabelSet, Outputs, read_file, some, stem, versions
from .data_yaml import DataYaml
from .objects import least_visible
from .yolo import Rules, YoloTicket, label_name
from .yolo_files import SetFiles
from .yolo_rows import Schema

_FOUR_NUMBERS = re.compile(rb"(?:[\s,;]+-?[\d.][-+\d.e]*){4}")
_OPENED_IN_A_FOLDER, _BYTES_SEARCHED = 5, 1000


class YoloSet(LabelSet):
    """Making one takes Ultralytics' caches out of `images`."""

    def __init__(
        self,
        source: Source,
        settings: Settings,
        images: Listing,
        texts: Listing,
        description: DataYaml | None,
    ) -> None:
        super().__init__()
        ignore_caches(images)
        self._source, self._texts = source, versions(texts)
        self._modes = {
            name: mode for name, mode in zip(texts.names, texts.modes, strict=True) if mode != ANYONE
        }
        self._unseen = {*images.unseen, *texts.unseen}
        schema = description.schema if description else Schema({})
        if description and schema.keypoints > 1 and settings.chain.may_mirror and not schema.flip_idx:
            raise PixmillError(
                f"{description.name}: a flip must swap left and right keypoints; add flip_idx, "
                f"which is {list(range(schema.keypoints))} if none has a twin"
            )
        self.legend = {"names": schema.names}
        if schema.keypoints:
            self.legend["kpt_shape"] = schema.keypoints, schema.dimensions
        self._rules = Rules(schema, least_visible(settings), _revision(schema, settings))
        tickets = list(map(self.ticket, images.names))
        labels = {ticket.file[0] for ticket in tickets if ticket.file}
        others = {name: size for name, (size, _) in self._texts.items() if name not in labels}
        self._files = files = SetFiles(source, set(images.names), others, description)
        if not schema.names and not schema.count:
            self._rules = self._rules._replace(schema=replace(schema, names=files.class_names()))
        self.files, self.warnings = files.names, files.warnings
        self.version = files.rewritten, [(name, self._texts.get(name)) for name in self.files]
        self.mode = reduce(and_, (self._modes.get(name, ANYONE) for name in self.files), ANYONE)
        unused = sorted(others.keys() - set(self.files))
        for name in unused:
            images.ignore(name)
        background = [name for name, each in zip(images.names, tickets, strict=True) if not each.is_present]
        self._check_unread(unused, labels, background)
        if len(background) == len(tickets):
            raise PixmillError(
                f"{source.root}: no YOLO labels found; SRC is the folder that holds "
                "images/ and labels/, or each image has its .txt beside it"
            )
        if orphans := [name for name in unused if "/labels/" in f"/{name.lower()}" and name.endswith(".txt")]:
            self.warnings.append(f"no image was found for {some(orphans, 'of the label files')}")

    def _check_unread(self, unused: list[str], labels: set[str], background: list[str]) -> None:
        """An image is no background if a folder that gave no label has a file of numbers with its name."""
        images = {stem(posixpath.basename(name)): name for name in background}
        read, opened = set(map(posixpath.dirname, labels)), Counter[str]()
        for name in unused:
            folder, base = posixpath.split(stem(name))
            image = images.get(base) or images.get(stem(base))
            if image and folder not in read and name.lower().endswith(".txt") and self._texts[name][0]:
                opened[folder] += 1
                if opened[folder] <= _OPENED_IN_A_FOLDER and self._has_numbers(name):
                    raise PixmillError(
                        f"{name} seems to label {image}, but no YOLO label is read from there; write it as "
                        f"{label_name(image, is_beside=False)}, which is empty for a background image"
                    )

    def _has_numbers(self, name: str) -> bool:
        return bool(_FOUR_NUMBERS.search(read_file(self._source, name)[:_BYTES_SEARCHED]))

    def ticket(self, name: str) -> YoloTicket:
        for is_beside in (False, True):
            label = label_name(name, is_beside)
            for file in (label, label.removesuffix("txt") + "TXT"):
                if found := self._texts.get(file):
                    mode = self._modes.get(file, ANYONE)
                    return YoloTicket(self._rules, (file, found[0]), found[1], mode, is_beside)
            if self._unseen and (folder := self._unseen_folder(label)):
                return YoloTicket(self._rules, outage=f"its label would be in {folder}, which cannot be read")
        return YoloTicket(self._rules)

    def _unseen_folder(self, name: str) -> str:
        folders = (name[: start.end()] for start in re.finditer("^|/", name))
        return next((folder or "SRC" for folder in folders if folder in self._unseen), "")

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        Path(path).write_bytes(self._files.content(name, outputs))


def ignore_caches(images: Listing) -> None:
    """`cache=disk` leaves `IMAGE.npy` beside each image."""
    if any(name.endswith(".npy") for name in images.names):
        caches = {f"{stem(name)}.npy" for name in images.names if not name.endswith(".npy")}
        for name in images.take(caches.__contains__).names:
            images.ignore(name)


def _revision(schema: Schema, settings: Settings) -> tuple[object, ...]:
    """Each rule only where it can change a result, so that a rerun keeps the results that it cannot."""
    chain = settings.chain
    rules = {
        f"min_visible={least_visible(settings)}": least_visible(settings) > 0,
        "four corners": chain.may_cut and not schema.task and not schema.keypoints,
        "extra columns": schema.task == "detect" and not schema.keypoints,
        "negative if hidden": schema.dimensions == 2,
        "a lone keypoint": chain.may_mirror and schema.keypoints == 1 and not schema.flip_idx,
    }
    return tuple(rule for rule, applies in rules.items() if applies)
