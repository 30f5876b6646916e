"""--labels-to: the boxes and polygons of any format, written in another and laid out for its trainers."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ...errors import PixmillError
from ...options import Options
from ...sources import Source
from ...sources.base import Spread
from ...splits import given_splits
from ..base import LabelSet, is_still, some
from ..census import Census, take_census
from ..class_lists import read_class_names
from .base import Conversion, Vocabulary

_MOST_NUMBERED = 100_000


def convert(
    source: Source,
    spread: Spread,
    sets: list[LabelSet],
    unasked: Sequence[LabelSet],
    images: list[str],
    options: Options,
) -> Conversion:
    """The one set that takes the place of `sets`."""
    if not sets:
        raise PixmillError(
            f"--labels-to {options.labels_to} converts boxes and polygons, and none were found in SRC; "
            "name them with --labels"
        )
    tickets = {}
    for name in filter(is_still, images):
        own = {each: ticket for each in sets if (ticket := each.ticket(name)) and ticket.is_present}
        has_files = sum(bool(ticket.file) for ticket in own.values())
        if len(own) > 1 and (has_files > 1 or any(each in unasked for each in own)):
            first, second, *_ = (each.title for each in own)
            raise PixmillError(
                f"{name} is labelled by both {first} and {second}, which may mark the same objects; "
                "name the labels to convert with --labels"
            )
        if own or any(each.is_background(name) for each in sets):
            tickets[name] = tuple(own.values())
    kind: type[Conversion] = import_module(f".{options.labels_to}", __package__).CONVERSION
    counted = [each for own in tickets.values() for each in own] if kind.is_numbered else []
    census = take_census(source, spread, counted)
    splits = {} if options.split else given_splits(list(tickets), [each.splits() for each in sets])
    return kind(sets, tickets, splits, _vocabulary(sets, census, options), options)


def _vocabulary(sets: list[LabelSet], census: Census, options: Options) -> Vocabulary:
    """Classes keep the order that their sets list them in. Others follow by name."""
    classes: dict[str, dict[str, Any]] = {}
    for each in sets:
        for name, fields in each.classes.items():
            classes.setdefault(name, fields)
    if options.classes:
        names = read_class_names(options.classes, of_labels=True)
        if lacking := sorted(census.names.difference(names)):
            raise PixmillError(f"--classes lacks {some(lacking, 'of the classes in SRC')}")
    elif not classes and (count := _count_of_numbers(census.names)):
        names = list(map(str, range(count)))
    else:
        names = [*classes, *sorted(census.names.difference(classes))]
    return Vocabulary({name: classes.get(name, {}) for name in names}, census.shapes)


def _count_of_numbers(names: set[str]) -> int:
    """Classes that have only numbers keep them."""
    if all(name.isdecimal() and len(name) < 10 and name == str(int(name)) for name in names):
        count = max(map(int, names), default=-1) + 1
        return count if count <= _MOST_NUMBERED else 0
    return 0
