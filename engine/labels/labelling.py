"""All the labels of one job. Each kind is imported only if it is asked for."""

import os
import posixpath
from collections import Counter
from typing import TYPE_CHECKING, cast

import numpy as np

from ..errors import PixmillError, unknown
from ..job.messages import Setup
from ..job.places import open_source, relative
from ..job.remote.urls import is_url, redacted
from ..job.storage import Listing, Source, take
from ..job.whole import WholeFiles
from ..media.formats import CSV, format_of
from ..media.picture import ReadOptions
from ..media.stills import read_picture
from ..samples import Samples, sample_seeds
from .base import MASK_ENDINGS, LabelSet, Outputs, Ticket, is_yaml, read_text, stem
from .motion import motions

if TYPE_CHECKING:
    from .coco import CocoLabel

YOLO = "yolo"


class Labelling:
    """Making one takes the masks out of `images`. `texts` are SRC's other files that may hold labels."""

    def __init__(self, setup: Setup, images: Listing, texts: Listing) -> None:
        self._setup, self._options = setup, setup.settings.options
        masks = [self._masks(os.fspath(self._options.masks), images)] if self._options.masks else []
        labels = os.fspath(self._options.labels or "")
        is_yolo = labels.lower() == YOLO or is_yaml(labels)
        images.ignored += 0 if is_yolo else len(texts.names) + len(texts.unreadable)
        self.sets: list[LabelSet] = []
        if labels and images.names:
            self.sets.append((self._yolo if is_yolo else self._coco)(labels, images, texts))
        self.sets += filter(None, masks)
        self.files = [name for each in self.sets for name in each.files]

    def _yolo(self, path: str, images: Listing, texts: Listing) -> LabelSet:
        from .data_yaml import DataYaml, find_data_yaml
        from .yolo_set import YoloSet

        source = self._setup.source
        description: DataYaml | None
        if is_yaml(path):
            file = self._open_file(path)
            below = relative(source.root, file.root)
            up = "../" * len(below.split("/")) if below else ""
            name = up + file.only if up else self._name_in_dst(file.path(file.only))
            description = DataYaml(name, read_text(file, file.only))
        else:
            description = find_data_yaml(source, [*texts.names, *texts.unreadable])
        return YoloSet(source, images, texts, description, self._setup.settings.chain.may_mirror)

    def _coco(self, path: str, images: Listing, texts: Listing) -> LabelSet:
        from .coco_set import CocoSet

        if not path.lower().endswith(".json"):
            raise unknown("--labels", redacted(path), [YOLO, "a COCO file's path, FILE.json"])
        file = self._open_file(path)
        name = self._name_in_dst(file.path(file.only))
        images.ignored -= name in texts.names
        return CocoSet(file, name, self._setup.source, images, self._options.copies)

    def _masks(self, path: str, images: Listing) -> LabelSet | None:
        from .masks import MaskSet

        source, folder = self._setup.source, self._open(path)
        if folder.only or relative(source.root, folder.root):
            raise PixmillError(
                f"{redacted(path)}: --masks takes the masks' folder, or SRC if they lie beside the images"
            )
        if relative(folder.root, source.root) == "":
            name, masks = "", take(images, lambda each: stem(each).endswith(MASK_ENDINGS))
        else:
            name, masks = self._name_in_dst(folder.root), folder.scan(_is_mask, self._setup.destination)
            if relative(folder.root, source.root):
                take(images, lambda each: each.startswith(f"{name}/"))
        if not images.names:
            return None
        return MaskSet(folder, masks, name, images, self._options.mask_fill, self._options.max_pixels)

    def _open(self, path: str) -> Source:
        """As it is typed, or else inside SRC."""
        source = self._setup.source
        if is_url(path) or os.path.exists(path) or os.path.isabs(path):
            return open_source(path)
        return open_source(source.path(path) if is_url(source.root) or source.has(path) else path)

    def _open_file(self, path: str) -> Source:
        if not (file := self._open(path)).only:
            raise PixmillError(f"{redacted(path)}: is a folder; give --labels a file")
        return file

    def _name_in_dst(self, path: str) -> str:
        name = relative(path, self._setup.source.root) or posixpath.basename(posixpath.normpath(path))
        if relative(self._setup.destination.path(name), path) == "":
            raise PixmillError(f"{path}: would be replaced by its own output; choose another DST")
        return name

    def tickets(self, name: str) -> tuple[Ticket, ...]:
        return tuple(each.ticket(name) for each in self.sets)

    def write(self, whole: WholeFiles, fingerprint: str, outputs: Outputs) -> None:
        """The files that describe the whole set."""
        with whole.writing(self.files, fingerprint) as draft:
            for each in self.sets:
                for name in each.files:
                    each.write(name, draft(name), outputs)

    def moved_again(self, name: str) -> list[bytes]:
        """The pieces of a COCO file that a worker handed in when an earlier run did this input."""
        settings, source, pieces = self._setup.settings, self._setup.source, []
        label = cast("CocoLabel", self.sets[0].ticket(name).load(source))
        if not (size := label.stated_size):
            size = read_picture(source.read(name), ReadOptions()).pixels.shape[2:0:-1]
        channels, sizes = max(settings.chain.channel_counts, default=1), [1, *size[::-1]]
        for copy in range(self._options.copies):
            seeds = sample_seeds(self._options.seed, [name], copy)
            samples = Samples(
                np.array([sizes]), channels, "volume" if self._options.volume else "image", seeds
            )
            (motion,) = motions(settings.chain.lower(samples), [sizes])
            pieces.append(label.moved(motion, copy, Counter()).encoded())
        return pieces


def _is_mask(name: str) -> bool:
    format = format_of(name)
    return bool(format and format != CSV and not format.video)
