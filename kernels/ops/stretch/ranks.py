"""Finding the values at some ranks without sorting, or holding, them all."""

from collections.abc import Callable, Iterable

import numpy as np

from ...geometry import Array
from ...levels import DType


def values_at(ranks: Array, parts: Callable[[], Iterable[Array]]) -> Array:
    """Each round counts 16 more bits of the values that begin as a wanted one does."""
    dtype = next(iter(parts())).dtype
    bits = 8 * dtype.itemsize
    step, prefixes, left = min(bits, 16), [0] * len(ranks), ranks.tolist()
    for shift in range(bits - step, -1, -step):
        counts = {prefix: np.zeros(1 << step, np.int64) for prefix in prefixes}
        for part in parts():
            heads = _keys(part) >> shift
            for prefix, bins in counts.items():
                digits = heads if shift + step == bits else heads[heads >> step == prefix] % (1 << step)
                bins += np.bincount(digits, minlength=len(bins))
        for place, prefix in enumerate(prefixes):
            digit = int(counts[prefix].cumsum().searchsorted(left[place], "right"))
            prefixes[place] = prefix << step | digit
            left[place] -= counts[prefix][:digit].sum()
    return _values(np.array(prefixes, f"u{dtype.itemsize}"), dtype)


def _keys(values: Array) -> Array:
    """Unsigned integers that sort as the values do."""
    bits, sign = values.view(f"u{values.itemsize}"), 1 << 8 * values.itemsize - 1
    if values.dtype.kind == "f":
        return np.where(bits & sign, ~bits, bits | sign)
    return bits if values.dtype.kind == "u" else bits ^ sign


def _values(keys: Array, dtype: DType) -> Array:
    sign = 1 << 8 * keys.itemsize - 1
    if dtype.kind == "f":
        return np.where(keys & sign, keys ^ sign, ~keys).view(dtype)
    return (keys if dtype.kind == "u" else keys ^ sign).view(dtype)
