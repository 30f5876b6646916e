"""Putting a pool to work: on a plan's inputs, or on the calls of a function."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import PixmillError
from ..process.context import FAIL_FAST, Context
from ..process.loop import Chunk, Failed, Outcome
from ..settings import Settings
from ..sinks.base import Sink
from ..sinks.tree import Described
from ..storage.destination import Destination
from .plan import JobPlan
from .pools.base import Landmarks, Pool, Setup, WorkerDied
from .saving import Saving
from .scheduler import Scheduler
from .summary import Observer

_GPU_CHUNK_FILES = 512
"""Enough to spread the Python that each batch costs. More gain little speed and take far more memory."""
_LANDMARK_INPUTS = 5
"""More than one, since any may have been deleted since the listing."""


class Dispatcher:
    def __init__(self, pool: Pool, settings: Settings, observer: Observer) -> None:
        self._pool, self._settings, self._observer = pool, settings, observer
        self.lock: tuple[Destination, str] | None = None
        """A file that every worker must see in DST."""
        self.device: str | None = None
        self.sent: list[int] = []
        """The inputs that workers have been given."""
        self.has_lost_work = False

    def start(self, plan: JobPlan, indices: list[int], purpose: str) -> list[list[int]]:
        """The inputs as chunks, once workers and device are ready. Raises PixmillError if they fail."""
        pool = self._pool
        chunks = plan.cut(indices, pool.size)
        pool.start(workers=len(chunks))
        self._saving = Saving(plan.settings, plan.bytes_by_route(indices))
        pool.expect(self._saving.guessed)
        for worker, chunk in zip(pool.workers, chunks, strict=False):
            worker.expect(plan.routes[chunk[0]].given)
        inputs = plan.names[:: max(len(plan.names) // _LANDMARK_INPUTS, 1)]
        masks = [str(Path(each).absolute()) for each in plan.settings.options.masks if os.path.isdir(each)]
        choice = pool.wait(Landmarks(plan.source.narrowed(inputs), inputs, masks, self.lock))
        self.device = str(choice)
        self._observer.started(choice.describe(), len(indices), purpose)
        if choice.gpu:
            chunks = plan.cut(indices, pool.size, _GPU_CHUNK_FILES)
        return chunks

    def process(
        self,
        plan: JobPlan,
        chunks: Iterable[list[int]],
        sink: Sink,
        collect: Callable[[Outcome], None],
        task: type[Chunk] = Chunk,
    ) -> str | None:
        """Returns why the work stopped early, if it did."""
        settings = plan.settings

        def send(indices: list[int]) -> Chunk:
            self.sent += indices
            return plan.chunk(indices, task)

        def finish(chunk: Chunk, outcome: Outcome | WorkerDied) -> None:
            if isinstance(outcome, WorkerDied):
                failed = Failed(chunk.names[0], f"its worker died twice ({outcome})")
                outcome = Outcome(failed=[failed], halt=FAIL_FAST if settings.options.fail_fast else None)
            if outcome.halt:
                scheduler.stop(outcome.halt)
            collect(outcome)
            self._pool.expect(self._saving.after(chunk.nbytes, outcome.seconds))

        scheduler = Scheduler(self._pool.workers, Setup(settings, sink), finish, self._observer.advanced)
        try:
            scheduler.run(map(send, chunks))
        finally:
            self.has_lost_work |= scheduler.has_lost_work
        if self.device == "cpu" and not (scheduler.stopped or settings.options.ray):
            self.device = str(self._pool.wait(None))  # a GPU may have joined in
        return scheduler.stopped

    def map(self, function: Callable[[Any], Any], arguments: list[Any]) -> list[Any]:
        """A call for each argument, spread over the workers. The first error is raised here."""
        if len(arguments) < 2 and not self._pool.workers:
            return list(map(function, arguments))
        results: list[Any] = [None] * len(arguments)

        def finish(call: _Call, result: Any) -> None:
            if isinstance(result, WorkerDied):
                result = PixmillError(f"a worker died twice ({result})")
            results[call.number] = result
            if isinstance(result, Exception):
                scheduler.stop(str(result))

        self._pool.start(workers=len(arguments))
        self._pool.wait(None)
        setup = Setup(self._settings, Described())
        scheduler = Scheduler(self._pool.workers, setup, finish, lambda frames, more: None)
        scheduler.run(_Call(number, function, each) for number, each in enumerate(arguments))
        for result in results:
            if isinstance(result, Exception):
                raise result
        if scheduler.stopped:
            raise PixmillError(scheduler.stopped)
        return results


@dataclass(frozen=True)
class _Call:
    number: int
    function: Callable[[Any], Any]
    argument: Any

    def run(self, context: Context) -> Any:
        try:
            return self.function(self.argument)
        except (OSError, PixmillError) as error:
            return error

    def split(self) -> list["_Call"]:
        return [self]

    def __len__(self) -> int:
        return 1
