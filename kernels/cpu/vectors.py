"""Runs of neighbouring values, which the processor works on at once.

Arithmetic on them is in int32, or in float32 if either side is a float, and a comparison gives 0 or 1.
The bodies here define the functions; `instructions.py` gives the compiler the same as vector instructions.
"""

from typing import Any

import numpy as np

from ..geometry import Array

VECTOR = 64
"""How many values a vector holds."""


def full(value: Any) -> Array:
    return np.full(VECTOR, value, np.float32 if isinstance(value, float | np.floating) else np.int32)


def load(array: Array, at: int) -> Array:
    """The values from flat index `at` on, with zeros past the array's end."""
    vector, values = full(array.dtype.type(0)), array.reshape(-1)[at : at + VECTOR]
    vector[: len(values)] = values
    return vector


def store(array: Array, at: int, vector: Array) -> None:
    """Write as many values as fit from flat index `at` on. For uint8 they are clamped, then `rounded`."""
    target = array.reshape(-1)[at : at + VECTOR]
    target[:] = (rounded(vector.clip(0, 255)) if array.dtype == np.uint8 else vector)[: len(target)]


def rounded(vector: Array) -> Array:
    """To the nearest integer, with ties to even."""
    return np.asarray(np.rint(vector), np.int32)


def interleave(evens: Array, odds: Array) -> tuple[Array, Array]:
    """`abcd` and `ABCD` give `aAbB` and `cCdD`."""
    both = np.column_stack([evens, odds]).reshape(-1)
    return both[:VECTOR], both[VECTOR:]


def deinterleave(first: Array, second: Array) -> tuple[Array, Array]:
    both = np.concatenate([first, second])
    return both[::2], both[1::2]
