"""Runs of neighbouring values, which the processor works on at once.

Arithmetic on them is in int32, in float32 if either side is a float, or in float64 if that is what it began
with. A comparison gives 0 or 1.
The bodies here define the functions; `instructions.py` gives the compiler the same as vector instructions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import levels
from ..geometry import Array

VECTOR = 64
"""How many values a vector holds."""
STORED_TYPES = (levels.UINT8, levels.UINT16, levels.FLOAT32, levels.FLOAT64)
"""Those that `store` converts floats to."""


def loadable(pixels: Array) -> Array:
    """Numba has no float16."""
    return pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels


def narrowed(values: Array, dtype: levels.DType) -> Array:
    """What was made `loadable`, in its own type again."""
    if values.dtype == dtype:
        return values
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def full(value: Any) -> Array:
    return np.full(VECTOR, value, type(value) if isinstance(value, np.floating) else np.int32)


def load(array: Array, at: int) -> Array:
    """The values from flat index `at` on, with zeros past the array's end."""
    vector, values = full(array.dtype.type(0)), array.reshape(-1)[at : at + VECTOR]
    vector[: len(values)] = values
    return vector


def prefetch(array: Array, at: int) -> None:
    """A hint that a flat index, which may lie outside, will soon be read."""


def store(array: Array, at: int, vector: Array) -> None:
    """Write as many values as fit from flat index `at` on, converted as `levels.store` does."""
    target = array.reshape(-1)[at : at + VECTOR]
    target[:] = levels.store(vector, array.dtype)[: len(target)]


def copy(source: Array, start: int, target: Array, at: int, count: int) -> None:
    """So many values from one flat index to another, in a single move if the count is a Constant."""
    target.reshape(-1)[at : at + count] = source.reshape(-1)[start : start + count]


def known(vector: Array, otherwise: Array) -> Array:
    """With the other's values in place of NaN."""
    return np.where(np.isnan(vector), otherwise, vector)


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


def lower(first: Array, second: Array) -> Array:
    """Of unsigned integers, whose type stays. So it does in all that follow."""
    return np.asarray(np.minimum(first, second))


def higher(first: Array, second: Array) -> Array:
    return np.asarray(np.maximum(first, second))


def tallied(counts: Array, values: Array, limits: Array) -> Array:
    """One more where a value is below its limit."""
    return np.asarray(counts + (values < limits))


def sorted_loads(array: Array, at: int, offsets: Array, count: int) -> Sequence[Array]:
    """The vectors at the first `count` offsets from `at`, sorted place by place. `count` is a Length.

    Nothing is checked: memory that is the caller's must reach that far.
    """
    return list(np.sort([load(array, at + offset) for offset in offsets[:count]], axis=0))


def middle(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """The median of two sorted runs together; of two in the middle, the higher."""
    return np.asarray(np.sort([*first, *second], axis=0)[(len(first) + len(second)) // 2])
