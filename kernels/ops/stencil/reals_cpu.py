"""The passes of a correlation in real arithmetic."""

import numpy as np

from ...cpu.jit import Constant, compiled
from ...cpu.vectors import STORED_TYPES, VECTOR, full, known, load, store
from ...geometry import Array
from ...levels import store as stored
from ...weights import Kernel


def apply(kernel: Kernel, centre: Array | None, values: Array, channels: int, out: Array) -> None:
    """`values` are rows of floats with their border. A `centre` stands in for the taps that are NaN."""
    real = values.dtype
    for taps in kernel.passes:
        extent = np.array(taps.weights.shape)
        _, lines, pitch = values.shape
        strides = np.array([lines * pitch, pitch, channels])
        shape = values.shape - (extent - 1) * (1, 1, channels)
        is_direct = taps is kernel.passes[-1] and out.flags.c_contiguous and out.dtype in STORED_TYPES
        result = out if is_direct else np.empty(shape, real)
        _correlate(
            values,
            taps.weights.astype(real).ravel(),
            np.array([taps.divisor], real),
            strides @ np.indices(taps.weights.shape).reshape(3, -1),
            Constant(centre is not None),
            0 if centre is None else int(strides @ np.where(extent > 1, centre, 0)),
            result,
        )
        values = result
    if values is not out:
        out[...] = stored(values, out.dtype)


@compiled
def _correlate(
    values: Array,
    weights: Array,
    divisor: Array,
    offsets: Array,
    skips_nan: int,
    centre: int,
    out: Array,
) -> None:
    """What spills over a row's end is overwritten by the next row."""
    _, lines, pitch = values.shape
    depth, height, width = out.shape
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, VECTOR):
                at, total = (z * lines + y) * pitch + x, full(weights.dtype.type(0))
                for tap in range(len(weights)):
                    found = load(values, at + offsets[tap])
                    if skips_nan:
                        found = known(found, load(values, at + centre))
                    total += full(weights[tap]) * found
                store(out, (z * height + y) * width + x, total if divisor[0] == 1 else total / divisor[0])
