"""What the loop hands to a sink, and what every sink does."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from ...kernels.geometry import Array, Z
from ...kernels.ops import Mixing
from ..batch import Batch
from ..codecs.formats import Format
from ..codecs.picture import DEFAULT_DELAY, Picture
from ..codecs.video.timing import Timed
from ..labels.base import Label, Ticket
from ..labels.sidecars import Gaps
from ..layouts import array_shape
from ..motion import NO_TURN, Turn
from ..placing import Home
from ..settings import Settings
from ..storage.destination import Output
from ..timers import Timers

if TYPE_CHECKING:
    from ..codecs.video.reading import Clip
    from ..codecs.video.sound import SoundReader
    from ..codecs.video.writing import Timeline

Prepare: TypeAlias = Callable[[Array], Any]
"""The part of writing a frame that threads can share. What it returns must not be a view of the pixels."""

Wants: TypeAlias = Literal["files", "pixels", "histogram", "plan", "sizes"]
"""`files` are pixels, unless the device can encode them. For `plan`, inputs are decoded but not computed; for
`sizes`, even that is left out where a header tells enough."""

LABELLED_CLIP = "labels belong to images; write its frames with --format png, and label those"


@dataclass(slots=True, eq=False)
class Item:
    """One input in a worker: what the parent has planned for it, and then what came of it."""

    index: int
    """Among all the inputs."""
    name: str
    size: int
    mode: int
    is_clip: bool
    """By its name."""
    format: Format
    """Of its results."""
    target: str
    """The name of its output file; empty for a clip that becomes a folder of frames."""
    folder: str
    """The name of its folder of frames; empty if its format needs none."""
    tickets: tuple[Ticket, ...]
    place: tuple[str, int] | None
    """In a pack: its split, and the number of its first row in that."""
    gaps: Gaps | None = None
    is_held_out: bool = False
    """Whether it is for validation or a test, and so is not augmented."""
    home: Home | None = None
    reason: str = ""
    """Why it is dropped. If the parent has said so, it is not read."""
    leader: str = ""
    """The input whose random draws it shares."""

    labels: Sequence[Label] = ()
    turn: Turn = NO_TURN
    is_done: bool = False
    outputs: Sequence[Output] = ()
    error: str = ""
    is_outage: bool = False
    notes: set[str] = field(default_factory=set)
    """Phrases that the summary counts inputs by, such as "scaled from 16 bits to 8"."""
    tally: Counter[str] | None = None
    """What became of its labels."""
    draws: list[dict[str, Any]] = field(default_factory=list)
    """For the report: what was drawn for each result."""


@dataclass(frozen=True)
class Frames:
    """A result that is computed as it is written, a few frames at a time."""

    each: Callable[[Prepare], Generator[Timed[Any]]]
    timeline: "Timeline | None" = None
    """A clip's. Other frames go by their result's `delays`."""
    clip: "Clip | None" = None
    sound: "Callable[[], SoundReader] | None" = None
    packed: Callable[[Prepare, Mixing], Generator[Timed[Any]]] | None = None
    """The same frames as 4:2:0, if a GPU can spare the encoder's cores their conversion."""

    @classmethod
    def of(cls, planes: Iterable[Array], delays: Sequence[int] | None) -> "Frames":
        def each(prepare: Prepare) -> Generator[Timed[Any]]:
            stop = Fraction(0)
            for number, plane in enumerate(planes):
                start, stop = stop, stop + seconds_shown(delays[number] if delays else 0)
                yield Timed(number, start, stop, prepare(plane))

        return cls(each)


def seconds_shown(delay: int) -> Fraction:
    return Fraction(delay or DEFAULT_DELAY, 1000)


def kept_delays(delays: tuple[int, ...] | None, batch: Batch, row: int) -> tuple[int, ...] | None:
    """An animation's, after crops in time."""
    return tuple(np.take(delays, batch.source_planes(row)).tolist()) if delays else None


Content: TypeAlias = Array | memoryview | Frames | None
"""An array of what the sink wants, a finished file, a stream, or nothing where the sink wants no pixels."""


@dataclass(slots=True, eq=False)
class Result:
    """One row of a batch that has been through the steps."""

    item: Item
    picture: Picture[Any]
    """The input's, for what travels beside the pixels."""
    batch: Batch
    row: int
    content: Content

    @property
    def copy(self) -> int:
        return int(self.batch.rows.copies[self.row])

    @property
    def tile(self) -> str:
        return str(self.batch.rows.tiles[self.row])

    @property
    def depth(self) -> int:
        return int(self.batch.sizes[self.row, Z])

    @property
    def shape(self) -> tuple[int, ...]:
        """In the order in which its axes are stored."""
        sides = [*self.batch.sizes[self.row].tolist(), self.batch.channels]
        return tuple(sides[axis] for axis in self.batch.form.axes)

    @property
    def array_shape(self) -> tuple[int, ...]:
        return array_shape(self.shape, self.batch)

    def delays(self) -> tuple[int, ...] | None:
        return kept_delays(self.picture.delays, self.batch, self.row)

    def labels(self) -> list[Label]:
        item = self.item
        if item.tally is None:
            item.tally = Counter()
        motion = self.batch.motions[self.row]._replace(turn=item.turn)
        return [label.moved(motion, item.tally) for label in item.labels]


class Sink(ABC):
    """It goes to each worker once, and is opened there. An input's results come one after another."""

    wants: Wants
    needs_depth = False
    """Whether a clip's frames must be counted before they come."""

    def open(self, settings: Settings, timers: Timers) -> None:
        self.settings, self.timers = settings, timers

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def identify(self, result: Result) -> dict[str, Any]:
        """What tells it, in the report, from its input's other results."""
        facts = {"copy": result.copy, "tile": result.tile or None, "segment": self.segment_of(result)}
        return {key: value for key, value in facts.items() if value is not None}

    def segment_of(self, result: Result) -> int | None:
        is_cut = result.item.is_clip and self.settings.options.segment
        return int(result.batch.rows.segments[result.row]) if is_cut else None

    def commit(self, item: Item) -> None:  # noqa: B027
        """All its results have been written."""

    @abstractmethod
    def discard(self, item: Item) -> None:
        """Forget what it has written: it has failed, or will come again."""

    def settle(self, item: Item) -> None:  # noqa: B027
        """At the chunk's end, wait for what a committed item has under way, and fill in its outputs."""

    @abstractmethod
    def close(self) -> Any:
        """What the parent must know of this chunk's committed items."""
