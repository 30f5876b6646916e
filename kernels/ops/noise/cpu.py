"""Noise, in a loop that the compiler turns into vectors."""

import numpy as np

from ...cpu import series  # noqa: F401
from ...cpu.jit import Constant, compiled, inlined, rows
from ...cpu.vectors import loadable, narrowed
from ...geometry import Array, Triples
from . import normal, row_key, scrambled

for shared in scrambled, row_key, normal:
    inlined(shared)


def with_noise(pixels: Array, corner: Triples, terms: Array) -> Array:
    front, top, left = corner.tolist()
    values = rows(loadable(pixels))
    out, is_whole = np.empty_like(values), Constant(pixels.dtype.kind != "f")
    _add(values, front, top, left * pixels.shape[-1], terms, is_whole, out)
    return narrowed(out, pixels.dtype).reshape(pixels.shape)


@compiled
def _add(values: Array, front: int, top: int, left: int, terms: Array, is_whole: int, out: Array) -> None:
    sigma, low, high, key = terms[0].sigma, terms[0].format[1], terms[0].format[2], terms[0].key
    for z in range(len(values)):
        for y in range(values.shape[1]):
            first, second = row_key(key[0], key[1], front + z, top + y)
            line, results = values[z, y], out[z, y]
            for x in range(len(line)):
                value = type(sigma)(line[x]) + normal(first, second, left + x) * sigma
                results[x] = np.rint(min(max(value, low), high)) if is_whole else value
