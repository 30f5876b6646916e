"""What passes between a lane and its worker, besides GPU requests."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from ..codecs.formats import Format
from ..devices.gpu.requests import Abilities
from ..settings import Settings
from ..sources import Source
from ..storage.destination import Destination
from .naming import label_outputs, possible_outputs
from .record import Entry
from .summary import Failure

if TYPE_CHECKING:
    from ..labels.base import Ticket
    from .tasks.base import Sink

CLIPS_AHEAD = "clips ahead"
"""May come before a Setup, so that a worker loads its video code while the GPU starts."""
FAIL_FAST = "--fail-fast stops at the first failure"


class Setup(NamedTuple):
    settings: Settings
    source: Source
    destination: Destination
    gpu: Abilities | None = None
    threads: int = 1
    """This and `gpu` are filled in for each worker, by the process that holds it."""


@dataclass(frozen=True)
class Chunk:
    """Inputs for one task, as columns."""

    kind: str
    sources: list[str]
    sizes: list[int]
    formats: list[Format]
    targets: list[str]
    folders: list[str]
    mtimes: list[int]
    fingerprints: list[str]
    places: list[int]
    """Each input's number among all the inputs."""
    tickets: list[tuple["Ticket", ...]]
    sink: "Sink | None" = None
    stamp: int = 0
    earlier_stamps: tuple[int, ...] = ()
    """Those of this run's attempts at these inputs that ended in a worker's death."""

    def outputs(self, copies: int) -> dict[str, list[str]]:
        """The files and folders that each input may get."""
        columns = zip(self.sources, self.targets, self.folders, self.tickets, strict=True)
        return {
            source: possible_outputs(target, folder, copies) + label_outputs(tickets, target, copies)
            for source, target, folder, tickets in columns
        }

    def retries(self) -> list["Chunk"]:
        """Each input alone."""
        columns: dict[str, Any] = {key: value for key, value in vars(self).items() if isinstance(value, list)}
        again = replace(self, earlier_stamps=(*self.earlier_stamps, self.stamp))
        return [
            replace(again, **{key: column[index : index + 1] for key, column in columns.items()})
            for index in range(len(self.sources))
        ]


class Progress(NamedTuple):
    frames: int
    more: int


class Outcome(NamedTuple):
    """Of a chunk. Only a halt leaves inputs that are neither done nor failed."""

    done: list[Entry]
    failures: list[Failure]
    notes: Counter[str]
    seconds: dict[str, float]
    halt: str | None
    tally: Counter[str]
    """What became of the labels."""
    pieces: dict[str, list[bytes]]
    """By input and copy, the labels that go into one file for all."""
    findings: Any
    """What the chunk's sink has to tell."""
