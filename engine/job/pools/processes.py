"""Workers as plain subprocesses: nothing is forked from a process with a GPU, and scripts need no guard."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

from ...codecs.formats import Format
from ...storage import scratch
from .base import Setup, Task, WorkerDied
from .local import LocalPool, LocalWorker
from .machine import Budget

_MAIN = "pixmill.engine.job.worker"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
"""Or glibc would hand each batch's memory back, and the next would wait for fresh pages."""


class ProcessWorker(LocalWorker):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget)
        self._scratch = scratch.name_scratch()
        self._start()

    def _start(self) -> None:
        self._setup = None
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _MAIN, str(self._arena.descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[self._arena.descriptor],
            env={
                **_KEEP_MEMORY,
                **os.environ,
                **_ONE_THREAD,
                "PYTHONPATH": search_path,
                scratch.VARIABLE: self._scratch,
            },
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )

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
        self._reap()
        self._start()

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        self._process.wait()

    def close(self) -> None:
        self._reap()
        super().close()

    def _reap(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self.kill()
        scratch.clear_scratch(self._scratch)


class ProcessPool(LocalPool):
    worker_type = ProcessWorker


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "killed, perhaps for lack of memory"
    return signal.strsignal(-code) or f"signal {-code}" if code < 0 else f"exit code {code}"
