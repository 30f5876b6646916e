"""The driver's hold on its actors, and on the workers in them."""

import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....devices.choice import Device
from ....errors import PixmillError
from ....job.places import Landmarks
from ....settings import Settings
from ...messages import Chunk, Outcome, Setup
from ...workers import WorkerDied
from .connection import gist
from .station import Station

POLL_SECONDS = 0.5
_PARTING_SECONDS = 10
_STARTS = 3
"""How often in a row an actor may die before it has opened."""


class Share(NamedTuple):
    """What one actor takes of a node."""

    node: str
    host: str
    cores: int
    gpus: int


class Seat:
    """The place of one actor. When that dies, Ray is asked for another, wherever there is room."""

    def __init__(self, share: Share, settings: Settings) -> None:
        self.share, self._settings = share, settings
        self.workers = 0
        self.device: Device | None = None
        """Known while an actor is here and open."""
        self.actor: Any = None
        self.lanes = settings.options.workers or max(share.cores, 1)
        self._false_starts = 0
        self._lock = threading.RLock()
        self._door, self._turns = threading.Lock(), threading.Semaphore(self.lanes)

    def add_worker(self) -> int:
        """Returns its lane's number here."""
        self.actor = self.actor or self._hire()
        self.workers += 1
        return self.workers - 1

    def open(self, landmarks: Landmarks) -> None:
        self._landmarks, self.device = landmarks, None
        self.opening = self.actor.open.remote(self.workers, pickle.dumps(landmarks))

    def await_actor(self, seconds: float) -> Any:
        """None unless it opens in that time. Raises PixmillError if its machine cannot do the work."""
        with self._lock:
            actor, opening = self.actor, self.opening
        has_news = not self.device and ray.wait([opening], timeout=seconds)[0]
        with self._lock:
            if has_news and actor is self.actor:
                self._hear_opening()
            return self.actor if self.device else None

    def replace(self, dead: Any) -> None:
        with self._lock:
            if dead is self.actor:
                ray.kill(dead)
                self.device, self.actor = None, self._hire()
                self.open(self._landmarks)

    @contextmanager
    def turn(self, alone: bool) -> Iterator[None]:
        """A turn taken alone waits for the other lanes, and holds them back."""
        count = self.lanes if alone else 1
        with self._door:
            for _ in range(count):
                self._turns.acquire()
        try:
            yield
        finally:
            self._turns.release(count)

    def close(self) -> None:
        if self.device:
            with suppress(RayError):
                ray.get(self.actor.close.remote(), timeout=_PARTING_SECONDS)
        if self.actor:
            ray.kill(self.actor)

    def _hire(self) -> Any:
        options = {
            "num_cpus": self.share.cores,
            "num_gpus": self.share.gpus,
            "max_concurrency": 2 * self.lanes + 1,  # a chunk, and a question about it, for each lane
            "scheduling_strategy": NodeAffinitySchedulingStrategy(self.share.node, soft=True),
        }
        return (
            ray.remote(Station)
            .options(**options)
            .remote(pickle.dumps(self._settings), max(self.share.cores, 1))
        )

    def _hear_opening(self) -> None:
        try:
            self.device, self._false_starts = ray.get(self.opening), 0
        except RayTaskError as error:
            raise PixmillError(f"the Ray worker on {self.share.host}: {gist(error)}") from None
        except RayError as error:
            self._false_starts += 1
            if self._false_starts >= _STARTS:
                raise PixmillError(
                    f"a Ray worker does not start on {self.share.host} ({gist(error)}); "
                    "every node needs the same pixmill, Ray and Python as this machine"
                ) from None
            self.replace(self.actor)


class RemoteWorker:
    """A worker in a seat's actor, for a lane to drive as it would one of its own."""

    def __init__(self, seat: Seat, check_cluster: Callable[[], None]) -> None:
        self._seat, self._lane, self._check_cluster = seat, seat.add_worker(), check_cluster
        self._actor: Any = None
        self._setup: Setup | None = None
        self._is_lost = False
        """Whether the worker has died in an actor that lives."""
        self._killing: Any = None

    def expect_clips(self) -> None:
        """Beside the time that an actor takes to start, loading the video code early saves little."""

    def has_arrived(self) -> bool:
        if (actor := self._seat.await_actor(POLL_SECONDS)) is not self._actor:
            self._actor, self._setup, self._is_lost = actor, None, False
        self._check_cluster()
        return actor is not None

    def set_up(self, setup: Setup) -> None:
        with self._translated(is_alone=False):
            if self._is_lost:
                ray.get(self._actor.restart.remote(self._lane))
                self._is_lost = False
            if setup is not self._setup:
                ray.get(self._actor.set_up.remote(self._lane, pickle.dumps(setup)))
                self._setup = setup

    def do(self, chunk: Chunk, advance: Callable[[int, int], None]) -> Outcome:
        """An actor's death takes all its workers, so an input that saw two is tried on its own."""
        alone = len(chunk.earlier_stamps) >= 2
        with self._seat.turn(alone), self._translated(is_alone=alone and self._actor is self._seat.actor):
            coming = self._actor.do.remote(self._lane, chunk)
            while chunk.kind == "clips" and not ray.wait([coming], timeout=POLL_SECONDS)[0]:
                for frames, more in ray.get(self._actor.progress.remote(self._lane)):
                    advance(frames, more)
            outcome: Outcome = ray.get(coming)
            return outcome

    def restart(self) -> None:
        self._setup, self._is_lost = None, True

    def kill(self) -> None:
        if self._seat.device:
            self._killing = self._seat.actor.kill.remote(self._lane)

    def wait(self) -> None:
        if self._killing:
            ray.wait([self._killing], timeout=_PARTING_SECONDS)

    @contextmanager
    def _translated(self, is_alone: bool) -> Iterator[None]:
        """Errors come out as they would on this machine."""
        try:
            yield
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            self._seat.replace(self._actor)
            how = "its Ray actor was lost" if isinstance(error, RayActorError) else gist(error)
            raise WorkerDied(how, has_other_suspects=not is_alone) from None
