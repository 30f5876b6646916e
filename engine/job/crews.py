"""Who does a run's work: this machine's hardware, or a Ray cluster."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import Protocol

from ..devices.choice import Device
from ..errors import PixmillError
from ..job.places import Landmarks
from ..settings import Settings
from .hardware import Hardware
from .messages import Chunk, Outcome, Setup


class Hand(Protocol):
    """A worker, as its lane sees it. `set_up` and `do` raise WorkerDied."""

    def expect_clips(self) -> None:
        """Its first chunk will be a clip."""

    def has_arrived(self) -> bool:
        """False, after a short wait, while a cluster has no room for it."""

    def set_up(self, setup: Setup) -> None:
        """Returns once it is ready for a chunk."""

    def do(self, chunk: Chunk, advance: Callable[[int, int], None]) -> Outcome: ...

    def restart(self) -> None: ...

    def kill(self) -> None: ...

    def wait(self) -> None:
        """After `kill`, until it can write no more."""


class Crew(Protocol):
    @property
    def lanes(self) -> int:
        """How many workers it can have."""

    @property
    def workers(self) -> Sequence[Hand]: ...

    def start(self, workers: int) -> None:
        """Begin to open the devices, and to have that many workers, without waiting for either."""

    def wait(self, landmarks: Landmarks) -> Device:
        """Raises PixmillError if the work cannot start."""


def hire(settings: Settings) -> AbstractContextManager[Crew]:
    """Nothing runs until the crew is told to start."""
    if not settings.options.ray:
        return Hardware(settings)
    if not find_spec("ray"):
        raise PixmillError("--ray needs an extra; add it with: pip install 'pixmill[ray]'")
    # Read on import. A lane that outlived a second Ctrl-C would start a cluster with its next call.
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
    from .pools.cluster.crew import Cluster

    return Cluster(settings, settings.options.ray)
