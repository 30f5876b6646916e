"""All that follows the inputs of one job."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import NamedTuple

from ..sources import Source
from ..sources.base import ANYONE
from .base import Label, LabelSet, Outputs, Ticket


@dataclass
class Labelling:
    sets: list[LabelSet] = field(default_factory=list)
    """In the order of their tickets: YOLO and COCO, masks, captions, metadata."""
    unasked: list[LabelSet] = field(default_factory=list)
    """Those with positions that were found in SRC. They say nothing of its `clips`."""
    clips: Collection[str] = ()
    prefixes: dict[LabelSet, str] = field(default_factory=dict)
    """For the shard members of a set that would otherwise have another's name."""
    class_files: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The name and size of each input's `.cls` file."""
    mask_folders: set[str] = field(default_factory=set)
    """SRC's top folders that held masks, and so are no classes."""
    warnings: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        return [name for each in self.sets for name in each.files]

    @property
    def has_pieces(self) -> bool:
        return any(each.has_pieces for each in self.sets)

    @property
    def has_positions(self) -> bool:
        return any(each.has_positions for each in self.sets)

    def tickets(self, name: str) -> tuple[Ticket, ...]:
        return tuple(self._tickets(name).values()) if self.sets else ()

    def _tickets(self, name: str) -> dict[LabelSet, Ticket]:
        found: dict[LabelSet, Ticket] = {}
        for each in self.sets:
            if (ticket := each.ticket(name)) is not None and not (
                name in self.clips and each in self.unasked
            ):
                found[each] = _Prefixed(ticket, self.prefixes[each]) if each in self.prefixes else ticket
        return found

    @property
    def mode(self) -> int:
        """The widest permissions that `files` may have."""
        return reduce(and_, (each.mode for each in self.sets), ANYONE)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        """Fill `path` with one of `files`."""
        owner = self._owner(name)

        def pieces(input: str) -> list[bytes]:
            sets = [each for each in self._tickets(input) if each.has_pieces]
            return outputs.pieces(input)[sets.index(owner) :: len(sets)] if owner in sets else []

        owner.write(name, path, outputs._replace(pieces=pieces))

    def _owner(self, name: str) -> LabelSet:
        return next(each for each in self.sets if name in each.files)


class _Prefixed(NamedTuple):
    ticket: Ticket
    prefix: str

    @property
    def version(self) -> object:
        return self.ticket.version

    @property
    def member(self) -> str:
        return self.prefix + self.ticket.member

    @property
    def file(self) -> tuple[str, int] | None:
        return self.ticket.file

    @property
    def mode(self) -> int:
        return self.ticket.mode

    @property
    def is_present(self) -> bool:
        return self.ticket.is_present

    @property
    def is_positional(self) -> bool:
        return self.ticket.is_positional

    def output(self, image: str) -> str:
        return self.ticket.output(image)

    def load(self, source: Source) -> Label:
        return self.ticket.load(source)
