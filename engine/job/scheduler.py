"""Handing tasks to workers, wherever they are: a thread for each, which also outlives its worker's death."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..errors import PixmillError, explain
from .pools.base import Advance, Setup, Task, Worker, WorkerDied

_STARTS = 3
"""How often in a row a worker may die before it has a task."""


class _Attempt(NamedTuple):
    task: Task
    deaths: int = 0


class Scheduler:
    """`collect` gets each task with its result, or with the WorkerDied that it caused twice.

    It and `advance` are called one at a time. It may `stop` the work, or refuse it with a PixmillError.
    """

    def __init__(
        self, workers: Sequence[Worker], setup: Setup, collect: Callable[[Any, Any], None], advance: Advance
    ) -> None:
        self._workers, self._setup, self._collect, self._advance = workers, setup, collect, advance
        self.stopped: str | None = None
        self.has_lost_work = False
        """Whether a worker has ended in the middle of a task, and so may have left files."""
        self._refusal: PixmillError | None = None
        self._tasks: Iterator[Task] = iter(())
        self._queue = deque[_Attempt]()
        """The next task, and those that have come back."""
        self._busy, self._is_aborted = 0, False
        self._turn, self._reporting = threading.Condition(), threading.Lock()

    def run(self, tasks: Iterator[Task]) -> None:
        """Returns, or raises what a signal's handler does, only once no worker is writing."""
        self._tasks, ends = tasks, []
        try:
            for worker in self._workers:
                end = threading.Event()  # Ctrl-C can leave Thread.join believing that a thread has ended
                threading.Thread(target=self._feed, args=(worker, end), daemon=True).start()
                ends.append(end)
            for end in ends:
                end.wait()
        except BaseException:
            self._abort("interrupted")
            for end in ends:
                end.wait()
            raise
        if self._refusal:
            raise self._refusal

    def stop(self, cause: str) -> None:
        """Workers finish the tasks that they hold."""
        self.stopped = self.stopped or cause

    def _feed(self, worker: Worker, end: threading.Event) -> None:
        false_starts = 0
        try:
            while attempt := self._take(worker):
                try:
                    worker.set_up(self._setup)
                    false_starts = 0
                    self._release(self._do(worker, attempt))
                except WorkerDied:
                    self._release([attempt])
                    if (false_starts := false_starts + 1) == _STARTS:
                        raise
                    self._restart(worker)
        except WorkerDied as death:
            self._abort(f"a worker could not start ({death})")
        except BaseException as error:  # such as a CUDA error; the other threads must not wait for this one
            if isinstance(error, PixmillError):
                self._refusal = self._refusal or error
            place = getattr(error, "filename", None)
            self._abort(f"{place}: {explain(error)}" if place else explain(error))
        finally:
            if self._is_aborted:
                with suppress(Exception):  # a cluster may have gone, and the run must end all the same
                    worker.wait()
            end.set()

    def _take(self, worker: Worker) -> _Attempt | None:
        """A thread stays while others are busy, since their tasks may yet come back."""
        while True:
            has_arrived = worker.has_arrived()
            with self._turn:
                if not self._queue and (task := next(self._tasks, None)):
                    self._queue.append(_Attempt(task))
                if self.stopped or not (self._queue or self._busy):
                    return None
                if has_arrived and self._queue:
                    self._busy += 1
                    return self._queue.popleft()
                if has_arrived:
                    self._turn.wait()

    def _release(self, again: list[_Attempt]) -> None:
        with self._turn:
            self._queue += again
            self._busy -= 1
            self._turn.notify_all()

    def _do(self, worker: Worker, attempt: _Attempt) -> list[_Attempt]:
        """Returns what must be tried again."""
        task, deaths = attempt
        unshown = len(task)

        def advance(frames: int, more: int) -> None:
            nonlocal unshown
            with self._reporting:
                unshown += more - frames
                self._advance(frames, more)

        try:
            result = worker.do(task, advance, deaths)
        except WorkerDied as death:
            self.has_lost_work = True
            if not self._restart(worker):
                return []
            if not deaths or death.has_other_suspects:
                advance(0, len(task) - unshown)  # the frames that were counted will come again
                return [_Attempt(part, deaths + 1) for part in task.split()]
            result = death
        with self._reporting:
            self._collect(task, result)
        advance(max(unshown, 0), max(-unshown, 0))
        return []

    def _restart(self, worker: Worker) -> bool:
        """False if the run is ending."""
        with self._turn:
            if not self.stopped:
                worker.restart()
            return not self.stopped

    def _abort(self, cause: str) -> None:
        with self._turn:
            self.stop(cause)
            if not self._is_aborted:
                self._is_aborted = self.has_lost_work = True
                for worker in self._workers:
                    worker.kill()
            self._turn.notify_all()
