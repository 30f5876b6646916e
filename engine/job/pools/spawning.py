"""Workers as plain subprocesses: nothing is forked from a process with a GPU, and scripts need no guard.

This imports little, so that a command can start its workers before it loads the engine.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...storage import scratch

_MAIN = "pixmill.engine.job.worker"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
"""Or glibc would hand each batch's memory back, and the next would wait for fresh pages."""


class Process(subprocess.Popen[bytes]):
    def __init__(self, arena: int) -> None:
        """`arena` is the descriptor of the memory that it shares with this one."""
        self.arena, self._scratch = arena, scratch.name_scratch()
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        own = {**_ONE_THREAD, "PYTHONPATH": search_path, scratch.VARIABLE: self._scratch}
        super().__init__(
            [sys.executable, "-P", "-m", _MAIN, str(arena)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[arena],
            env={**_KEEP_MEMORY, **os.environ, **own},
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )

    def reap(self) -> None:
        with suppress(BrokenPipeError), self:
            self.kill()
        scratch.clear_scratch(self._scratch)


_early: list[Process] = []


def spawn() -> Process:
    return _early.pop(0) if _early else Process(scratch.nameless_file())


@contextmanager
def spawning_early(count: int) -> Iterator[None]:
    """So many, for the next pool to take."""
    try:
        _early.extend(Process(scratch.nameless_file()) for _ in range(count))
        yield
    finally:
        while _early:
            _early[-1].reap()
            os.close(_early.pop().arena)
