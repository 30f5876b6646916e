"""What lives in an actor: a pool for one GPU, or for one machine's cores. The driver's threads call it."""

import math
import pickle
from queue import SimpleQueue
from typing import Any

from ....devices.choice import Choice
from ..processes import ProcessPool


class Node:
    """Arguments come as plain pickles, since Ray's own would make their arrays read-only."""

    def __init__(self, settings: bytes, cores: int, size: int) -> None:
        self._pool = ProcessPool(pickle.loads(settings), cores)
        self._pool.start(workers=1)
        self._pool.expect(math.inf)  # the job is not known here, but it was worth a cluster
        self._progress = [SimpleQueue[tuple[int, int]]() for _ in range(size)]

    def open(self, workers: int, landmarks: bytes) -> Choice:
        self._pool.start(workers)
        return self._pool.wait(pickle.loads(landmarks))

    def set_up(self, worker: int, setup: bytes) -> None:
        self._pool.workers[worker].set_up(pickle.loads(setup))

    def do(self, worker: int, task: bytes) -> Any:
        progress = self._progress[worker] = SimpleQueue()
        return self._pool.workers[worker].do(pickle.loads(task), lambda *told: progress.put(told))

    def progress(self, worker: int) -> list[tuple[int, int]]:
        """What its task has told since the last call."""
        progress = self._progress[worker]
        return [progress.get() for _ in range(progress.qsize())]

    def restart(self, worker: int) -> None:
        self._pool.workers[worker].restart()

    def kill(self, worker: int) -> None:
        self._pool.workers[worker].kill()
        self._pool.workers[worker].wait()

    def close(self) -> None:
        self._pool.__exit__()
