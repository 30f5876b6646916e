"""A GPU that only notes which programs a plan would launch. Needs neither a device nor CuPy."""

import re
import sys
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import numpy as np

from pixmill.kernels.cuda.probe import Gpu

TURING, HOPPER = Gpu(0, "T4", 75, 64 << 10), Gpu(0, "H100", 90, 227 << 10)
_LAUNCHERS = re.compile(r"pixmill\.kernels\.(cuda\.(?!compiler|probe).+|ops\.\w+\.(\w*cuda|tables))")


def _memory(*_):
    return SimpleNamespace(data=SimpleNamespace(ptr=1 << 40))


@contextmanager
def dry_gpu(gpu, log=None):
    """Yields a function from a plan and its samples' shapes to `{program: dynamic shared bytes}`.

    `log` gets the program of every launch.
    """
    launched = {}

    def note(program, entry, shared, gpu):
        launched[program] = shared
        if log is not None:
            log.append(program)
        return mock.Mock()

    cupy = mock.Mock(empty=_memory, zeros=_memory, asarray=_memory)
    cupy.cuda.runtime.getDevice.return_value = 0
    cuda = import_module("pixmill.kernels.cuda")
    with mock.patch.dict(sys.modules, cupy=cupy), mock.patch.dict(vars(cuda)):
        for name in list(filter(_LAUNCHERS.fullmatch, sys.modules)):
            del sys.modules[name]
        runtime, passes = (import_module(f"{cuda.__name__}.{name}") for name in ("runtime", "passes"))
        runtime._function, runtime.find_gpus = note, lambda: [gpu]

        def programs(plan, shapes):
            launched.clear()
            passes.run(plan, passes.Batch.empty(np.array(shapes), plan[0].load.dtype))
            return dict(launched)

        yield programs
