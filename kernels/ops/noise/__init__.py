from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...geometry import Array, Triples
from ...levels import store
from ...pixel_format import PixelFormat
from ...series import log2, polynomial
from ..retouch import Retouch, records

_QUANTILE = tuple(
    map(np.float32, (-0.00032032284, 0.006888596, -0.06185305, 0.30203298, -0.8806327, 2.795889, -2.1615438))
)
"""In `sqrt(1 - log2(t))`: how far from the mean the outermost share `t` of a normal curve begins."""
_ONE, _STEP = np.float32(1), np.float32(2**-24)


@dataclass(frozen=True, eq=False)
class Noise(Retouch):
    """Add normal noise. Each value's is a hash of the sample's key and its own place, so no state is kept."""

    @classmethod
    def of(cls, format: PixelFormat, sigma: Array, keys: Array) -> Self:
        """`keys` has 64 bits for each sample."""
        halves = np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.uint32)
        return cls(format, records(format, len(keys), sigma=sigma.astype(format.real), key=halves))

    @property
    def keeps_levels(self) -> bool:
        return True

    @property
    def varies_by_plane(self) -> bool:
        return True

    def changed(self, sample: Array, terms: Any) -> Array:
        depth, height, width, channels = sample.shape
        z, y, index = np.indices((depth, height, width * channels), np.uint32, sparse=True)
        first, second = terms["key"]
        noise = normal(*row_key(first, second, z, y), index).reshape(sample.shape)
        with np.errstate(over="ignore"):
            values = sample.astype(self.format.real) + noise * terms["sigma"]
        if sample.dtype.kind != "f":
            values = values.clip(*self.format.limits)
        return self.format.protect(store(values, sample.dtype), sample)

    def changed_on_cpu(self, pixels: Array, corner: Triples, terms: Array) -> Array:
        from .cpu import with_noise

        return self.format.protect(with_noise(pixels, corner, terms), pixels)


# These take arrays, and single numbers in a compiled loop, which would widen them but for each `uint32`.


def scrambled(bits: Any) -> Any:
    """MurmurHash3's last step, which spreads each bit over all."""
    bits = np.uint32(bits)
    bits = np.uint32((bits ^ bits >> 16) * 0x85EBCA6B)
    bits = np.uint32((bits ^ bits >> 13) * 0xC2B2AE35)
    return np.uint32(bits ^ bits >> 16)


def row_key(first: Any, second: Any, z: Any, y: Any) -> tuple[Any, Any]:
    return scrambled(scrambled(first ^ z) + y), scrambled(scrambled(second + z) ^ y)


def normal(first: Any, second: Any, index: Any) -> Any:
    """For that value of the row with this key. It is within 0.0005 of a true quantile, and at most 5.4."""
    bits = scrambled(scrambled(first + index) ^ second)
    tail = np.float32(np.int32(bits >> 8 | 1)) * _STEP
    sign = np.float32(np.int32(bits << 1 & 2)) - _ONE
    return polynomial(_QUANTILE, np.sqrt(_ONE - log2(tail))) * sign
