"""World files and GDAL's `.aux.xml`: where a picture lies on a map, said in a file beside it."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self
from xml.etree import ElementTree

import numpy as np

from ...kernels.geometry import Array
from ..codecs.orientation import turning
from ..errors import PixmillError
from ..motion import Motion
from .base import Figure
from .xml_files import parse_xml

POSITION_TAGS = ("SRS", "GeoTransform", "GCPList")
_MIDDLE = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
"""A world file counts from the middle of the first pixel."""


class _Position:
    has_objects = False

    def figures(self, width: int, height: int) -> list[Figure]:
        return []


@dataclass
class WorldFile(_Position):
    affine: Array
    """2x3, from a pixel's `(column, row, 1)` to its middle on the map."""

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        try:  # some programs write the locale's decimal comma
            return cls(np.array(text.replace(",", ".").split()[:6], float).reshape(3, 2).T)
        except ValueError:
            raise PixmillError(f"{name}: a world file must hold six numbers; mend or remove it") from None

    def moved(self, motion: Motion, tally: Counter[str]) -> Self:
        back = np.linalg.inv(_from_stored(motion) @ _MIDDLE) @ _MIDDLE
        return replace(self, affine=self.affine @ back)

    def encoded(self) -> bytes:
        return "".join(f"{_number(value)}\n" for value in self.affine.T.flat).encode()


@dataclass
class AuxFile(_Position):
    """Only the position goes on. The rest, such as statistics, describes the pixels as they were."""

    name: str
    root: ElementTree.Element

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        root = parse_aux(name, text)
        root[:] = [each for each in root if each.tag in POSITION_TAGS]
        return cls(name, root)

    def moved(self, motion: Motion, tally: Counter[str]) -> Self:
        root, matrix = deepcopy(self.root), _from_stored(motion)
        try:
            for each in root.iter("GeoTransform"):  # each row begins with the corner
                affine = np.roll(np.array((each.text or "").split(","), float).reshape(2, 3), -1, axis=1)
                each.text = ", ".join(map(_number, np.roll(affine @ np.linalg.inv(matrix), 1, axis=1).flat))
            for each in root.iter("GCP"):
                x, y, _ = matrix @ (float(each.get("Pixel", "")), float(each.get("Line", "")), 1)
                each.attrib |= {"Pixel": _number(x), "Line": _number(y)}
        except ValueError:
            raise PixmillError(f"{self.name}: its position is not in numbers; mend or remove it") from None
        return replace(self, root=root)

    def encoded(self) -> bytes:
        return ElementTree.tostring(self.root, "unicode").encode() + b"\n"


def parse_aux(name: str, text: str) -> ElementTree.Element:
    try:
        return parse_xml(name, text.encode() if text.strip() else b"<PAMDataset/>")[0]
    except PixmillError as error:
        raise PixmillError(f"{error}; mend or remove it") from None


def _from_stored(motion: Motion) -> Array:
    """Programs for maps take no notice of an orientation."""
    orientation, (depth, height, width) = motion.turn.readings()["stored"], motion.before
    stored = (width, height) if orientation >= 5 else (height, width)
    return np.asarray(np.array(motion.matrix) @ turning(orientation, depth, *stored).matrix)


def _number(value: float) -> str:
    return f"{value + 0:.15g}"  # without negative zeros
