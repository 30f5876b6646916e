"""The classes that a split is stratified by: an input's folders, and what its labels show."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cache
from posixpath import dirname
from typing import NamedTuple

import numpy as np

from ..errors import PixmillError
from ..job.dispatch import Dispatcher
from ..labels.base import Label, Ticket
from ..labels.masks import Mask
from ..placing import Pooling
from ..sources import Source
from .survey import Survey

_INPUTS_A_CALL = 256
_MOST_MASK_CLASSES = 256
"""More values than these number instances, or are no classes at all."""


class _Labelled(NamedTuple):
    tickets: list[Ticket]
    width: int
    height: int


def strata(
    survey: Survey, indices: list[int], pooled: Pooling, dispatcher: Dispatcher
) -> list[list[Hashable]]:
    names, labelling = survey.inputs.listing.names, survey.inputs.labelling

    @cache
    def folders(folder: str) -> list[Hashable]:
        return [f"{folder}/", *folders(dirname(folder))] if folder else []

    found = {index: [*folders(dirname(pooled(names[index])))] for index in indices}
    for index in indices if labelling.classes else ():
        found[index].append(("stated", labelling.classes.get(names[index])))
    if labelling.has_positions:
        for index, own in shown_classes(survey, indices, dispatcher):
            found[index] += [("shown", each) for each in own or [""]]  # background is a class too
    return list(found.values())


def shown_classes(
    survey: Survey, indices: list[int], dispatcher: Dispatcher
) -> Iterator[tuple[int, Counter[str]]]:
    """Each input, with the number of its objects of each class."""
    ordered = survey.in_reading_order(indices)
    parts = [ordered[start : start + _INPUTS_A_CALL] for start in range(0, len(ordered), _INPUTS_A_CALL)]
    shown = dispatcher.map(_read_classes, [_call(survey, part) for part in parts])
    for part, classes in zip(parts, shown, strict=True):
        yield from zip(part, classes, strict=True)


def _call(survey: Survey, indices: list[int]) -> tuple[Source, list[_Labelled]]:
    inputs, labelled = survey.inputs, []
    for index, size in zip(indices, survey.measures[["width", "height"]][indices].tolist(), strict=True):
        tickets = inputs.labelling.tickets(inputs.listing.names[index])
        labelled.append(_Labelled([each for each in tickets if each.is_positional], *size))
    return survey.source.narrowed(list(_files(labelled))), labelled


def _files(inputs: list[_Labelled]) -> dict[str, int]:
    return dict(ticket.file for each in inputs for ticket in each.tickets if ticket.file)


def _read_classes(call: tuple[Source, list[_Labelled]]) -> list[Counter[str]]:
    (source, inputs), found = call, []
    files = _files(inputs)
    with source.fetching(list(files), list(files.values())):
        for tickets, width, height in inputs:
            found.append(classes := Counter[str]())
            for ticket in tickets:
                with suppress(PixmillError):  # the run will name it
                    classes.update(_classes_in(ticket.load(source), width, height))
    return found


def _classes_in(label: Label, width: int, height: int) -> list[str]:
    if not isinstance(label, Mask):
        return [each.name or str(each.shade) for each in label.figures(width, height)]
    if not label.has_objects:
        return []
    values = label.values.ravel()
    values = np.unique(values[np.append(True, values[1:] != values[:-1])])
    return [f"mask {it}" for it in values.tolist()] if len(values) <= _MOST_MASK_CLASSES else ["instances"]
