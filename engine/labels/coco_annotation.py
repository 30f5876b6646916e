"""A COCO annotation, to and from an object. Fields that hold no position pass through."""

import re
from typing import Any, TypeAlias

import msgspec

from .objects import Object, rounded
from .run_lengths import RunLengths
from .shapes import Polygon, Rectangle

Fields: TypeAlias = dict[str, Any]

DECIMALS = 4
_PARTS = 10.0**DECIMALS
_FAR = 1e30
_POSITION_KEY = re.compile(
    r"(?i)(?:box(?:es)?|obb|rect|poly(?:gon|line)?s?|segmentation|contours?|corners|vertices"
    r"|pts|points?|landmarks|joints|coord(?:inate)?s|cent(?:er|re|roid)s?)$"
)


class _Positions(msgspec.Struct):
    bbox: list[float] | None = None
    segmentation: list[list[float]] | RunLengths | None = None
    keypoints: list[float] | None = None
    area: float | None = None
    attributes: Any = None


def to_object(annotation: Fields) -> Object:
    """Raises ValueError, or msgspec's ValidationError."""
    given = _positions(annotation)
    found, total = Object(area=given.area), given.area or 0
    if isinstance(given.segmentation, RunLengths):
        found.mask = given.segmentation
        found.mask.check()
    elif given.segmentation:
        found.polygons = polygons = []
        for flat in filter(None, given.segmentation):
            if len(flat) % 2:
                raise ValueError("a polygon has an odd number of coordinates")
            polygons.append(Polygon(flat[::2], flat[1::2]))
            total += sum(flat)
    if box := given.bbox:
        if not (len(box) == 4 and box[2] >= 0 <= box[3] and abs(sum(box)) < _FAR):
            raise ValueError("bbox must be [x, y, width, height], with no negative size")
        angle = _rotation(given.attributes) if given.attributes and not found.mask else 0
        found.box = Rectangle(box[0], box[1], box[2], box[3], angle) if any(box) else None
        total += angle
    if flat := given.keypoints or []:
        if len(flat) % 3:
            raise ValueError("keypoints must be triples of x, y and visibility")
        found.keypoints = list(zip(flat[::3], flat[1::3], flat[2::3], strict=True))
        total += sum(flat)
    if not abs(total) < _FAR:
        raise ValueError("holds NaN, Infinity or a position that no picture has")
    return found


def _positions(annotation: Fields) -> _Positions:
    """Some tools write no segmentation as `""` or `{}`, and one polygon without its outer list."""
    try:
        return msgspec.convert(annotation, _Positions, strict=False)
    except msgspec.ValidationError:
        match annotation.get("segmentation"):
            case [int() | float(), *_] as flat:
                annotation = annotation | {"segmentation": [flat]}
            case str() | dict() as given if not given:
                annotation = annotation | {"segmentation": None}
        return msgspec.convert(annotation, _Positions, strict=False)


def _rotation(attributes: Any) -> float:
    """CVAT gives a turned box as it was before the turn, with the angle beside it."""
    angle = attributes.get("rotation") if isinstance(attributes, dict) else None
    return angle if type(angle) in (int, float) and angle else 0


def is_position(key: str, value: Any) -> bool:
    """Of a field that COCO does not define, such as WholeBody's `face_box`. Zeros stand for no position."""
    return isinstance(value, list) and any(value) and bool(_POSITION_KEY.search(key))


def with_object(annotation: Fields, given: Object, moved: Object) -> Fields:
    """A copy of the annotation that `given` came from."""
    annotation = annotation.copy()
    if moved.polygons:
        annotation["segmentation"] = [polygon.flat for polygon in moved.polygons]
    elif moved.mask:
        annotation["segmentation"] = msgspec.structs.asdict(moved.mask)
    if moved.area is not None:
        annotation["area"] = round(moved.area, DECIMALS)
    if moved.box and given.box:
        annotation["bbox"] = rounded(moved.box[:4], _PARTS)
        if given.box.angle:
            angle = round(moved.box.angle, DECIMALS) % 360
            annotation["attributes"] = annotation["attributes"] | {"rotation": angle}
    if moved.keypoints:
        annotation["keypoints"] = flat = []
        for point in moved.keypoints:
            if point and (seen := point[2]) > 0:
                flat += [*rounded(point[:2], _PARTS), seen if seen % 1 else int(seen)]
            else:
                flat += [0, 0, 0]
        if "num_keypoints" in annotation:
            annotation["num_keypoints"] = sum(seen > 0 for seen in flat[2::3])
    return annotation
