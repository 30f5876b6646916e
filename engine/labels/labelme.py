"""The LabelMe file of one image. Fields that hold no position pass through."""

import base64
import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from PIL import Image

from ..errors import PixmillError
from .annotations import Annotation, Document, position, says_something, stated_size
from .base import decoded_text
from .objects import Object, rounded
from .run_lengths import RunLengths
from .shapes import Point, Polygon, Rectangle
from .sides import other_side

Fields: TypeAlias = dict[str, Any]

_POINTS = {
    "polygon": (3, math.inf),
    "rectangle": (2, 4),
    "oriented_rectangle": (4, 4),
    "rotation": (4, 4),
    "circle": (2, 2),
    "line": (2, 2),
    "linestrip": (2, math.inf),
    "point": (1, 1),
    "points": (1, math.inf),
    "mask": (2, 2),
}
"""The fewest and the most that each type of shape has. `rotation` is X-AnyLabeling's turned box."""
_PLAIN = ("label", "points", "shape_type", "group_id", "mask", "difficult", "direction")
_CIRCLE_CORNERS = 64
_PARTS = 1e4
_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{},]')


class LabelMeDocument(Document):
    @classmethod
    def parse(cls, file: str, data: bytes) -> Self:
        text = decoded_text(file, data)
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise PixmillError(f"{file}, line {line}: is not JSON: {cause}") from None
        if not isinstance(fields, dict) or not isinstance(fields.get("shapes"), list):
            raise PixmillError(f"{file}, line 1: is no LabelMe file, which has a list of `shapes`")
        size, annotations = stated_size(fields.get("imageWidth"), fields.get("imageHeight")), []
        for number, shape in enumerate(fields["shapes"]):
            try:
                annotations.append(_annotation(shape, size))
            except PixmillError as error:
                raise PixmillError(
                    f"{file}, line {_line_of(number, text)}: shape {number + 1}: {error}"
                ) from None
        # LabelMe would show the picture that is embedded, in place of the result.
        return cls(file, annotations, size, fields | {"imageData": None})

    def _mirrored(self, annotation: Annotation) -> Annotation:
        if annotation.object.keypoints:
            return replace(annotation, name=other_side(annotation.name or ""))
        return annotation

    def encoded(self, image: str = "") -> bytes:
        fields = self.content | {"shapes": [shape for each in self.annotations for shape in _shapes(each)]}
        if image:
            fields["imagePath"] = image
        if self.size:
            fields["imageWidth"], fields["imageHeight"] = self.size
        return f"{json.dumps(fields, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def _line_of(number: int, text: str) -> int:
    """Where that one of the `shapes` starts."""
    depth, key, seen = 0, "", -1
    for token in _BRACKETS.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 1 and token[0].startswith('"'):
            key = token[0]
        elif depth == 2 and key == '"shapes"' and token[0] in ("[", ",") and (seen := seen + 1) == number:
            return text.count("\n", 0, len(text) - len(text[token.end() :].lstrip())) + 1
    return 1


def _annotation(shape: Any, size: tuple[int, int] | None) -> Annotation:
    if not isinstance(shape, dict) or not isinstance(shape.get("label"), str | int) or shape["label"] == "":
        raise PixmillError("has no `label`")
    kind, points, group = _kind(shape), shape.get("points"), shape.get("group_id")
    if kind not in _POINTS:
        raise PixmillError(f"the shape_type {kind[:40]!r} is not read")
    if not isinstance(points, list) or not all(isinstance(each, list) and len(each) == 2 for each in points):
        raise PixmillError("`points` must be a list of [x, y]")
    fewest, most = _POINTS[kind]
    if not fewest <= len(points) <= most:
        raise PixmillError(f"a {kind} cannot have {len(points)} point(s)")
    others = (value for key, value in shape.items() if key not in _PLAIN)
    return Annotation(
        str(shape["label"]),
        _object(kind, [(position(x), position(y)) for x, y in points], shape.get("mask"), size),
        is_difficult=shape.get("difficult") is True,
        group=None if group is None else str(group),
        has_more=any(map(says_something, others)),
        origin=shape,
    )


