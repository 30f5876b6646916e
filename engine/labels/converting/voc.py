"""To Pascal VOC, as its development kit lays it out: `JPEGImages/`, `Annotations/` and `ImageSets/Main/`."""

import os
from dataclasses import replace
from pathlib import Path

from ...codecs.formats import find_format
from ..annotations import Annotation
from ..base import Outputs, base_stem, some, stem
from ..objects import Object
from ..voc import VocDocument
from .base import Conversion, Converted, Writer, has_outline, inner_path, upright_box

_IMAGES = "JPEGImages/"


class VocWriter(Writer):
    def output(self, image: str) -> str:
        above, _, key = stem(image).rpartition(_IMAGES)
        return f"{above}Annotations/{key}.xml"

    def fitted(self, annotation: Annotation, lost: set[str]) -> Annotation:
        """A crowd is `difficult`, which an evaluation also passes over."""
        given = annotation.object
        if has_outline(given):
            lost.add("outlines")
        if any(point and point[2] > 0 for point in given.keypoints):
            lost.add("keypoints")
        if annotation.has_more:
            lost.add("attributes")
        is_difficult = annotation.is_difficult or annotation.is_crowd
        return replace(annotation, object=Object(upright_box(given)), is_difficult=is_difficult, origin=None)

    def encoded(self, label: Converted, image: str) -> bytes:
        return VocDocument("", label.annotations, label.size, motion=label.motion).encoded(image)


class VocConversion(Conversion):
    member, is_numbered = "xml", False
    folders = _IMAGES[:-1], "SegmentationClass", "SegmentationObject"

    def _prepare(self) -> None:
        self.writer = VocWriter()
        lists = sorted({"train", "trainval", *self._splits.values()})
        self.files = [f"ImageSets/Main/{name}.txt" for name in lists]
        suffix = find_format(self._options.format).suffix if self._options.format else ""
        others = [name for name in self._tickets if not (suffix or name).endswith(".jpg")]
        if others and not self._options.pack:
            self.warnings.append(
                f"most VOC readers open only .jpg files; add --format jpg for {some(others, 'of the images')}"
            )

    def _place(self, name: str) -> str:
        return _IMAGES + inner_path(name)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        wanted = ("train", "val") if base_stem(name) == "trainval" else (base_stem(name),)
        unsplit = "" if self._splits else "train"
        images = (image for image in self._tickets if self._splits.get(image, unsplit) in wanted)
        results = (outputs.pooled(each) for image in images for each in outputs.names.get(image, ()))
        keys = (stem(each).rpartition(_IMAGES)[2] for each in results)
        Path(path).write_bytes(os.fsencode("".join(f"{key}\n" for key in keys)))


CONVERSION = VocConversion
