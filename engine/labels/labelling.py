"""All that follows the inputs of one job."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from ..sources.base import shared_mode
from .base import LabelSet, Orphan, Outputs, Ticket
from .captions import CaptionTicket
from .class_map import ClassMap
from .sidecars import Gaps


@dataclass
class Labelling:
    sets: list[LabelSet] = field(default_factory=list)
    """In the order of their tickets: boxes and polygons, masks, captions, metadata, positions on a map."""
    unasked: list[LabelSet] = field(default_factory=list)
    """Those with positions that were found in SRC. They say nothing of its `clips`."""
    clips: Collection[str] = ()
    classes: dict[str, int | str] = field(default_factory=dict)
    """For a pack or --class-map, the number or name in each input's `.cls` file."""
    class_files: dict[str, CaptionTicket] = field(default_factory=dict)
    """In a tree, those files, if --class-map may change them."""
    dropped: dict[str, str] = field(default_factory=dict)
    """The inputs that --labels-to or --class-map drops, each with the reason."""
    has_boxes: bool = False
    """Then folders are no classes for --class-map."""
    mask_folders: set[str] = field(default_factory=set)
    """SRC's top folders that held masks, and so are no classes."""
    gaps: dict[str, Gaps] = field(default_factory=dict)
    """They bear on the pixels, and so count where no label follows."""
    places: dict[str, str] = field(default_factory=dict)
    """The inputs whose outputs are named as if they lay elsewhere in SRC, each with that other name."""
    class_map: ClassMap = field(default_factory=ClassMap)
    renumbers: bool = False
    """Whether this run decides what the classes are called, so that an earlier one's may differ."""
    warnings: list[str] = field(default_factory=list)
    orphans: list[Orphan] = field(default_factory=list)
    """Those that belong to none of the sets."""

    def find_orphans(self) -> list[Orphan]:
        return [*self.orphans, *(orphan for each in self.sets for orphan in each.find_orphans())]

    @property
    def files(self) -> list[str]:
        return [name for each in self.sets for name in each.files]

    @property
    def has_pieces(self) -> bool:
        return any(each.has_pieces for each in self.sets)

    @property
    def has_positions(self) -> bool:
        return any(each.has_positions for each in self.sets)

    @property
    def partners(self) -> list[set[str]]:
        return [together for each in self.sets for together in each.partners]

    @cached_property
    def leaders(self) -> dict[str, str]:
        """Whose draws an input takes, to stay in line with it. One that many samples share has its own."""
        samples = set(map(frozenset, self.partners))
        uses = Counter(name for sample in samples for name in sample)
        own = (sorted(name for name in sample if uses[name] == 1) for sample in samples)
        return {name: names[0] for names in own for name in names[1:]}

    def placed(self, names: list[str]) -> list[str]:
        return [self.places.get(name, name) for name in names] if self.places else names

    def tickets(self, name: str) -> tuple[Ticket, ...]:
        return tuple(self._tickets(name).values()) if self.sets else ()

    def _tickets(self, name: str) -> dict[LabelSet, Ticket]:
        sets = [each for each in self.sets if each not in self.unasked] if name in self.clips else self.sets
        return {each: ticket for each in sets if (ticket := each.ticket(name))}

    @property
    def mode(self) -> int:
        """The widest permissions that `files` may have."""
        return shared_mode(each.mode for each in self.sets)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        """Fill `path` with one of `files`."""
        owner = next(each for each in self.sets if name in each.files)

        def pieces(input: str) -> list[bytes]:
            sets = [each for each in self._tickets(input) if each.has_pieces]
            return outputs.pieces(input)[sets.index(owner) :: len(sets)] if owner in sets else []

        owner.write(name, path, outputs._replace(pieces=pieces))
