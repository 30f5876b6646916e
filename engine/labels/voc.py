"""The Pascal VOC file of one image. Its boxes count whole pixels from 1, and include both ends."""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import NamedTuple, Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ..errors import PixmillError
from .annotations import Annotation, Document, number_text, position, stated_size
from .objects import Object
from .shapes import Box, Polygon, Rectangle
from .xml_files import parse_xml

_BOX = ("xmin", "ymin", "xmax", "ymax")
_TURNED_BOX = ("cx", "cy", "w", "h", "angle")
_COORDINATE = re.compile(r"([xy])(?:\d*|_\w+|min|max)")
_PLAIN = ("name", "difficult", "truncated", "bndbox", "robndbox", "polygon", "point", "part")
_SAYS_NOTHING = ("", "0", "0.0", "false", "unspecified")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Origin(NamedTuple):
    element: Element
    owner: Element | None = None
    """The object that it is a part of."""


class VocDocument(Document):
    is_drawn_upright = False

    @classmethod
    def parse(cls, file: str, data: bytes) -> Self:
        root, lines = parse_xml(file, data)
        reader = _Reader(file, lines)
        if root.tag != "annotation":
            raise reader.fault(root, f"is no VOC file, which begins with <annotation>, not <{root.tag}>")
        annotations = list(reader.annotations(root))
        size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
        root[:] = [each for each in root if each.tag != "object"]
        return cls(file, annotations, size, root)

    def encoded(self, image: str = "") -> bytes:
        root = Element("annotation") if self.content is None else deepcopy(self.content)
        if image:
            _set(root, "filename", posixpath.basename(image))
            for path in root.findall("path"):
                path.text = _NOT_IN_XML.sub("?", image)
        if self.size:
            size = _child(root, "size")
            _set_all(size, ("width", "height"), map(str, self.size))
            if self.motion:
                _set(size, "depth", str(self.motion.forms[-1].channels))
        written = {None: root}
        for each in self.annotations:
            element, owner = each.origin or (None, None)
            if owner in written:  # a part goes with its object
                written[owner].append(new := _element(each))
                if element is not None:
                    written[element] = new
        ElementTree.indent(root, "\t")
        return f"{ElementTree.tostring(root, 'unicode')}\n".encode()


class _Reader(NamedTuple):
    file: str
    lines: dict[Element, int]

    def fault(self, element: Element, cause: object) -> PixmillError:
        return PixmillError(f"{self.file}, line {self.lines[element]}: {cause}")

    def annotations(self, holder: Element, owner: Element | None = None) -> Iterator[Annotation]:
        for element in holder:
            if element.tag == ("object" if owner is None else "part"):
                yield self._annotation(element, owner)
                yield from self.annotations(element, element)
            elif element.tag not in _PLAIN and _coordinates(element):
                raise self.fault(element, f"<{element.tag}> holds positions of a kind that is not read")

    def _annotation(self, element: Element, owner: Element | None) -> Annotation:
        if not (name := element.findtext("name", "").strip()):
            raise self.fault(element, f"the {element.tag} has no <name>")
        others = (leaf for each in element if each.tag not in _PLAIN for leaf in each.iter())
        return Annotation(
            name,
            self._object(element),
            is_difficult=_is_set(element.find("difficult")),
            is_truncated=_is_set(element.find("truncated")),
            has_more=any(_is_set(each) for each in others if each.tag not in ("name", "type")),
            is_part=owner is not None,
            origin=_Origin(element, owner),
        )

    def _object(self, element: Element) -> Object:
        found = Object()
        for tag in ("bndbox", "robndbox", "polygon", "point"):
            if repeated := element.findall(tag)[1:]:
                raise self.fault(repeated[0], f"is a second <{tag}>; give each an <object> of its own")
        if (box := element.find("bndbox")) is not None:
            found.box = self._box(box, _rotation(element))
        if (outline := _outline(element)) is not None:
            found.polygons, found.is_quadrilateral = [self._polygon(outline)], outline.tag == "robndbox"
        if (point := element.find("point")) is not None:
            x, y = self._numbers(point, ("x", "y"))
            found.keypoints = [(x - 0.5, y - 0.5, 2)]
        if not found.bounds:
            raise self.fault(element, f"the {element.tag} has no <bndbox>")
        return found

    def _box(self, box: Element, rotation: Element | None) -> Rectangle:
        left, top, right, bottom = self._numbers(box, _BOX)
        if right < left or bottom < top:
            raise self.fault(box, "the box ends before it begins: xmax or ymax is less than xmin or ymin")
        if 0 < max(right, bottom) <= 1 and (left % 1 or top % 1 or right % 1 or bottom % 1):
            raise self.fault(box, "the box is in shares of the picture; multiply them by its size")
        # Tools that count from 0 mean the edge by it.
        left, top = (value - 1 if value >= 1 else min(value, 0) for value in (left, top))
        angle = 0 if rotation is None else self._number(rotation)
        return Rectangle(left, top, right - left, bottom - top, angle)

    def _polygon(self, outline: Element) -> Polygon:
        if outline.find("cx") is not None:
            x, y, width, height, angle = self._numbers(outline, _TURNED_BOX)
            return Rectangle(x - width / 2, y - height / 2, width, height, math.degrees(angle)).corners
        xs, ys = ([self._number(each) for each in _coordinates(outline, axis)] for axis in "xy")
        if len(xs) != len(ys) or len(xs) < 3 or (outline.tag == "robndbox" and len(xs) != 4):
            raise self.fault(outline, f"the <{outline.tag}> has {len(xs)} x and {len(ys)} y values")
        return Polygon(xs, ys)

    def _numbers(self, holder: Element, tags: Iterable[str]) -> list[float]:
        numbers = []
        for tag in tags:
            if (element := holder.find(tag)) is None:
                raise self.fault(holder, f"the <{holder.tag}> has no <{tag}>")
            numbers.append(self._number(element))
        return numbers

    def _number(self, element: Element) -> float:
        try:
            return position(element.text or "")
        except PixmillError as error:
            raise self.fault(element, error) from None


