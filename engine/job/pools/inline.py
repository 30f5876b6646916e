"""Workers that are threads of this process: the real path, without the time that processes take to start."""

import pickle
from typing import Any

from ...machine import Budget
from ...process.loop import Chunk, Outcome
from ...settings import Settings
from ...sinks.base import Sink
from .base import Setup, Task
from .local import LocalPool, LocalWorker


class InlineWorker(LocalWorker):
    """It cannot be killed, so a run that ends early waits for its task."""

    def _open(self, setup: Setup) -> None:
        self._context = pickle.loads(pickle.dumps(setup)).open(self, self._arena)  # a sink of its own

    def _run(self, task: Task) -> Any:
        return pickle.loads(pickle.dumps(task)).run(self._context)

    def restart(self) -> None:
        self._setup = None

    def kill(self) -> None: ...

    def wait(self) -> None: ...


class InlinePool(LocalPool):
    worker_type = InlineWorker


def run_here(settings: Settings, sink: Sink, chunk: Chunk) -> Outcome:
    """On the CPU and in this thread, for a look at an input or two."""
    worker = InlineWorker(Budget())
    try:
        worker.set_up(Setup(settings, sink))
        outcome: Outcome = worker.do(chunk, advance=lambda frames, more: None)
        return outcome
    finally:
        worker.close()
