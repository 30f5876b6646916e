"""A GPU that only notes which programs a plan would launch. Needs neither a device nor CuPy."""

import sys
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import numpy as np

from pixmill.kernels.cuda.probe import Gpu

TURING, HOPPER = Gpu(0, "T4", 75, 64 << 10), Gpu(0, "H100", 90, 227 << 10)


def _memory(*_):
    return SimpleNamespace(data=SimpleNamespace(ptr=1 << 40))


@contextmanager
def dry_gpu(gpu):
    """Yields a function from a lowered chain and its samples' shapes to `{program: dynamic shared bytes}`."""
    launched = {}

    def note(program, entry, shared, gpu):
        launched[program] = shared
        return mock.Mock()

    cupy = mock.Mock(empty=_memory, zeros=_memory, asarray=_memory)
    cupy.cuda.runtime.getDevice.return_value = 0
    cuda = import_module("pixmill.kernels.cuda")
    with mock.patch.dict(sys.modules, cupy=cupy), mock.patch.dict(vars(cuda)):
        for name in [name for name in sys.modules if name.startswith(f"{cuda.__name__}.")]:
            if not name.endswith((".compiler", ".probe")):
                del sys.modules[name]
        runtime, passes = (import_module(f"{cuda.__name__}.{name}") for name in ("runtime", "passes"))
        runtime._function, runtime.find_gpus = note, lambda: [gpu]

        def programs(lowered, shapes):
            launched.clear()
            passes.run(lowered.plan, passes.Batch.empty(np.array(shapes)))
            return dict(launched)

        yield programs
