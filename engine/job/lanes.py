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


class Lanes:
    def __init__(
        self, setup: Setup, service: Service | None, ledger: Ledger, chunks: Iterator[Chunk]
    ) -> None:
        self._setup, self._service, self._ledger, self._chunks = setup, service, ledger, chunks
        self._retries = deque[Chunk]()
        self._unfinished: list[str] = []
        self._taking = threading.Lock()

    def run(self, workers: list[Worker]) -> None:
        """Return once every input is accounted for and no worker writes any more, also after Ctrl-C."""
        self._workers = workers
        ends = [threading.Event() for _ in workers]
        for lane in zip(workers, ends, strict=True):
            threading.Thread(target=self._lane, args=lane, daemon=True).start()
        try:
            for end in ends:
                end.wait()
        except KeyboardInterrupt:
            self._abort("interrupted")
            for end in ends:
                end.wait()
            raise
        finally:
            for chunk in (*self._retries, *self._chunks):
                self._unfinished += chunk.sources
            self._ledger.not_reached(self._unfinished)

    def _abort(self, cause: str) -> None:
        with self._taking:
            self._ledger.stop(cause)
            for worker in self._workers:
                worker.kill()

    def _take(self) -> Chunk | None:
        with self._taking:
            if self._ledger.summary.stopped:
                return None
            return self._retries.popleft() if self._retries else next(self._chunks, None)

    def _lane(self, worker: Worker, end: threading.Event) -> None:
        try:
            while chunk := self._take():
                left = dict.fromkeys(chunk.sources)
                try:
                    self._do(worker, chunk, left)
                finally:
                    self._unfinished.extend(left)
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

    def _do(self, worker: Worker, chunk: Chunk, left: dict[str, None]) -> None:
        """Inputs are taken out of `left` as they are accounted for."""
        if not worker.is_set_up:
            worker.send(self._setup)
            worker.is_set_up = worker.receive() == "ready"
        names = zip(chunk.sources, chunk.targets, chunk.folders, strict=True)
        copies = self._setup.settings.options.copies
        stamp = self._ledger.declare(
            {source: possible_outputs(file, folder, copies) for source, file, folder in names}
        )
        chunk = replace(chunk, stamp=stamp)
        try:
            outcome = self._converse(worker, chunk)
        except WorkerDied as death:
            self._recover(worker, chunk, left, death)
            return
        for source, *_ in (*outcome.done, *outcome.failures):
            del left[str(source)]
        if outcome.halt:
            self._ledger.stop(outcome.halt)
        self._ledger.failed(outcome.failures)
        self._ledger.done(stamp, outcome.done, outcome.notes, outcome.seconds)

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

    def _recover(self, worker: Worker, chunk: Chunk, left: dict[str, None], death: WorkerDied) -> None:
        """The chunk is tried again file by file, and a file that kills a second worker fails."""
        with self._taking:
            if self._ledger.summary.stopped:
                return
            worker.restart()
            left.clear()
            if not chunk.earlier_stamps:
                self._retries += chunk.retries()
                return
        self._ledger.failed([Failure(chunk.sources[0], f"its worker died twice ({death})")])
        self._ledger.advance(1, 0)
        if self._setup.settings.options.fail_fast:
            self._ledger.stop(FAIL_FAST)
