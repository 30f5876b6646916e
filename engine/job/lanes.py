"""A lane is a thread that feeds one worker with chunks, and runs that worker's requests on the GPU."""

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from .gpu_requests import Request, Service
from .ledger import Ledger
from .messages import FAIL_FAST, Chunk, Outcome, Progress, Setup
from .naming import possible_outputs
from .summary import Failure
from .tasks.base import explain
from .workers import Worker, WorkerDied

_STARTS = 3
"""How often a worker may die before its first chunk."""


class Lanes:
    def __init__(self, workers: list[Worker], setup: Setup, service: Service | None, ledger: Ledger) -> None:
        self._workers, self._setup, self._service, self._ledger = workers, setup, service, ledger
        self._retries = deque[Chunk]()
        self._turn = threading.Lock()

    def run(self, chunks: Iterator[Chunk]) -> None:
        """Returns, or raises KeyboardInterrupt, only once no worker is left to write."""
        ends = []
        try:
            for worker in self._workers:
                end = threading.Event()  # Ctrl-C can leave Thread.join believing that a thread has ended
                threading.Thread(target=self._lane, args=(worker, chunks, end), daemon=True).start()
                ends.append(end)
            for end in ends:
                end.wait()
        except KeyboardInterrupt:
            self._abort("interrupted")
            for end in ends:
                end.wait()
            raise

    def _lane(self, worker: Worker, chunks: Iterator[Chunk], end: threading.Event) -> None:
        try:
            while chunk := self._take(chunks):
                self._do(worker, chunk)
        except WorkerDied as death:
            self._abort(f"a worker could not start ({death})")
        except OSError as error:
            self._abort(f"{self._setup.destination.root}: {explain(error)}")
        except Exception as error:  # after a CUDA error the context is beyond use
            self._abort(explain(error))
        finally:
            worker.kill()
            worker.wait()
            end.set()

    def _take(self, chunks: Iterator[Chunk]) -> Chunk | None:
        with self._turn:
            if self._ledger.summary.stopped:
                return None
            return self._retries.popleft() if self._retries else next(chunks, None)

    def _do(self, worker: Worker, chunk: Chunk) -> None:
        self._set_up(worker)
        options = self._setup.settings.options
        names = zip(chunk.sources, chunk.targets, chunk.folders, strict=True)
        outputs = {source: possible_outputs(file, folder, options.copies) for source, file, folder in names}
        chunk = replace(chunk, stamp=self._ledger.declare(outputs))
        try:
            self._ledger.settle(chunk.stamp, self._converse(worker, chunk))
        except WorkerDied as death:
            if not self._restart(worker):
                return
            if not chunk.earlier_stamps:
                self._retries.extend(chunk.retries())
                return
            self._ledger.failed([Failure(chunk.sources[0], f"its worker died twice ({death})")])
            self._ledger.advance(1, 0)
            if options.fail_fast:
                self._ledger.stop(FAIL_FAST)

    def _set_up(self, worker: Worker, starts: int = _STARTS) -> None:
        try:
            worker.set_up(self._setup)
        except WorkerDied:
            if starts == 1 or not self._restart(worker):
                raise
            self._set_up(worker, starts - 1)

    def _converse(self, worker: Worker, chunk: Chunk) -> Outcome:
        worker.send(chunk)
        counted, expected = 0, len(chunk.sources)
        while True:
            match worker.receive():
                case Request() as request:
                    assert self._service
                    worker.send(self._service.serve(request, worker.arena))
                case Progress(frames, more):
                    counted, expected = counted + frames, expected + more
                    self._ledger.advance(frames, more)
                case Outcome() as outcome:
                    self._ledger.advance(max(expected - counted, 0), max(counted - expected, 0))
                    return outcome

    def _restart(self, worker: Worker) -> bool:
        """False if the run is ending."""
        with self._turn:
            if not self._ledger.summary.stopped:
                worker.restart()
            return not self._ledger.summary.stopped

    def _abort(self, cause: str) -> None:
        with self._turn:
            self._ledger.stop(cause)
            for worker in self._workers:
                worker.kill()
