"""Which classes and shapes a set's labels hold, found by reading them all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from ..errors import Outage, PixmillError
from ..sources import Source
from ..sources.base import Spread
from .annotations import Annotated, Annotation
from .base import Ticket, fetched

OUTLINES, TURNED_BOXES, KEYPOINTS = "outlines", "turned boxes", "keypoints"
_TICKETS_A_CALL = 1024


class Census(NamedTuple):
    names: set[str]
    """Of the whole objects that have an extent."""
    shapes: set[str]
    other_names: set[str]
    """Of parts, points and lines."""


def take_census(source: Source, spread: Spread, tickets: Sequence[Ticket]) -> Census:
    """A malformed label is passed over. It fails its image, when it is read for that."""
    filed = {each.file[0]: each for each in tickets if each.file}
    names = list(filed)
    ordered = [*(filed[names[n]] for n in source.order(names)), *(each for each in tickets if not each.file)]
    parts = [ordered[start : start + _TICKETS_A_CALL] for start in range(0, len(ordered), _TICKETS_A_CALL)]
    calls = [(source.narrowed([each.file[0] for each in part if each.file]), part) for part in parts]
    total = Census(set(), set(), set())
    for found in spread(_count, calls):
        for column, more in zip(total, found, strict=True):
            column.update(more)
    return total


def _count(call: tuple[Source, list[Ticket]]) -> Census:
    (source, tickets), census = call, Census(set(), set(), set())
    for ticket in _as_fetched(source, tickets):
        try:
            annotations = cast(Annotated, ticket.load(source)).annotations
        except Outage as error:
            raise Outage(f"{error}. The classes of the set depend on it") from None
        except PixmillError:
            continue
        for each in annotations:
            if each.name is not None and (each.is_part or not each.object.outlines):
                census.other_names.add(each.name)
            elif each.name is not None:
                census.names.add(each.name)
                census.shapes.update(_shapes(each))
    return census


def _as_fetched(source: Source, tickets: list[Ticket]) -> Iterator[Ticket]:
    filed = {each.file[0]: each for each in tickets if each.file}
    yield from map(filed.__getitem__, fetched(source, dict(each.file for each in tickets if each.file)))
    yield from (each for each in tickets if not each.file)


def _shapes(annotation: Annotation) -> Iterator[str]:
    found = annotation.object
    if found.keypoints:
        yield KEYPOINTS
    if found.is_quadrilateral or (found.box and found.box.angle and not found.polygons):
        yield TURNED_BOXES
    elif (found.polygons or found.mask) and not annotation.is_crowd:
        yield OUTLINES
