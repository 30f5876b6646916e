"""What a task is given, and how it hands in its work. All of this lives in a worker process."""

import errno
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....kernels.geometry import Array, Triples
from ....kernels.plan import Plan
from ...chain import Lowered
from ...codecs.formats import Format
from ...codecs.picture import STACK_FACTOR, Picture
from ...codecs.stills import encode_picture
from ...errors import PixmillError, explain
from ...labels.base import Ticket
from ...options import Options
from ...samples import Samples, Seeds, describe_size, sample_seeds
from ...settings import Settings
from ...sources import Source
from ...storage.destination import Destination, Output
from ...timers import Timers
from ..compute import Compute
from ..messages import FAIL_FAST, Chunk, Progress
from ..naming import numbered

SLAB_BYTES = 512 << 20


@dataclass(slots=True, eq=False)
class Item:
    """One input. It is done if it ends with outputs and no error."""

    source: str
    size: int
    format: Format
    """Of its output."""
    target: str
    """The name of its output file; empty for a clip that becomes a folder of frames."""
    folder: str
    """The name of its folder of frames; empty if its format needs none."""
    place: int = 0
    tickets: tuple[Ticket, ...] = ()
    outputs: list[Output] = field(default_factory=list)
    sunk: int = 0
    """How many of its copies a sink has taken, in place of outputs."""
    tally: Counter[str] | None = None
    pieces: tuple[bytes, ...] = ()
    """For each copy, its share of a COCO file."""
    notes: set[str] = field(default_factory=set)
    """Phrases that the summary counts inputs by, such as "scaled from 16 bits to 8"."""
    error: str | None = None
    is_gpu_decoded: bool = False


def items_of(chunk: Chunk) -> list[Item]:
    """An animation under a name such as a.jpg has no folder planned, and takes its file's name for one."""
    columns = zip(chunk.folders, chunk.targets, chunk.formats, strict=True)
    folders = [folder or ("" if format.frames or chunk.sink else file) for folder, file, format in columns]
    names = chunk.targets, folders
    return list(map(Item, chunk.sources, chunk.sizes, chunk.formats, *names, chunk.places, chunk.tickets))


class Sink:
    """Takes a chunk's results in place of files in DST. Each chunk brings its own."""

    def task(self, kind: str) -> str:
        """The task that gives it the inputs of a kind."""
        return kind

    def put(self, item: Item, copy: int, parts: Sequence[Any], member: str = "") -> None:
        """`parts` are the buffers of the item's file or, with a `member`, of one of its labels."""
        raise NotImplementedError

    def close(self, done: list[Item]) -> Any:
        """What the parent's collector must know of these items."""


class Halt(BaseException):
    """Ends the chunk and the run. It is no Exception, so that no task mistakes it for a bad file."""


@dataclass
class Context:
    settings: Settings
    source: Source
    destination: Destination
    compute: Compute
    timers: Timers
    send: Callable[[Progress], None]
    threads: int = 1
    """How many cores this worker may keep busy: more than one when there are few inputs."""
    stamp: int = 0
    sink: Sink | None = None

    @property
    def options(self) -> Options:
        return self.settings.options

    @contextmanager
    def attempt(self, *items: Item) -> Iterator[None]:
        """An error in the block fails these inputs, and the work goes on."""
        try:
            yield
        except Exception as error:
            for item in items:
                file = getattr(error, "filename", None)
                is_writing = file and file != self.source.path(item.source)
                item.error = item.error or "cannot write its output: " * bool(is_writing) + explain(error)
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Halt(f"{error.strerror}; make room and run the same command again") from None
            if self.options.fail_fast:
                raise Halt(FAIL_FAST) from None

    def seeds(self, items: Sequence[Item], copy: int) -> Seeds:
        return sample_seeds(self.options.seed, [item.source for item in items], copy)

    def lower(self, samples: Samples) -> Lowered:
        """The chain on `samples`. Refuses what a step or --max-pixels does not allow."""
        lowered, limit = self.settings.chain.lower(samples), self.options.max_pixels
        for state in lowered.states[1:]:
            planes = state.sizes[:, 1] * state.sizes[:, 2]
            too_large = planes > limit
            if state.kind == "volume":
                too_large |= planes * state.sizes[:, 0].astype(float) > STACK_FACTOR * limit
            if too_large.any():
                size = describe_size(state.sizes[too_large.argmax()], state.kind)
                raise PixmillError(
                    f"the result, {size}, would be over the limit of {limit:,} pixels; raise --max-pixels"
                )
        return lowered

    @property
    def slab_bytes(self) -> int:
        """The memory that one slab of a large sample may take."""
        return min(SLAB_BYTES, 2 * self.compute.gpu.request_bytes) if self.compute.gpu else SLAB_BYTES

    def run_part(self, plan: Plan, part: Array, origins: Triples) -> Array:
        """For `run_in_slabs`: a result that outlasts the next call."""
        return np.array(self.compute.run(plan, [part], origins)[0], copy=True if self.compute.gpu else None)

    def encode(self, item: Item, picture: Picture) -> bytes:
        with self.timers("encode"):
            return encode_picture(picture, item.format, self.options.quality, self.settings.subsampling)

    def write(self, item: Item, copy: int, *parts: Any) -> None:
        """Make the item's file of the buffers in `parts`."""
        with self.timers("write"):
            if self.sink:
                self.sink.put(item, copy, parts)
                item.sunk += 1
            else:
                name = numbered(item.target, copy, self.options.copies)
                item.outputs.append(self.destination.write(name, self.stamp, *parts))

    def file(self, item: Item, copy: int) -> AbstractContextManager[str]:
        """A path to stream the item's file into. It has no telling suffix."""
        name = numbered(item.target, copy, self.options.copies)
        return self.destination.file(name, self.stamp, item.outputs)

    def folder(self, item: Item, copy: int) -> AbstractContextManager[Callable[..., None]]:
        """`write("000120.png", *parts)`, for the item's folder of frames."""
        name = numbered(item.folder, copy, self.options.copies, is_folder=item.folder != item.target)
        return self.destination.folder(name, self.stamp, item.outputs)

    def expect_frames(self, count: int) -> None:
        """Tell the progress bar that an input which it took for one frame has about `count`."""
        self.send(Progress(0, max(count, 1) - 1))

    def advance(self, frames: int) -> None:
        self.send(Progress(frames, 0))
