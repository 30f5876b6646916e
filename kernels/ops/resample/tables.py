"""The GPU's tables of weights, which footprints.cu computes."""

import numpy as np

from ...cuda.compiler import Program
from ...cuda.runtime import DeviceArray, allocate, launch, upload
from ...cuda.work import C_TYPES
from ...geometry import Integers
from ...levels import DType
from ...resampling import RADII, Method

_ENTRY_BYTES, _THREADS = 16, 256

AXIS = np.dtype([("table", "i8"), ("length", "i4"), ("target", "i4"), ("start", "i4"), ("outputs", "i4")])


def most_taps(method: Method, length: Integers, target: Integers) -> Integers:
    return np.minimum(2 * RADII[method] * np.maximum(length / target, 1) + 2, length).astype(np.int64)


def tables_of(
    method: Method, weight: DType, length: Integers, target: Integers, start: Integers, outputs: Integers
) -> tuple[DeviceArray, Integers]:
    """The tables of footprint.cuh, and the address of each."""
    groups = -(-most_taps(method, length, target) * weight.itemsize // _ENTRY_BYTES)
    spans = (1 + groups) * outputs * _ENTRY_BYTES
    tables = allocate(spans.sum())
    addresses = tables.data.ptr + spans.cumsum() - spans
    _memory, (axes,) = upload(np.rec.fromarrays([addresses, length, target, start, outputs], dtype=AXIS))
    constants = {"METHOD": method.upper(), "RADIUS": str(RADII[method]), "Weight": C_TYPES[weight.name]}
    launch(Program.of("ops/resample/footprints.cu", **constants), "footprints", len(spans), _THREADS, axes)
    return tables, addresses
