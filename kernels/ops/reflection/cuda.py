"""Mirror points."""

import cupy
import numpy as np

from ...cuda.compiler import Program
from ...cuda.runtime import DeviceArray, launch
from . import Reflection

THREADS = 256


def reflect(stack: DeviceArray, reflection: Reflection) -> DeviceArray:
    """`[N, points, C]`, in one launch."""
    out = cupy.empty_like(stack)
    flags = np.packbits(reflection.columns, axis=-1, bitorder="little").ravel()
    own = cupy.asarray(flags) if len(flags) > 1 else np.uint64(0)
    counts = np.int64(stack.size), np.int64(stack.size // len(stack)), np.int32(stack.shape[-1])
    program, blocks = Program("ops/reflection/points.cu"), -(-stack.size // THREADS)
    centers = np.resize(reflection.center, 3)
    launch(program, "reflect", blocks, THREADS, stack, out, own, *counts, np.int32(flags[0]), *centers)
    return out