def _is_set(element: Element | None) -> bool:
    return element is not None and (element.text or "").strip().lower() not in _SAYS_NOTHING


def _coordinates(holder: Element, axes: str = "xy") -> list[Element]:
    return [each for each in holder.iter() if (found := _COORDINATE.fullmatch(each.tag)) and found[1] in axes]


def _outline(element: Element) -> Element | None:
    """Roboflow's polygon, or the turned box of roLabelImg and DIOR."""
    return next((each for each in element if each.tag in ("robndbox", "polygon") and len(each)), None)


def _rotation(element: Element) -> Element | None:
    """CVAT gives a turned box as it was before the turn, with the angle beside it."""
    return element.find("attributes/attribute[name='rotation']/value")


def _element(annotation: Annotation) -> Element:
    shape = annotation.object
    element = deepcopy(annotation.origin.element) if annotation.origin else Element("object")
    element[:] = [each for each in element if each.tag != "part"]
    _set(element, "name", annotation.name or "")
    if not annotation.origin:
        flags = "Unspecified", "0", str(int(annotation.is_difficult))
        _set_all(element, ("pose", "truncated", "difficult"), flags)
    if annotation.is_truncated and element.find("truncated") is not None:
        _set(element, "truncated", "1")
    if box := shape.box:
        edges = Box(box.left, box.top, box.left + box.width, box.top + box.height)
        _set_all(_child(element, "bndbox"), _BOX, map(str, _whole_pixels(edges)))
        if box.angle and (rotation := _rotation(element)) is not None:
            rotation.text = number_text(box.angle)
    if (outline := _outline(element)) is not None:
        _write_outline(outline, shape.polygons[0])
    for point in shape.keypoints:
        if point:
            _set_all(_child(element, "point"), ("x", "y"), (str(int(value) + 1) for value in point[:2]))
        else:
            element.remove(_child(element, "point"))
    return element


def _whole_pixels(box: Box) -> tuple[int, ...]:
    """Trainers read them with `int`. A box keeps at least one pixel."""
    left, top, right, bottom = (math.floor(value + 0.5) for value in box)
    right, bottom = max(right, 1), max(bottom, 1)
    return min(left + 1, right), min(top + 1, bottom), right, bottom


def _write_outline(outline: Element, polygon: Polygon) -> None:
    if outline.find("cx") is not None:
        box = polygon.turned_bounds
        centre = box.left + box.width / 2, box.top + box.height / 2
        values = *centre, box.width, box.height, math.radians(box.angle % 180)
        _set_all(outline, _TURNED_BOX, (number_text(value, 4) for value in values))
        return
    if len(_coordinates(outline, "x")) != len(polygon.xs):
        corner = next((each.tag for each in outline if len(each)), None)
        outline[:] = [each for each in outline if not _coordinates(each)]
        for number in range(1, len(polygon.xs) + 1):
            holder, tags = (
                (SubElement(outline, corner), "xy") if corner else (outline, (f"x{number}", f"y{number}"))
            )
            holder.extend([Element(tag) for tag in tags])
    for axis, values_along in zip("xy", polygon, strict=True):
        for element, value in zip(_coordinates(outline, axis), values_along, strict=True):
            element.text = number_text(value)


def _child(holder: Element, tag: str) -> Element:
    found = holder.find(tag)
    return SubElement(holder, tag) if found is None else found


def _set(holder: Element, tag: str, text: str) -> None:
    _child(holder, tag).text = _NOT_IN_XML.sub("?", text)


def _set_all(holder: Element, tags: Iterable[str], texts: Iterable[str]) -> None:
    for tag, text in zip(tags, texts, strict=True):
        _set(holder, tag, text)


DOCUMENT = VocDocument
