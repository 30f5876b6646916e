"""Which classes and shapes a set's labels hold, found by reading them all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from ..errors import Outage, PixmillError
from ..sources import Source
from .annotations import Annotated, Annotation
from .base import Ticket, fetched

OUTLINES, TURNED_BOXES, KEYPOINTS = "outlines", "turned boxes", "keypoints"


class Census(NamedTuple):
    names: set[str]
    shapes: set[str]

    @classmethod
    def of(cls, source: Source, tickets: Sequence[Ticket]) -> "Census":
        census = cls(set(), set())
        for each in read_annotations(source, tickets):
            found = each.object
            if each.name is None or each.is_part or not found.outlines:
                continue
            census.names.add(each.name)
            if found.keypoints:
                census.shapes.add(KEYPOINTS)
            if found.is_quadrilateral or (found.box and found.box.angle and not found.polygons):
                census.shapes.add(TURNED_BOXES)
            elif (found.polygons or found.mask) and not each.is_crowd:
                census.shapes.add(OUTLINES)
        return census


def read_annotations(source: Source, tickets: Sequence[Ticket]) -> Iterator[Annotation]:
    for ticket in _in_reading_order(source, tickets):
        try:
            yield from cast(Annotated, ticket.load(source)).annotations
        except Outage as error:
            raise Outage(f"{error}. The classes of the set depend on it") from None
        except PixmillError:  # it fails its image, when it is read for that
            continue


def _in_reading_order(source: Source, tickets: Sequence[Ticket]) -> Iterator[Ticket]:
    by_file = {each.file[0]: each for each in tickets if each.file}
    yield from map(by_file.__getitem__, fetched(source, dict(each.file for each in tickets if each.file)))
    yield from (each for each in tickets if not each.file)
