"""A lane is a thread that feeds one worker with chunks, whether it is on this machine or on a cluster."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..errors import explain
from .crews import Hand
from .ledger import Ledger
from .messages import FAIL_FAST, Chunk, Setup
from .summary import Failure
from .workers import WorkerDied

_STARTS = 3
"""How often in a row a worker may die before it has a chunk."""


class Lanes:
    def __init__(self, workers: Sequence[Hand], setup: Setup, ledger: Ledger) -> None:
        self._workers, self._setup, self._ledger = workers, setup, ledger
        self._chunks: Iterator[Chunk] = iter(())
        self._queue = deque[Chunk]()
        """The next chunk, and those that have come back."""
        self._busy = 0
        self._is_aborted = False
        self._turn = threading.Condition()

    def run(self, chunks: Iterator[Chunk]) -> None:
        """Returns, or raises what a signal's handler does, only once no worker is writing."""
        self._chunks, ends = chunks, []
        try:
            for worker in self._workers:
                end = threading.Event()  # Ctrl-C can leave Thread.join believing that a thread has ended
                threading.Thread(target=self._lane, args=(worker, end), daemon=True).start()
                ends.append(end)
            for end in ends:
                end.wait()
        except BaseException:
            self._abort("interrupted")
            for end in ends:
                end.wait()
            raise

    def _lane(self, worker: Hand, end: threading.Event) -> None:
        false_starts = 0
        try:
            while chunk := self._take(worker):
                try:
                    worker.set_up(self._setup)
                    false_starts = 0
                    self._release(self._do(worker, chunk))
                except WorkerDied:
                    self._release([chunk])
                    if (false_starts := false_starts + 1) == _STARTS:
                        raise
                    self._restart(worker)
        except WorkerDied as death:
            self._abort(f"a worker could not start ({death})")
        except OSError as error:
            self._abort(f"{self._setup.destination.root}: {explain(error)}")
        except Exception as error:  # after a CUDA error the context is beyond use
            self._abort(explain(error))
        finally:
            if self._is_aborted:
                worker.wait()
            end.set()

    def _take(self, worker: Hand) -> Chunk | None:
        """A lane stays while others are busy, since their chunks may yet come back."""
        while True:
            has_arrived = worker.has_arrived()
            with self._turn:
                if not self._queue and (chunk := next(self._chunks, None)):
                    self._queue.append(chunk)
                if self._ledger.summary.stopped or not (self._queue or self._busy):
                    return None
                if has_arrived and self._queue:
                    self._busy += 1
                    return self._queue.popleft()
                if has_arrived:
                    self._turn.wait()

    def _release(self, again: list[Chunk]) -> None:
        with self._turn:
            self._queue += again
            self._busy -= 1
            self._turn.notify_all()

    def _do(self, worker: Hand, chunk: Chunk) -> list[Chunk]:
        """Returns what must be tried again."""
        options = self._setup.settings.options
        chunk = replace(chunk, stamp=self._ledger.declare(chunk.outputs(options.copies)))
        shown = _Shown(self._ledger, len(chunk.sources))
        try:
            outcome = worker.do(chunk, shown.advance)
        except WorkerDied as death:
            if not self._restart(worker):
                return []
            if not chunk.earlier_stamps or death.has_other_suspects:
                shown.take_back()
                return chunk.retries()
            self._ledger.failed([Failure(chunk.sources[0], f"its worker died twice ({death})")])
            if options.fail_fast:
                self._ledger.stop(FAIL_FAST)
        else:
            self._ledger.settle(chunk.stamp, outcome)
        shown.complete()
        return []

    def _restart(self, worker: Hand) -> bool:
        """False if the run is ending."""
        with self._turn:
            if not self._ledger.summary.stopped:
                worker.restart()
            return not self._ledger.summary.stopped

    def _abort(self, cause: str) -> None:
        with self._turn:
            self._ledger.stop(cause)
            if not self._is_aborted:
                self._is_aborted = True
                for worker in self._workers:
                    worker.kill()
            self._turn.notify_all()


class _Shown:
    """What the progress bar has been told of one chunk."""

    def __init__(self, ledger: Ledger, inputs: int) -> None:
        self._ledger, self._inputs = ledger, inputs
        self._frames = self._more = 0

    def advance(self, frames: int, more: int) -> None:
        self._frames, self._more = self._frames + frames, self._more + more
        self._ledger.advance(frames, more)

    def complete(self) -> None:
        left = self._inputs + self._more - self._frames
        self._ledger.advance(max(left, 0), max(-left, 0))

    def take_back(self) -> None:
        """The frames that were counted will come again."""
        self._ledger.advance(0, self._frames - self._more)
