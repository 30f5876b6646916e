"""Workers that are processes of their own."""

import pickle
import signal
from contextlib import suppress
from typing import Any

from ...codecs.formats import Format
from ...devices.gpu.arena import Arena
from ...machine import Budget
from .base import Setup, Task, WorkerDied
from .local import LocalPool, LocalWorker
from .spawning import Process, spawn


class ProcessWorker(LocalWorker):
    def __init__(self, budget: Budget) -> None:
        self._process = spawn()
        super().__init__(budget, Arena(self._process.arena))

    def expect(self, format: Format) -> None:
        self._send(format)

    def _open(self, setup: Setup) -> None:
        self._run(setup)

    def _run(self, task: Task | Setup) -> Any:
        self._send(task)
        while True:
            kind, message = self._receive()
            if kind == "result":
                return message
            if kind == "ask":
                self._send(self.ask(message))
            else:
                self.tell(message)

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the next receive says why
            self._process.stdin.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise WorkerDied(_describe_exit(self._process.wait())) from None

    def restart(self) -> None:
        self._process.reap()
        self._process, self._setup = Process(self._arena.descriptor), None

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        self._process.wait()

    def close(self) -> None:
        self._process.reap()
        super().close()


class ProcessPool(LocalPool):
    worker_type = ProcessWorker


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "killed, perhaps for lack of memory"
    return signal.strsignal(-code) or f"signal {-code}" if code < 0 else f"exit code {code}"
