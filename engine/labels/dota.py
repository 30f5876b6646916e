"""The DOTA file of one image: after any header, rows of four corners, a class and perhaps a difficulty."""

import math
import re
from dataclasses import replace
from typing import Self

from ..errors import PixmillError
from .annotations import Annotation, Document, number_text, position
from .base import decoded_text
from .objects import Object
from .shapes import Polygon

_HEADER = re.compile(r"[A-Za-z][\w ]*:")
_GSD = re.compile(r"(gsd:\s*)(\d+\.?\d*(?:e-?\d+)?)")


class DotaDocument(Document):
    @classmethod
    def parse(cls, file: str, data: bytes) -> Self:
        header, annotations = [], []
        for number, line in enumerate(decoded_text(file, data).splitlines(), 1):
            line = line.replace('"', "").strip(" \t,;\x1a")
            if _HEADER.match(line):
                header.append(line)
            elif line and not line.startswith("#"):
                try:
                    annotations.append(_annotation(_cells(line)))
                except PixmillError as error:
                    raise PixmillError(f"{file}, line {number}: {error}") from None
        return cls(file, annotations, content=header)

    def _mirrored(self, annotation: Annotation) -> Annotation:
        """The corners still go clockwise, and the first side is still the object's head."""
        first, second, third, fourth = annotation.object.polygons[0].points
        polygon = Polygon.through([second, first, fourth, third])
        return replace(annotation, object=replace(annotation.object, polygons=[polygon]))

    def encoded(self, image: str = "") -> bytes:
        lines = list(map(self._rescaled, self.content))
        for each in self.annotations:
            lines.append(
                " ".join([*map(number_text, each.object.polygons[0].flat), str(each.name), *each.origin])
            )
        return "".join(f"{line}\n" for line in lines).encode()

    def _rescaled(self, line: str) -> str:
        """`gsd` is a pixel's size on the ground."""
        if not self.motion or not (found := _GSD.fullmatch(line)):
            return line
        (a, b, _), (c, d, _), _ = self.motion.matrix
        return f"{found[1]}{float(found[2]) / math.sqrt(abs(a * d - b * c)):.12g}"


def _cells(line: str) -> list[str]:
    """Commas are decimal marks where something else parts the numbers, and otherwise part them."""
    cells = line.replace(";", " ").split()
    is_parted = len(cells) > 8 and not cells[0].endswith(",")
    return cells if is_parted else line.replace(";", " ").replace(",", " ").split()


def _annotation(cells: list[str]) -> Annotation:
    if len(cells) < 9:
        raise PixmillError(f"has {len(cells)} values, but a row has four corners as x y, and then a class")
    values, words = list(map(position, cells[:8])), cells[8:]
    difficulty = [words.pop()] if len(words) > 1 and words[-1].isdecimal() else []
    if len(words) > 1 and any(re.fullmatch(r"[-+.\d]+", word) for word in (words[0], words[-1])):
        raise PixmillError(
            f"has {len(cells)} values, but only a class and a difficulty follow the 8 positions"
        )
    if max(values) <= 1 and any(value % 1 for value in values):
        raise PixmillError("the corners are in shares of the picture; multiply them by its size")
    found = Object(polygons=[Polygon(values[::2], values[1::2])], is_quadrilateral=True)
    return Annotation(" ".join(words), found, is_difficult=difficulty not in ([], ["0"]), origin=difficulty)


DOCUMENT = DotaDocument
