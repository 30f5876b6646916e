"""All the labels of one job. Each kind is imported only if it is asked for."""

import os
import posixpath
from typing import TYPE_CHECKING

from ..codecs.formats import CSV, format_of
from ..errors import PixmillError, unknown
from ..settings import Settings
from ..sources import Listing, Source, open_source
from ..storage.places import relative
from ..storage.urls import is_url, redacted
from .base import MASK_ENDINGS, LabelSet, Outputs, Ticket, is_yaml, read_text, stem

if TYPE_CHECKING:
    pass

YOLO = "yolo"


class Labelling:
    """Making one takes the masks out of `images`. `texts` are SRC's other files that may hold labels."""

    def __init__(
        self, source: Source, settings: Settings, dst: str | None, images: Listing, texts: Listing
    ) -> None:
        self._source, self._settings, self._dst, self._options = source, settings, dst, settings.options
        masks = [self._masks(path, images) for path in self._options.masks]
        labels = next(iter(self._options.labels), "")
        is_yolo = labels.lower() == YOLO or is_yaml(labels)
        images.ignored += 0 if is_yolo else len(texts.names) + len(texts.unreadable)
        self.sets: list[LabelSet] = []
        if labels and images.names:
            self.sets.append((self._yolo if is_yolo else self._coco)(labels, images, texts))
        self.sets += filter(None, masks)
        self.files = [name for each in self.sets for name in each.files]
        self.has_pieces = any(each.has_pieces for each in self.sets)
        if self.has_pieces and self._options.part.parts > 1:
            raise PixmillError("--shard cannot split a COCO file, which all inputs go into; use --ray")

    def _yolo(self, path: str, images: Listing, texts: Listing) -> LabelSet:
        from .data_yaml import DataYaml, find_data_yaml
        from .yolo_set import YoloSet

        source = self._source
        description: DataYaml | None
        if is_yaml(path):
            file = self._open_file(path)
            below = relative(source.root, file.root)
            up = "../" * len(below.split("/")) if below else ""
            name = up + file.only if up else self._name_in_dst(file.path(file.only))
            description = DataYaml(name, read_text(file, file.only))
        else:
            description = find_data_yaml(source, [*texts.names, *texts.unreadable])
        return YoloSet(source, self._settings, images, texts, description)

    def _coco(self, path: str, images: Listing, texts: Listing) -> LabelSet:
        from .coco_set import CocoSet

        if not path.lower().endswith(".json"):
            raise unknown("--labels", redacted(path), [YOLO, "a COCO file's path, FILE.json"])
        file = self._open_file(path)
        name = self._name_in_dst(file.path(file.only))
        images.ignored -= name in texts.names
        return CocoSet(file, name, self._source, self._settings, images)

    def _masks(self, path: str, images: Listing) -> LabelSet | None:
        from .masks import MaskSet

        source, folder = self._source, self._open(path)
        if folder.only or relative(source.root, folder.root):
            raise PixmillError(
                f"{redacted(path)}: --masks takes the masks' folder, or SRC if they lie beside the images"
            )
        if relative(folder.root, source.root) == "":
            name, masks = "", images.take(lambda each: stem(each).endswith(MASK_ENDINGS))
        else:
            name, masks = self._name_in_dst(folder.root), folder.scan(_is_mask, self._dst)
            if relative(folder.root, source.root):
                images.take(lambda each: each.startswith(f"{name}/"))
        if not images.names:
            return None
        return MaskSet(folder, masks, name, images, self._options.mask_fill, self._options.max_pixels)

    def _open(self, path: str) -> Source:
        """As it is typed, or else inside SRC."""
        source = self._source
        if is_url(path) or os.path.exists(path) or os.path.isabs(path):
            return open_source(path)
        return open_source(source.path(path) if is_url(source.root) or source.has(path) else path)

    def _open_file(self, path: str) -> Source:
        if not (file := self._open(path)).only:
            raise PixmillError(f"{redacted(path)}: is a folder; give --labels a file")
        return file

    def _name_in_dst(self, path: str) -> str:
        name = relative(path, self._source.root) or posixpath.basename(posixpath.normpath(path))
        if self._dst and relative(f"{self._dst}/{name}", path) == "":
            raise PixmillError(f"{path}: would be replaced by its own output; choose another DST")
        return name

    def tickets(self, name: str) -> tuple[Ticket, ...]:
        return tuple(ticket for each in self.sets if (ticket := each.ticket(name)) is not None)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        """Fill `path` with one of `files`."""
        next(each for each in self.sets if name in each.files).write(name, path, outputs)


def _is_mask(name: str) -> bool:
    format = format_of(name)
    return bool(format and format != CSV and not format.video)
