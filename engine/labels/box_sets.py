"""Opening the boxes and polygons that are named or found. Each kind is imported only if it is there."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from posixpath import dirname
from typing import NamedTuple

from ..errors import PixmillError, unknown
from ..settings import Settings
from ..sources import Listing, Source
from ..storage.places import relative
from ..storage.urls import redacted
from .base import (
    ONLY_PICTURES,
    LabelSet,
    Orphan,
    base_stem,
    files_of,
    is_still,
    is_yaml,
    leave_behind,
    read_text,
    some,
    stamps,
)
from .document_formats import DOCUMENT_FORMATS, DocumentFormat, layers, pair_files
from .kinds import YOLO_FILES, Kinds
from .labelling import Labelling
from .paths import Paths

AUTO, NONE, YOLO = "auto", "none", "yolo"


class BoxSets(NamedTuple):
    """Adds sets to `labelling`, and takes their files out of `texts`."""

    paths: Paths
    settings: Settings
    images: Listing
    texts: Listing
    labelling: Labelling

    def add(self, asked: list[str], kinds: Kinds | None) -> None:
        """With `kinds`, also those that SRC holds."""
        yolos = [each for each in asked if each.lower() == YOLO or is_yaml(each)]
        cocos = [each for each in asked if each.lower().endswith(".json")]
        self._add_cocos(cocos, kinds)
        self._add_documents([each for each in asked if each not in (*yolos, *cocos)], kinds)
        if yolos:
            self.labelling.sets.append(self._yolo(list(filter(is_yaml, yolos))))
        elif kinds and (example := kinds.yolo_file):
            with _advising(example, "YOLO"):
                if caption := kinds.caption_among_yolo():
                    raise PixmillError(f"{caption} looks like a caption")
                self._ignore_labels_of_clips()
                self.labelling.sets.append(found := self._yolo([]))
                self.labelling.unasked.append(found)

    def _add_cocos(self, paths: list[str], kinds: Kinds | None) -> None:
        asked = self._asked_cocos(paths)
        found = [name for name in self._found_cocos(kinds) if name not in asked] if kinds else []
        if not asked and not found:
            return
        from .coco_set import CocoSet, set_apart

        source, sets = self.paths.source, []
        own = stamps(self.texts.take({*asked, *found}.__contains__))
        only_listed = len(asked) > 1 or bool(found)
        for name in [*asked, *found]:
            file = asked.get(name) or self.paths.file_of_src(name)
            mode = own[name].mode if name in own and file.root == source.root else None
            with nullcontext() if name in asked else _advising(name, "COCO"):
                sets.append(
                    CocoSet(
                        file, name, source, self.settings, self.images, only_listed=only_listed, mode=mode
                    )
                )
        set_apart(sets)
        self.labelling.sets += sets
        self.labelling.unasked += sets[len(asked) :]
        listed = {name for each in sets for name in each.listed}
        unlisted = [name for name in self.images.names if name not in listed and is_still(name)]
        if unlisted and only_listed:
            self.labelling.warnings.append(f"no COCO file lists {some(unlisted, 'of the images')}")

    def _asked_cocos(self, paths: list[str]) -> dict[str, Source]:
        """By their names in DST."""
        files: dict[str, Source] = {}
        for path in paths:
            file = self.paths.open_file(path, self.texts)
            name = self.paths.name_in_dst(file.path(file.only))
            other = files.setdefault(name, file)
            if relative(file.path(file.only), other.path(other.only)) != "":
                raise PixmillError(f"two COCO files would be written to {name}; rename one")
        return files

    def _found_cocos(self, kinds: Kinds) -> list[str]:
        files = kinds.coco_files()
        if strays := [name for name, is_ours in files.items() if not is_ours]:
            if len(strays) == len(files) and not kinds.yolo_file:
                with _advising(strays[0], "COCO"):
                    raise PixmillError(f"{strays[0]}: none of its images is in SRC")
            self.labelling.warnings.append(f"no image was found for {some(strays, 'of the COCO files')}")
            self.labelling.orphans += map(Orphan, strays)
        return [name for name, is_ours in files.items() if is_ours]

    def _add_documents(self, asked: list[str], kinds: Kinds | None) -> None:
        """`asked` are formats, or folders in SRC."""
        source = self.paths.source
        for word in asked:
            if format := DOCUMENT_FORMATS.get(word.lower()):
                if not self._open_documents(format, Kinds(source, self.images, self.texts), is_named=True):
                    raise PixmillError(
                        f"{source.root}: no {format.title} labels found; SRC must hold both the images "
                        f"and a {format.suffix} file with the name of each"
                    )
                continue
            folder, own = f"{self.paths.name_in_src(word)}/", Kinds(source, self.images, self.texts)
            if not any([self._open_documents(each, own, folder) for each in DOCUMENT_FORMATS.values()]):  # noqa: C419
                paths = ["a COCO file's path, FILE.json", "a folder of VOC, LabelMe or DOTA files in SRC"]
                raise unknown("--labels", redacted(word), [AUTO, NONE, YOLO, *DOCUMENT_FORMATS, *paths])
        for format in DOCUMENT_FORMATS.values():
            if kinds and kinds.paired[format.suffix]:
                self.labelling.unasked += self._open_documents(format, kinds)

    def _open_documents(
        self, format: DocumentFormat, kinds: Kinds, folder: str = "", is_named: bool = False
    ) -> list[LabelSet]:
        left = set(files_of(self.texts))
        files = [name for name in kinds.paired[format.suffix] if name in left and name.startswith(folder)]
        if not files or not (is_named or kinds.may_hold(format, files)):
            return []
        stills = list(filter(is_still, self.images.names))
        pairs = pair_files(files, stills)
        found = layers(pairs, partial(kinds.look_like, format))
        if is_named and not found:  # their reader will say what is wrong with them
            found = layers(pairs, bool)
        if not found:
            return []
        from .document_set import DocumentSet

        used = {file for layer in found for file in layer.values()}
        stamped = stamps(self.texts.take(used.__contains__))
        sets = [DocumentSet(format, each, stamped, self.settings, n) for n, each in enumerate(found, 1)]
        sets[0].take_lists(self.paths.source, self.images, self.texts, has_classes=not kinds.yolo_file)
        self.labelling.sets += sets
        if bare := [name for name in stills if name not in found[0]]:
            self.labelling.warnings.append(
                f"no {format.title} file was found for {some(bare, 'of the images')}"
            )
        homes = set(map(dirname, used))
        orphans = [
            it for it in sorted(left - used) if dirname(it) in homes and it.lower().endswith(format.suffix)
        ]
        if orphans := [name for name in orphans if name not in pairs and kinds.look_like(format, [name])]:
            self.labelling.warnings.append(f"no image was found for {some(orphans, 'of the label files')}")
            self.labelling.orphans += map(Orphan, orphans)
            leave_behind(set(orphans), self.texts, self.images)
        return list(sets)

    def _ignore_labels_of_clips(self) -> None:
        if clips := {base_stem(name) for name in self.images.names if not is_still(name)}:
            clips -= {base_stem(name) for name in self.images.names if is_still(name)}
            labels = {name for name in self.texts.names if name.endswith(".txt") and base_stem(name) in clips}
            leave_behind(labels, self.texts, self.images)

    def _yolo(self, yamls: list[str]) -> LabelSet:
        from .data_yaml import DataYaml, find_data_yaml, of_packs
        from .yolo_set import YoloSet

        if len(yamls) > 1:
            first, second, *_ = map(redacted, yamls)
            raise PixmillError(f"{first} and {second} cannot both describe SRC; run once for each set")
        source, texts = self.paths.source, self.texts.take(lambda name: name.lower().endswith(YOLO_FILES))
        description: DataYaml | None
        if yamls:
            file = self.paths.open_file(yamls[0], texts)
            below = relative(source.root, file.root)
            up = "../" * len(below.split("/")) if below else ""
            name = up + file.only if up else self.paths.name_in_dst(file.path(file.only))
            description = DataYaml(name, read_text(file, file.only))
        else:
            description = find_data_yaml(source, files_of(texts)) or of_packs(self.images)
        return YoloSet(source, self.settings, self.images, texts, description)


@contextmanager
def _advising(example: str, kind: str) -> Iterator[None]:
    """A fault in labels that nobody asked for says why they were read, and how to do without."""
    try:
        yield
    except PixmillError as error:
        advice = f"Name the labels and masks with --labels and --masks, or {ONLY_PICTURES}"
        error.args = (f"{error}. SRC seems to be a {kind} set, going by {example}. {advice}",)
        raise
