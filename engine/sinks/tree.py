"""A file in DST for each result, with its labels beside it. All of one input's appear together."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..codecs.formats import TIFF
from ..codecs.levels import loses_white
from ..errors import PixmillError
from ..settings import Settings
from ..storage.destination import Change, Destination
from ..timers import Timers
from .base import Item, Result, Sink, Wants
from .encoding import Encoder, position_notes
from .naming import tagged


class Written(NamedTuple):
    """For the files that describe the whole set: one input's results, and their pieces of those files."""

    names: list[str]
    pieces: list[bytes]


class Described(Sink):
    """Writes nothing, and finds what a tree would hold of each input."""

    wants: Wants = "sizes"

    def __init__(self) -> None:
        self._written: dict[str, Written] = {}

    def open(self, settings: Settings, timers: Timers) -> None:
        super().open(settings, timers)
        self._encoder = Encoder(settings, timers)

    def write(self, result: Result) -> None:
        name = self._name(result)
        self._note(result, name, self._encoder.labels(result, name))

    def identify(self, result: Result) -> dict[str, Any]:
        return super().identify(result) if result.item.place else {"output": self._name(result)}

    def discard(self, item: Item) -> None:
        self._written.pop(item.name, None)

    def close(self) -> dict[str, Written]:
        written, self._written = self._written, {}
        return written

    def _name(self, result: Result) -> str:
        item, copies = result.item, self.settings.options.copies
        tag = f"{result.tile}_{result.copy}" if copies > 1 else result.tile
        if (segment := self.segment_of(result)) is not None:
            tag = f"_{segment:03}{tag}"
        # An animation under a name such as a.jpg has no folder planned, and takes its file's name for one.
        if item.folder and _is_folder(result):
            return item.folder + tag
        return tagged(item.target, tag)

    def _note(self, result: Result, name: str, labels: list[bytes]) -> None:
        written = self._written.setdefault(result.item.name, Written([], []))
        written.names.append(name)
        pairs = zip(result.item.tickets, labels, strict=True)
        written.pieces.extend(label for ticket, label in pairs if not ticket.output(name))


class Tree(Described):
    wants = "files"

    def __init__(self, destination: Destination, is_described: bool) -> None:
        super().__init__()
        self._destination, self._is_described = destination, is_described
        self._changes: dict[Item, Change] = {}

    def write(self, result: Result) -> None:
        item, name, encoder = result.item, self._name(result), self._encoder
        labels = encoder.labels(result, name)
        if not (change := self._changes.get(item)):
            change = self._changes[item] = self._destination.change(item.mode)
        if _is_folder(result):
            if any(ticket.is_positional and ticket.is_present for ticket in item.tickets):
                raise PixmillError(
                    f"has {result.depth} frames, and its labels do not say which they belong to"
                )
            for number, data in encoder.stills(result):
                with self.timers("write"):
                    change.write_frame(name, f"{number:06}{item.format.suffix}", data)
        elif encoder.must_stream(result):
            encoder.stream(result, Path(change.file(name, leading=True)))
        else:
            parts = encoder.encode(result)
            with self.timers("write"):
                change.write(name, *parts, leading=True)
        for ticket, label in zip(item.tickets, labels, strict=True):
            if file := ticket.placed_output(name, item.home):
                with self.timers("write"):
                    change.write(file, label)
        item.notes.update(_unstated(result))
        if self._is_described:
            self._note(result, name, labels)

    def commit(self, item: Item) -> None:
        self._changes[item].commit()

    def settle(self, item: Item) -> None:
        item.outputs = self._changes[item].outputs()
        del self._changes[item]

    def discard(self, item: Item) -> None:
        super().discard(item)
        if change := self._changes.pop(item, None):
            change.discard()


def _unstated(result: Result) -> Iterator[str]:
    """What its input said of the pixels, and its file cannot."""
    format, picture = result.item.format, result.picture
    if picture.nodata is not None and not math.isnan(picture.nodata) and format != TIFF:
        yield f"no-data written as a plain value, as {format.name} cannot mark it"
    if loses_white(picture, result.batch.form.dtype, format):
        yield (
            f"levels up to {picture.white} kept in 16 bits, as {format.name} cannot state that range; "
            "--depth 8 or rescale spreads them"
        )
    yield from position_notes(result)


def _is_folder(result: Result) -> bool:
    item = result.item
    return not item.target or (not item.format.frames and result.picture.kind != "image" and result.depth > 1)
