"""A YOLO dataset: which text file belongs to which image."""

import os
import posixpath
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import PixmillError
from ..settings import Settings
from ..sources import Listing, Source
from ..sources.base import Spread, shared_mode
from ..splits import Splits
from .base import (
    LabelSet,
    Orphan,
    Outputs,
    base_stem,
    evenly,
    fetched,
    in_labels_folder,
    leave_behind,
    read_file,
    read_text,
    some,
    stamps,
    stem,
)
from .class_map import ClassMap, Renumbering
from .data_yaml import DataYaml
from .objects import least_visible
from .yolo import Rules, YoloTicket, label_name
from .yolo_files import SetFiles
from .yolo_rows import Schema, parse_rows, show_tracks

_FOUR_NUMBERS = re.compile(rb"(?:[\s,;]+-?[\d.][-+\d.e]*){4}")
_OPENED_IN_A_FOLDER, _BYTES_SEARCHED = 5, 1000
_OPENED_FOR_TRACKS = 8


class YoloSet(LabelSet):
    """Making one takes Ultralytics' caches out of `images`."""

    minds_its_folders = True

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
        self._source, self._texts = source, stamps(texts)
        self._unseen = dict.fromkeys([*images.unseen, *texts.unseen], "cannot be read")
        """Folders that may hold more than was listed, each with the reason."""
        schema = description.schema if description else Schema({})
        if description and schema.keypoints > 1 and settings.chain.may_mirror and not schema.flip_idx:
            raise PixmillError(
                f"{description.name}: a flip must swap left and right keypoints; add flip_idx, "
                f"which is {list(range(schema.keypoints))} if none has a twin"
            )
        self.legend, self.title = schema.legend, "YOLO files"
        self._rules = Rules(schema)  # enough to find the files, which tell the rest
        tickets = dict(zip(images.names, map(self.ticket, images.names), strict=True))
        schema = replace(schema, has_tracks=self._shows_tracks(list(tickets.values())))
        labels = {ticket.file[0] for ticket in tickets.values() if ticket.file}
        others = {name: stamp.size for name, stamp in self._texts.items() if name not in labels}
        self._files = files = SetFiles(source, set(images.names), others, description)
        if not schema.names and not schema.count:
            schema = replace(schema, names=files.class_names())
        self._rules = Rules(schema, least_visible(settings), _revision(schema, settings))
        self.classes = schema.classes
        self.files, self.warnings, self.orphans = files.names, files.warnings, files.orphans
        own = {name: self._texts[name] for name in self.files if name in self._texts}
        self.version = (
            files.rewritten,
            [(name, own[name][:2] if name in own else None) for name in self.files],
        )
        self.mode = shared_mode(stamp.mode for stamp in own.values())
        unused = sorted(others.keys() - set(self.files))
        for name in unused:
            images.ignore(name)
        background = [name for name, each in tickets.items() if not each.is_present]
        self._check_unread(unused, labels, background)
        self._unused, self._label_folders = unused, set(map(posixpath.dirname, labels))
        if len(background) == len(tickets):
            raise PixmillError(
                f"{source.root}: no YOLO labels found; SRC is the folder that holds "
                "images/ and labels/, or each image has its .txt beside it"
            )
        if background:
            self._doubt_unlabelled_folders(background, [name for name in tickets if tickets[name].is_present])
        if orphans := [name for name in unused if in_labels_folder(name) and name.endswith(".txt")]:
            self.warnings.append(f"no image was found for {some(orphans, 'of the label files')}")
            self.orphans += map(Orphan, orphans)

    def find_orphans(self) -> list[Orphan]:
        """Where labels lie beside their images, only its numbers tell one from a note."""
        texts = (name for name in self._unused if name.endswith(".txt") and not in_labels_folder(name))
        beside = (name for name in texts if posixpath.dirname(name) in self._label_folders)
        return [*self.orphans, *map(Orphan, filter(self._has_numbers, beside))]

    def _doubt_unlabelled_folders(self, background: list[str], labelled: list[str]) -> None:
        """An empty labels folder is what a mount point looks like while nothing is mounted."""
        examples = {posixpath.dirname(name): name for name in background}
        others = {posixpath.dirname(name): label_name(name, is_beside=False) for name in labelled}
        in_use = {folder for label in others.values() for folder in _folders_above(label)}
        bare = []
        for folder in sorted(examples.keys() - others.keys()):
            places = set(_folders_above(label_name(examples[folder], is_beside=False))) - in_use
            if empty := next((each for each in places if _is_empty(self._source.path(each))), None):
                self._unseen[empty] = "is empty; mount it, or remove it if the images are background"
            else:
                bare.append(f"{folder or '.'}/")
        if bare:
            self.warnings.append(f"no image has a label file in {some(bare, 'of the folders')}")

    def _check_unread(self, unused: list[str], labels: set[str], background: list[str]) -> None:
        """An image is no background if a folder that gave no label has a file of numbers with its name."""
        images = {base_stem(name): name for name in background}
        read, opened = set(map(posixpath.dirname, labels)), Counter[str]()
        for name in unused:
            folder, base = posixpath.split(stem(name))
            image = images.get(base) or images.get(stem(base))
            if image and folder not in read and name.lower().endswith(".txt") and self._texts[name].size:
                opened[folder] += 1
                if opened[folder] <= _OPENED_IN_A_FOLDER and self._has_numbers(name):
                    raise PixmillError(
                        f"{name} seems to label {image}, but no YOLO label is read from there; write it as "
                        f"{label_name(image, is_beside=False)}, which is empty for a background image"
                    )

    def _shows_tracks(self, tickets: list[YoloTicket]) -> bool:
        schema = self._rules.schema
        if schema.keypoints or schema.task in ("detect", "obb"):
            return False
        files = dict(ticket.file for ticket in evenly(tickets, _OPENED_FOR_TRACKS) if ticket.file)
        rows = []
        for name in fetched(self._source, files):
            with suppress(PixmillError, OSError):  # its image will fail with the cause
                rows += parse_rows(read_text(self._source, name), name, schema)
        return show_tracks(rows)

    def _has_numbers(self, name: str) -> bool:
        return bool(_FOUR_NUMBERS.search(read_file(self._source, name)[:_BYTES_SEARCHED]))

    def ticket(self, name: str) -> YoloTicket:
        for is_beside in (False, True):
            label = label_name(name, is_beside)
            for file in (label, label.removesuffix("txt") + "TXT"):
                if found := self._texts.get(file):
                    return YoloTicket(self._rules, (file, found.size), found.mtime, found.mode, is_beside)
            if self._unseen and (outage := self._outage(label)):
                return YoloTicket(self._rules, outage=outage)
        return YoloTicket(self._rules)

    def _outage(self, label: str) -> str:
        for folder in _folders_above(label):
            if why := self._unseen.get(folder):
                return f"its label would be in {folder or 'SRC'}, which {why}"
        return ""

    def is_background(self, name: str) -> bool:
        return True

    def map_classes(self, class_map: ClassMap, source: Source, spread: Spread) -> None:
        schema = self._rules.schema
        if schema.names and not schema.count:
            renumbering = class_map.renumbering(schema.names, closes_gaps=True)
            result = replace(schema, names=renumbering.names)
        else:
            renumbering = Renumbering(class_map.use_numbers(), {})
            if strays := [old for old in class_map.changes if old.isdecimal() and old not in class_map.used]:
                raise PixmillError(
                    f"{class_map.file}: names class {strays[0]}, but SRC names none; add a classes.txt"
                )
            numbers = [new for new in renumbering.numbers.values() if new is not None]
            if min(numbers, default=0) < 0:
                raise PixmillError(
                    f"{class_map.file}: a YOLO class cannot become {min(numbers)}; null drops one"
                )
            kept = (renumbering.numbers.get(number, number) for number in range(schema.count))
            result = replace(schema, count=max((n + 1 for n in kept if n is not None), default=0))
        if renumbering.numbers or result != schema:
            revision = *self._rules.revision, renumbering.numbers
            self._rules = self._rules._replace(renumbering=renumbering, revision=revision)
            self.classes, self.legend = result.classes, result.legend
            self._files.list_classes(result)
            self.files, self.version = self._files.names, (self.version, result)

    def splits(self) -> Splits:
        return self._files.splits()

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        Path(path).write_bytes(self._files.content(name, outputs))


