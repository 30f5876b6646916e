"""The parent's hold on its worker processes."""

import math
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..devices.gpu.arena import Arena
from ..devices.gpu.requests import Request, Service
from ..storage import scratch
from .messages import CLIPS_AHEAD, Chunk, Outcome, Progress, Setup

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class WorkerDied(Exception):
    """The message says how."""

    def __init__(self, how: str, has_other_suspects: bool = False) -> None:
        super().__init__(how)
        self.has_other_suspects = has_other_suspects
        """Whether something besides its own chunk could have been the cause."""


class Worker:
    """A plain subprocess: nothing is forked from a process that holds a GPU, and scripts need no guard."""

    def __init__(self) -> None:
        self.service: Service | None = None
        self.threads = 1
        self._arena, self._scratch = Arena(), scratch.name_scratch()
        self._start()

    def _start(self) -> None:
        self._setup: Setup | None = None
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(self._arena.descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[self._arena.descriptor],
            env={**os.environ, **_ONE_THREAD, "PYTHONPATH": search_path, scratch.VARIABLE: self._scratch},
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )

    def restart(self) -> None:
        self._reap()
        self._start()

    def expect_clips(self) -> None:
        self.send(CLIPS_AHEAD)

    def has_arrived(self) -> bool:
        return True

    def set_up(self, setup: Setup) -> None:
        if setup is not self._setup:
            abilities = self.service.abilities if self.service else None
            self.send(setup._replace(gpu=abilities, threads=self.threads))
            self.receive()
            self._setup = setup

    def do(self, chunk: Chunk, advance: Callable[[int, int], None]) -> Outcome:
        """The calling thread runs the worker's requests on the GPU."""
        self.send(chunk)
        while True:
            match self.receive():
                case Request() as request:
                    assert self.service
                    self.send(self.service.serve(request, self._arena))
                case Progress(frames, more):
                    advance(frames, more)
                case Outcome() as outcome:
                    return outcome

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the next receive says why
            self._process.stdin.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self._process.stdin.flush()

    def receive(self) -> Any:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise WorkerDied(_describe_exit(self._process.wait())) from None

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        self._process.wait()

    def close(self) -> None:
        self._reap()
        self._arena.close()

    def _reap(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self.kill()
        scratch.clear_scratch(self._scratch)


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "killed, perhaps for lack of memory"
    return signal.strsignal(-code) or f"signal {-code}" if code < 0 else f"exit code {code}"


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may run on, or fewer under a container's or a service's quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    groups = [Path()]
    with suppress(OSError, ValueError):
        own = Path(membership.read_text().rpartition("0::")[2].strip()).relative_to("/")
        groups = [own, *own.parents]
    quotas = [[cgroups / group / "cpu.max"] for group in groups]
    quotas.append([cgroups / "cpu/cpu.cfs_quota_us", cgroups / "cpu/cpu.cfs_period_us"])
    for files in quotas:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            limits += [math.ceil(quota / period)] * (quota > 0)
    return min(limits)
