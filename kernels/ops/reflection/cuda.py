"""Mirror points."""

import cupy
import numpy as np

from ...cuda.compiler import Program
from ...cuda.runtime import DeviceArray, launch
from . import Reflection

THREADS = 256


def reflect(points: DeviceArray, reflection: Reflection) -> DeviceArray:
    out = cupy.empty_like(points)
    flipped = np.packbits(reflection.columns, bitorder="little")[0]
    counts = np.int64(points.size), np.int32(points.shape[-1]), np.int32(flipped)
    program, blocks = Program("ops/reflection/points.cu"), -(-points.size // THREADS)
    launch(program, "reflect", blocks, THREADS, points, out, *counts, *np.resize(reflection.center, 3))
    return out
