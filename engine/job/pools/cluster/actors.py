"""The driver's hold on its actors, and on the workers in them."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....devices.choice import Choice
from ....errors import PixmillError
from ....settings import Settings
from ..base import Advance, Landmarks, Setup, Task, Worker, WorkerDied
from .connection import gist
from .node import Node

POLL_SECONDS = 0.5
_PARTING_SECONDS = 10
_CROWDED_SECONDS = 30
"""An actor that has not opened by then asks for half as many cores: another job may have taken them."""
_STARTS = 3
"""How often in a row an actor may die before it has opened."""


class Share(NamedTuple):
    """What one actor takes of a node."""

    node: str
    host: str
    cores: int
    gpus: int


class Actor:
    """When it dies, Ray is asked for another in its place, wherever there is room."""

    def __init__(self, share: Share, settings: Settings) -> None:
        self.share, self._settings = share, settings
        self.workers = 0
        self.device: Choice | None = None
        """Known while it is here and open."""
        self.handle: Any = None
        self._most_workers, self._false_starts = self.size, 0
        self._lock = threading.RLock()
        self._door, self._turns = threading.Lock(), threading.Semaphore(self.size)

    @property
    def size(self) -> int:
        """How many of its workers may work."""
        return self._settings.options.workers or max(self.share.cores, 1)

    def add_worker(self) -> int:
        """Returns its number here."""
        self.handle = self.handle or self._create()
        self.workers += 1
        return self.workers - 1

    def open(self, landmarks: Landmarks | None) -> None:
        self._landmarks, self.device, self._asked = landmarks, None, time.monotonic()
        self.opening = self.handle.open.remote(self.workers, pickle.dumps(landmarks))

    def await_handle(self, seconds: float) -> Any:
        """None unless it opens in that time. Raises PixmillError if its machine cannot do the work."""
        with self._lock:
            handle, opening = self.handle, self.opening
        has_news = not self.device and ray.wait([opening], timeout=seconds)[0]
        with self._lock:
            is_crowded = not self.device and time.monotonic() - self._asked > _CROWDED_SECONDS
            if has_news and handle is self.handle:
                self._hear_opening()
            elif is_crowded and self.share.cores > 1:
                self.share = self.share._replace(cores=self.share.cores // 2)
                self.replace(self.handle)
            return self.handle if self.device else None

    def replace(self, dead: Any) -> None:
        with self._lock:
            if dead is self.handle:
                ray.kill(dead)
                self.device, self.handle = None, self._create()
                self.open(self._landmarks)

    @contextmanager
    def turn(self, alone: bool) -> Iterator[None]:
        """A turn taken alone waits for the other workers, and holds them back."""
        count = self._most_workers if alone else 1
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
                ray.get(self.handle.close.remote(), timeout=_PARTING_SECONDS)
        if self.handle:
            ray.kill(self.handle)

    def _create(self) -> Any:
        options = {
            "num_cpus": self.share.cores,
            "num_gpus": self.share.gpus,
            "max_concurrency": 2 * self._most_workers + 1,  # a task, and a question about it, for each
            "scheduling_strategy": NodeAffinitySchedulingStrategy(self.share.node, soft=True),
        }
        arguments = pickle.dumps(self._settings), max(self.share.cores, 1), self._most_workers
        return ray.remote(Node).options(**options).remote(*arguments)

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
            self.replace(self.handle)


class RayWorker(Worker):
    def __init__(self, actor: Actor, check_cluster: Callable[[], None]) -> None:
        self._actor, self._number, self._check_cluster = actor, actor.add_worker(), check_cluster
        self._handle: Any = None
        self._setup: Setup | None = None
        self._is_lost = False
        """Whether the worker has died in an actor that lives."""
        self._killing: Any = None

    def has_arrived(self) -> bool:
        if (handle := self._actor.await_handle(POLL_SECONDS)) is not self._handle:
            self._handle, self._setup, self._is_lost = handle, None, False
        self._check_cluster()
        if self._number >= self._actor.size:  # its core has been given up
            time.sleep(POLL_SECONDS)
            return False
        return handle is not None

    def set_up(self, setup: Setup) -> None:
        with self._translated(is_alone=False):
            if self._is_lost:
                ray.get(self._handle.restart.remote(self._number))
                self._is_lost = False
            if setup is not self._setup:
                ray.get(self._handle.set_up.remote(self._number, pickle.dumps(setup)))
                self._setup = setup

    def do(self, task: Task, advance: Advance, deaths: int = 0) -> Any:
        """An actor's death takes all its workers, so a task that saw two is tried on its own."""
        alone = deaths >= 2
        with self._actor.turn(alone), self._translated(is_alone=alone and self._handle is self._actor.handle):
            coming = self._handle.do.remote(self._number, pickle.dumps(task))
            while not ray.wait([coming], timeout=POLL_SECONDS)[0]:
                for frames, more in ray.get(self._handle.progress.remote(self._number)):
                    advance(frames, more)
            return ray.get(coming)

    def restart(self) -> None:
        self._setup, self._is_lost = None, True

    def kill(self) -> None:
        if self._actor.device and self._number < self._actor.size:
            self._killing = self._actor.handle.kill.remote(self._number)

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
            self._actor.replace(self._handle)
            how = "its Ray actor was lost" if isinstance(error, RayActorError) else gist(error)
            raise WorkerDied(how, has_other_suspects=not is_alone) from None
