"""What every pool provides, and what passes between it and its workers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

from ...codecs.formats import Format
from ...devices.base import Abilities, Device
from ...devices.choice import Choice
from ...devices.cpu import Cpu
from ...devices.gpu.arena import Arena
from ...devices.gpu.client import SharedGpu
from ...errors import PixmillError
from ...process.context import Context, Parent
from ...settings import Settings
from ...sinks.base import Sink
from ...sources import Source
from ...storage.destination import Destination
from ...timers import Timers

Advance: TypeAlias = Callable[[int, int], None]
"""So many frames are finished, and so many more are found to be coming."""


class Setup(NamedTuple):
    """Goes to each worker once, before the tasks that need it."""

    settings: Settings
    sink: Sink
    gpu: Abilities | None = None
    threads: int = 1
    """This and `gpu` are filled in by the process that holds the worker."""

    def open(self, parent: Parent, arena: Arena) -> Context:
        timers = Timers()
        device: Device = SharedGpu(timers, self.gpu, arena, parent.ask) if self.gpu else Cpu(timers)
        return Context(self.settings, self.sink, device, timers, parent, self.threads)


class Task(Protocol):
    def run(self, context: Context) -> Any: ...

    def split(self) -> Sequence["Task"]:
        """To try again after a worker's death, so that a deadly input is found."""

    def __len__(self) -> int:
        """How many inputs it has."""


class WorkerDied(Exception):
    """The message says how."""

    def __init__(self, how: str, has_other_suspects: bool = False) -> None:
        super().__init__(how)
        self.has_other_suspects = has_other_suspects
        """Whether something besides its own task could have been the cause."""


class Worker(ABC):
    """As the scheduler's thread for it sees it. `set_up` and `do` raise WorkerDied."""

    def expect(self, format: Format) -> None:  # noqa: B027
        """Load the code for such inputs while the device starts."""

    def has_arrived(self) -> bool:
        """False, after a short wait, while a cluster has no room for it."""
        return True

    @abstractmethod
    def set_up(self, setup: Setup) -> None:
        """Returns once it is ready for a task."""

    @abstractmethod
    def do(self, task: Task, advance: Advance, deaths: int = 0) -> Any:
        """So many workers have died with this task."""

    @abstractmethod
    def restart(self) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

    @abstractmethod
    def wait(self) -> None:
        """After `kill`, until it can write no more."""


class Landmarks(NamedTuple):
    """Files by which a machine can tell that it sees the same SRC and DST, and may read them."""

    source: Source
    inputs: list[str]
    folders: list[str]
    """Local ones that may lie outside SRC."""
    lock: tuple[Destination, str] | None
    """A file that is in DST while the run holds it."""

    def check(self) -> None:
        unseen = [folder for folder in self.folders if not os.path.isdir(folder)]
        if self.lock and not self.lock[0].has(self.lock[1]):
            unseen.insert(0, self.lock[0].root)
        if not self._sees_an_input():
            unseen.insert(0, self.source.root)
        if unseen:
            raise PixmillError(
                f"cannot see {unseen[0]}; use a path that every node shares, or a URL such as s3://"
            )

    def _sees_an_input(self) -> bool:
        """A denied input fails alone, unless all of these are."""
        for name in self.inputs[:-1]:
            with suppress(PermissionError):
                if self.source.can_read(name):
                    return True
        return self.source.can_read(self.inputs[-1])


class Pool(ABC):
    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """How many workers it can have."""

    @property
    @abstractmethod
    def workers(self) -> Sequence[Worker]: ...

    @abstractmethod
    def start(self, workers: int) -> None:
        """Begin to open the devices, and to have that many workers, without waiting for either."""

    def expect(self, saving: float) -> None:  # noqa: B027
        """A GPU would save so many seconds of one core. If that pays, `auto` begins to open it."""

    @abstractmethod
    def wait(self, landmarks: Landmarks | None) -> Choice:
        """Raises PixmillError if the work cannot start."""
