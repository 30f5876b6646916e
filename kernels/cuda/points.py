"""Mirror points."""

import cupy
import numpy as np

from ..ops import Reflection
from .compiler import Program
from .runtime import DeviceArray, launch

THREADS = 256


def reflect(points: DeviceArray, reflection: Reflection) -> DeviceArray:
    out = cupy.empty_like(points)
    flipped = np.packbits(reflection.columns, bitorder="little")[0]
    counts = np.int64(points.size), np.int32(points.shape[-1]), np.int32(flipped)
    blocks = -(-points.size // THREADS)
    launch(
        Program("points.cu"),
        "reflect",
        blocks,
        THREADS,
        points,
        out,
        *counts,
        *np.resize(reflection.center, 3),
    )
    return out