def _kind(shape: Fields) -> str:
    return str(shape.get("shape_type") or "polygon")


def _object(kind: str, points: list[Point], mask: Any, size: tuple[int, int] | None) -> Object:
    polygon = Polygon.through(points)
    match kind:
        case "rectangle":
            return Object(Rectangle.around(polygon))
        case "circle":
            centre, rim = map(complex, *polygon)
            ring = centre + (rim - centre) * np.exp(2j * np.pi * np.arange(_CIRCLE_CORNERS) / _CIRCLE_CORNERS)
            return Object(polygons=[Polygon(ring.real.tolist(), ring.imag.tolist())])
        case "line" | "linestrip":
            return Object(lines=[polygon])
        case "point" | "points":
            return Object(keypoints=[(x, y, 2) for x, y in points], twins=tuple(range(len(points))))
        case "mask":
            return Object(mask=_read_mask(mask, polygon, size))
    return Object(polygons=[polygon], is_quadrilateral=kind != "polygon")


def _read_mask(text: Any, corners: Polygon, size: tuple[int, int] | None) -> RunLengths:
    """A PNG file of the box between the two points, both of which it includes."""
    if not size or size[0] * size[1] >= 2**32:
        raise PixmillError("a mask needs the picture's imageWidth and imageHeight")
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as image:
            if image.width > size[0] + 1 or image.height > size[1] + 1:
                raise ValueError
            patch = np.asarray(image.convert("L")) > 0
    except (OSError, ValueError, TypeError, SyntaxError):
        raise PixmillError("`mask` must be a PNG file in base64, no larger than the picture") from None
    return RunLengths.of_patch(patch, int(corners.bounds.left), int(corners.bounds.top), *size)


def _shapes(annotation: Annotation) -> Iterator[Fields]:
    """Several for a line that leaves the picture and comes back."""
    shape, moved = annotation.origin | {"label": annotation.name}, annotation.object
    kind = _kind(shape)
    outlines: list[list[Point]]
    if moved.mask:
        left, top, width, height = map(int, moved.mask.bounds[:4])
        patch, file = moved.mask.decoded()[top : top + height, left : left + width], io.BytesIO()
        Image.fromarray(np.ascontiguousarray(patch)).save(file, "PNG")
        shape["mask"] = base64.b64encode(file.getvalue()).decode()
        outlines = [[(left, top), (left + width - 1, top + height - 1)]]
    elif moved.box:
        corners = moved.box.corners.points
        outlines = [corners if len(shape["points"]) == 4 else corners[::2]]
    elif moved.keypoints:
        outlines = [[point[:2] for point in moved.keypoints if point]]
    elif kind == "circle" and (circle := _circle(moved.polygons[0])):
        outlines = [circle]
    else:
        outlines = [each.points for each in (*moved.polygons, *moved.lines)]
        if kind == "circle":
            shape["shape_type"] = "polygon"
        elif kind in ("rotation", "oriented_rectangle"):
            outlines = [moved.polygons[0].squared.points]
            if "direction" in shape:
                (x0, y0), (x1, y1), *_ = outlines[0]
                shape["direction"] = math.atan2(y1 - y0, x1 - x0) % math.tau
    for points in outlines:
        yield shape | {"points": [rounded(point, _PARTS) for point in points]}


def _circle(ring: Polygon) -> list[Point] | None:
    """Its centre and a point on its rim, unless it has been clipped or stretched."""
    centre = sum(ring.xs) / len(ring.xs), sum(ring.ys) / len(ring.ys)
    radii = [math.dist(centre, point) for point in ring.points]
    is_round = len(radii) == _CIRCLE_CORNERS and max(radii) - min(radii) < 0.01 * max(radii)
    return [centre, ring.points[0]] if is_round else None


DOCUMENT = LabelMeDocument
