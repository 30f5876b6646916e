"""Finding the values at some ranks without sorting, or holding, them all."""

from collections.abc import Callable, Iterable

import numpy as np

from ...geometry import Array
from ...keys import keys_of, values_of


def values_at(ranks: Array, parts: Callable[[], Iterable[Array]]) -> Array:
    """Each round counts 16 more bits of the values that begin as a wanted one does."""
    dtype = next(iter(parts())).dtype
    bits = 8 * dtype.itemsize
    step, prefixes, left = min(bits, 16), [0] * len(ranks), ranks.tolist()
    for shift in range(bits - step, -1, -step):
        counts = {prefix: np.zeros(1 << step, np.int64) for prefix in prefixes}
        for part in parts():
            heads = keys_of(part) >> shift
            for prefix, bins in counts.items():
                digits = heads if shift + step == bits else heads[heads >> step == prefix] % (1 << step)
                bins += np.bincount(digits, minlength=len(bins))
        for place, prefix in enumerate(prefixes):
            digit = int(counts[prefix].cumsum().searchsorted(left[place], "right"))
            prefixes[place] = prefix << step | digit
            left[place] -= counts[prefix][:digit].sum()
    return values_of(np.array(prefixes, f"u{dtype.itemsize}"), dtype)
