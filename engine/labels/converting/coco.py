"""To COCO: annotations.json, or a file for each split that SRC has. Images stay where they are."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from ...settings import digest
from ..annotations import Annotation
from ..base import Outputs
from ..coco import renumber
from ..coco_annotation import Fields, with_object
from ..coco_writing import count_from_one, named_pieces, write_coco
from ..objects import Object
from .base import Conversion, Converted, Writer, number_of, upright_box


@dataclass
class CocoWriter(Writer):
    ids: dict[str, int]
    keypoints: dict[str, int]
    """How many each class has."""

    def __post_init__(self) -> None:
        self.version = digest(self.ids, self.keypoints)

    def fitted(self, annotation: Annotation, lost: set[str]) -> Annotation:
        if not annotation.coco_fields:
            if annotation.has_more:
                lost.add("attributes")
            if annotation.object.keypoints and not self.keypoints.get(annotation.name or ""):
                lost.add("keypoints")
        return annotation

    def encoded(self, label: Converted, image: str) -> bytes:
        """Ids are unique, whichever other results there are. A file for all of them numbers them anew."""
        assert label.motion
        entry = {"id": 0, "file_name": image, "width": label.size[0], "height": label.size[1]}
        annotations = list(map(self._fields, label.annotations))
        key = ascii((label.input, label.motion.tile, label.motion.copy)).encode()
        number = int.from_bytes(hashlib.blake2b(key, digest_size=8).digest()) >> 2
        renumber(entry, annotations, number, number)
        return msgspec.json.encode({"image": entry, "annotations": annotations})

    def _fields(self, annotation: Annotation) -> Fields:
        given, box = annotation.object, upright_box(annotation.object)
        assert box
        held = Object(box, given.polygons, mask=given.mask and given.mask.compressed())
        if given.box and given.box.angle and not given.polygons:
            held.polygons = [given.box.corners]
        held.area = given.mask.area if given.mask else sum(each.area for each in given.outlines)
        fields: Fields = {"id": 0, "image_id": 0, "category_id": 0, "bbox": [], "area": 0}
        fields |= {"segmentation": [], "iscrowd": int(annotation.is_crowd)}
        if self.keypoints.get(annotation.name or ""):
            held.keypoints, fields["num_keypoints"] = given.keypoints, 0
        if annotation.is_difficult:
            fields["difficult"] = 1
        own = {
            key: value for key, value in (annotation.coco_fields or {}).items() if value or key not in fields
        }
        return with_object(fields, held, held) | own | {"category_id": number_of(annotation, self.ids)}


class CocoConversion(Conversion):
    member, has_pieces = "coco.json", True

    def _prepare(self) -> None:
        ids = {name: number for number, name in enumerate(self.classes, 1)}
        keypoints = {name: len(fields.get("keypoints") or ()) for name, fields in self.classes.items()}
        self.writer = CocoWriter(ids, keypoints)
        self._categories = [
            {"id": ids[name], "name": name, **fields} for name, fields in self.classes.items()
        ]
        self.legend = {"categories": self._categories}
        self.files = sorted(set(map(self._file, self._tickets)))

    def _file(self, image: str) -> str:
        return f"annotations_{self._splits[image]}.json" if image in self._splits else "annotations.json"

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        pieces = list(named_pieces((image for image in self._tickets if self._file(image) == name), outputs))
        count_from_one(pieces)
        fields: dict[str, Any] = {"info": {}, "licenses": [], "categories": self._categories}
        fields |= {"images": [], "annotations": []}
        write_coco(path, {key: Raw(msgspec.json.encode(value)) for key, value in fields.items()}, pieces)


CONVERSION = CocoConversion
