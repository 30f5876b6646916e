"""Unsigned integers that sort as values of any type do. -0 comes before 0."""

import numpy as np

from .geometry import Array
from .levels import DType


def keys_of(values: Array) -> Array:
    bits, sign = values.view(f"u{values.itemsize}"), 1 << 8 * values.itemsize - 1
    if values.dtype.kind == "f":
        return np.where(bits & sign, ~bits, bits | sign)
    return bits if values.dtype.kind == "u" else bits ^ sign


def values_of(keys: Array, dtype: DType) -> Array:
    sign = 1 << 8 * keys.itemsize - 1
    if dtype.kind == "f":
        return np.where(keys & sign, keys ^ sign, ~keys).view(dtype)
    return (keys if dtype.kind == "u" else keys ^ sign).view(dtype)