def _folders_above(name: str) -> list[str]:
    """From SRC down, each with its closing slash."""
    return [name[: start.end()] for start in re.finditer("^|/", name)]


def _is_empty(path: str) -> bool:
    """Only a folder on a disk can be."""
    try:
        with os.scandir(path) as entries:
            return not any(entries)
    except OSError:
        return False


def ignore_caches(images: Listing) -> None:
    """`cache=disk` leaves `IMAGE.npy` beside each image."""
    if any(name.endswith(".npy") for name in images.names):
        caches = {f"{stem(name)}.npy" for name in images.names if not name.endswith(".npy")}
        leave_behind(caches, images, images)


def _revision(schema: Schema, settings: Settings) -> tuple[object, ...]:
    """Each rule only where it can change a result, so that a rerun keeps the results that it cannot."""
    chain = settings.chain
    rules = {
        f"min_visible={least_visible(settings)}": least_visible(settings) > 0,
        "four corners": chain.may_cut and not schema.task and not schema.keypoints,
        "extra columns": schema.task == "detect" and not schema.keypoints,
        "tracks": schema.has_tracks,
        "negative if hidden": schema.dimensions == 2,
        "a lone keypoint": chain.may_mirror and schema.keypoints == 1 and not schema.flip_idx,
    }
    return tuple(rule for rule, applies in rules.items() if applies)
