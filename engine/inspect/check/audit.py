"""What is wrong with one input's labels. Every format is judged by the figures that it draws."""

import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...errors import PixmillError, explain
from ...labels.base import DROPPED, Figure, Label, Ticket
from ...labels.captions import Text
from ...labels.shapes import Point
from ...motion import Motion
from ...sinks.base import Result
from ...sources import Source

_ENDLESS = [-1e30, -1e30, 1e30, 1e30]
_ROUNDING = 0.001
"""Of a side. A label may overhang by that much, or by a pixel."""


class LabelFault(NamedTuple):
    source: str
    error: str
    is_mended: bool = False
    """Whether any run mends it, by clipping an object or by leaving out a label."""


class Audit(NamedTuple):
    figures: list[Figure]
    """On the upright input, and not clipped."""
    faults: list[LabelFault]
    faulty: set[int]
    """Among the figures."""


class Unreadable(Text):
    """In place of a label, why it cannot be read."""


class Lenient(Ticket):
    """A label that cannot be read does not keep its picture from being measured."""

    def __init__(self, ticket: Ticket) -> None:
        self._ticket, self.member, self.file = ticket, ticket.member, ticket.file

    @property
    def version(self) -> object:
        return self._ticket.version

    def load(self, source: Source) -> Label:
        try:
            return self._ticket.load(source)
        except (PixmillError, OSError) as error:
            return Unreadable(b"", explain(error))


def audit_labels(result: Result, drawn_on: str | None) -> Audit:
    item, given, audit = result.item, result.batch.forms[0], Audit([], [], set())
    size = _, height, width = given.sizes[result.row].tolist()
    still = Motion(size, size, np.eye(3).tolist(), _ENDLESS, (), (given,), result.row)
    still = still._replace(turn=item.turn._replace(drawn_on=drawn_on))
    for ticket, label in zip(item.tickets, item.labels, strict=True):
        tally, file = Counter[str](), f"{ticket.file[0]}: " if ticket.file else ""
        try:
            if isinstance(label, Unreadable):
                raise PixmillError(label.name)
            figures = label.moved(still, tally).figures(width, height)
        except PixmillError as error:
            audit.faults.append(LabelFault(item.name, explain(error)))
            continue
        if empty := tally[DROPPED]:
            what = "an object has" if empty == 1 else f"{empty:,} objects have"
            audit.faults.append(LabelFault(item.name, f"{file}{what} no area", is_mended=True))
        for number, fault, is_mended in _faults(figures, width, height):
            text = f"{file}object {number + 1} ({class_of(figures[number])}) {fault}"
            audit.faults.append(LabelFault(item.name, text, is_mended))
            audit.faulty.add(len(audit.figures) + number)
        audit.figures.extend(figures)
    return audit


def class_of(figure: Figure) -> str:
    """A mask's classes have no names."""
    if figure.name:
        return figure.name
    value = figure.shade + 1
    return f"mask {value}" if value < 1 << 16 else f"mask #{value.to_bytes(8, 'little')[:3].hex()}"


def _faults(figures: list[Figure], width: int, height: int) -> Iterator[tuple[int, str, bool]]:
    firsts: dict[object, int] = {}
    slack = max(1, _ROUNDING * max(width, height))
    for number, figure in enumerate(figures):
        points = _points(figure)
        if points:
            xs, ys = zip(*points, strict=True)
            if (reach := max(-min(xs), -min(ys), max(xs) - width, max(ys) - height)) > slack:
                yield number, f"is out of range: it reaches {reach:,.0f} pixels past the edge", True
        if figure.box and not figure.box.area:
            yield number, "has no area", False
        if points or figure.region is not None:
            region = figure.region is not None and zlib.crc32(np.packbits(figure.region).data)
            likeness = class_of(figure), region, *(round(value) for point in points for value in point)
            if (first := firsts.setdefault(likeness, number)) != number:
                yield number, f"is doubled: it repeats object {first + 1}", False


def _points(figure: Figure) -> list[Point]:
    corners = [figure.box[:2], figure.box[2:]] if figure.box else []
    outlines = (point for outline in figure.outlines for point in outline.points)
    return [*corners, *outlines, *filter(None, figure.keypoints)]
