"""A worker process: all the Python that a run spends on each file. Its lane talks to it in pickles."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections import Counter
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from ..devices.gpu.arena import Arena
from ..settings import GPU_DECODED
from ..storage import scratch
from ..timers import Timers
from .compute import Compute, CpuCompute, GpuCompute
from .messages import CLIPS_AHEAD, Chunk, Outcome, Setup
from .record import Entry
from .summary import Failure
from .tasks import find_task
from .tasks.base import Context, Halt, Item, items_of

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""Loading Numba makes so many that the default of 700 slows it."""


class Lane:
    """The worker's end of the pipes."""

    def __init__(self) -> None:
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self._sending = threading.Lock()
        self._inbox = SimpleQueue[Any]()
        threading.Thread(target=self._listen, args=[os.fdopen(os.dup(0), "rb")], daemon=True).start()
        _silence(0, 1)

    def _listen(self, incoming: IO[bytes]) -> None:
        """The pipe closes when the parent dies, and that ends the worker whatever it is doing."""
        try:
            while True:
                self._inbox.put(pickle.load(incoming))
        except (EOFError, pickle.UnpicklingError):
            pass
        except Exception as error:
            print(f"a worker cannot read its instructions: {error}", file=sys.stderr)
        scratch.clear_scratch(os.getenv(scratch.VARIABLE))
        os._exit(0)

    def receive(self) -> Any:
        return self._inbox.get()

    def send(self, message: object) -> None:
        with self._sending, suppress(BrokenPipeError):
            self._outgoing.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self._outgoing.flush()

    def ask(self, message: object) -> Any:
        self.send(message)
        return self.receive()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.modules["scipy"] = None  # type: ignore[assignment]  # Numba would spend its start-up loading it
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    lane, timers = Lane(), Timers()
    find_task("stills")  # nearly always needed, and the parent is still busy
    arena = Arena(int(sys.argv[1]))
    while True:
        match lane.receive():
            case Setup(settings, source, destination, gpu, threads):
                compute: Compute = GpuCompute(timers, gpu, arena, lane.ask) if gpu else CpuCompute(timers)
                context = Context(settings, source, destination, compute, timers, lane.send, threads)
                _silence(2)  # codecs print about bad files, which the run reports by name
                lane.send("ready")
            case Chunk() as chunk:
                lane.send(process(context, chunk))
            case message:
                assert message == CLIPS_AHEAD
                from .tasks.clips import warm_up

                warm_up()


def process(context: Context, chunk: Chunk) -> Outcome:
    items = items_of(chunk)
    context.stamp, context.sink = chunk.stamp, chunk.sink
    context.destination.stamps.update(chunk.earlier_stamps)
    context.timers.clear()
    halt = None
    try:
        with context.attempt(*items), context.source.fetching(*_files_of(items)):
            find_task(chunk.sink.task(chunk.kind) if chunk.sink else chunk.kind).process(context, items)
    except Halt as cause:
        halt = str(cause)
    with context.timers("write"):
        halt = _await_outputs(context, items) or halt
    done, entries, notes, tally = [], [], Counter[str](), Counter[str]()
    for item, mtime, fingerprint in zip(items, chunk.mtimes, chunk.fingerprints, strict=True):
        if not item.error and len(item.outputs) + item.sunk >= context.options.copies:
            fingerprint += GPU_DECODED * item.is_gpu_decoded
            entries.append(Entry(item.source, item.size, mtime, fingerprint, item.outputs))
            done.append(item)
            notes.update(item.notes)
            if item.tally:
                tally.update(item.tally)
    failures = [Failure(item.source, item.error) for item in items if item.error]
    pieces = {item.source: [*item.pieces] for item in done if item.pieces}
    findings = chunk.sink and chunk.sink.close(done)
    return Outcome(entries, failures, notes, dict(context.timers), halt, tally, pieces, findings)


def _files_of(items: list[Item]) -> tuple[list[str], list[int]]:
    """The names and sizes of the inputs, and of their label files."""
    files = {item.source: item.size for item in items}
    files.update(ticket.file for item in items for ticket in item.tickets if ticket.file)
    return list(files), list(files.values())


def _await_outputs(context: Context, items: list[Item]) -> str | None:
    """Returns why the run must stop, if it must."""
    halt = None
    for item in items if context.destination.writes_behind else ():
        try:
            with context.attempt(item):
                item.outputs = context.destination.finished(item.outputs)
        except Halt as cause:
            halt = str(cause)
    return halt


def _silence(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in descriptors:
            os.dup2(nowhere.fileno(), descriptor)


if __name__ == "__main__":
    main()
