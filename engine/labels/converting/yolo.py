"""To YOLO, as Ultralytics reads it: `images/`, `labels/` and a data.yaml."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import yaml

from ...settings import digest
from ..annotations import Annotation
from ..base import Outputs
from ..census import KEYPOINTS, OUTLINES, TURNED_BOXES
from ..objects import Object
from ..sides import twins_of
from ..tracing import as_one_polygon, traced
from ..yolo import label_name
from ..yolo_rows import Row, Schema, row_text
from .base import Conversion, Converted, Writer, flags_of, has_outline, inner_path, number_of, upright_box


@dataclass
class YoloWriter(Writer):
    """All rows have one form, as Ultralytics misreads a box among polygons."""

    schema: Schema

    def __post_init__(self) -> None:
        self.version = digest(self.schema)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in self.schema.names.items()}

    def output(self, image: str) -> str:
        return label_name(image, is_beside=False)

    def fitted(self, annotation: Annotation, lost: set[str]) -> Annotation | None:
        if annotation.is_crowd:
            lost.add("crowds")
            return None
        given = annotation.object
        lost.update(flags_of(annotation))
        if self.schema.task in ("segment", "obb"):
            held = Object(polygons=[as_one_polygon(traced(given.mask) if given.mask else given.outlines)])
        else:
            held = Object(upright_box(given))
            if has_outline(given):
                lost.add("outlines")
        if count := self.schema.keypoints:
            held.keypoints = [*given.keypoints, *[None] * count][:count]
        if any(point and point[2] > 0 for point in given.keypoints[count:]):
            lost.add("keypoints")
        return replace(annotation, object=held)

    def encoded(self, label: Converted, image: str) -> bytes:
        rows = (Row(number_of(each, self._numbers), each.object, []) for each in label.annotations)
        return "".join(row_text(row, label.size, self.schema) for row in rows).encode()


class YoloConversion(Conversion):
    member = "txt"
    folders = "images", "masks", "instance_masks"

    def _prepare(self) -> None:
        schema = self._schema()
        self.writer, self.files, self.legend = YoloWriter(schema), ["data.yaml"], schema.legend
        is_validated = self._options.split or {"val", "test"} & set(self._splits.values())
        if not is_validated and not self._options.pack:
            self.warnings.append(
                "SRC has no validation split, so data.yaml validates on `train`; add --split"
            )

    def _schema(self) -> Schema:
        classes, shapes = self._vocabulary
        names = dict(enumerate(classes))
        twins = {twins_of(points) for fields in classes.values() if (points := fields.get("keypoints"))}
        if twins and KEYPOINTS in shapes:
            longest = max(twins, key=len)
            # Without sides in their names, nothing tells that a mirror leaves the keypoints as they are.
            is_known = len(twins) == 1 and longest != tuple(sorted(longest))
            return Schema(names, len(longest), flip_idx=longest if is_known else ())
        return Schema(
            names, task="segment" if OUTLINES in shapes else "obb" if TURNED_BOXES in shapes else "detect"
        )

    def _place(self, name: str) -> str:
        split = self._splits.get(name, "other") if self._splits else ""
        return posixpath.join("images", split, inner_path(name, name in self._splits))

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        filled = {self._splits.get(image) for image in outputs.names}
        folders = {split: f"images/{split}" for split in ("train", "val", "test") if split in filled}
        train = "images/train" if self._splits else "images"
        fields = {
            "train": train,
            "val": folders.get("test", train),
            **folders,
            "nc": len(self.classes),
            **self.legend,
        }
        Path(path).write_bytes(yaml.safe_dump(fields, allow_unicode=True, sort_keys=False).encode())


CONVERSION = YoloConversion
