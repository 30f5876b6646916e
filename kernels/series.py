"""Logarithms and powers in float32, from sums and products alone: libraries differ in the last bit.

Each takes arrays, and single numbers in a compiled loop. cuda/series.cuh does the same operations.
"""

from typing import Any

import numpy as np

_LOG2 = tuple(
    map(
        np.float32,
        (-0.14275974, 0.23265257, -0.24927182, 0.28728887, -0.36022517, 0.4809167, -0.72135293, 1.442695),
    )
)
_EXP2 = tuple(
    map(np.float32, (0.00015453632, 0.0013390875, 0.009618081, 0.05550357, 0.2402265, 0.6931472, 1))
)
_ROOT_OF_HALF = 0x3F3504F3
_ONE, _SMALLEST = np.float32(1), np.finfo(np.float32).smallest_normal
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = np.float32(-126), np.float32(126)


def polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    """The highest power comes first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def log2(x: Any) -> Any:
    """Of a positive, normal number, to within 5e-7."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - _ROOT_OF_HALF) >> 23
    rest = np.int32(bits - (exponent << 23)).view(np.float32) - _ONE
    return polynomial(_LOG2, rest) * rest + np.float32(np.int32(exponent))


def power(x: Any, exponent: Any) -> Any:
    """`|x| ** exponent`, with the sign of `x`."""
    size = np.abs(np.float32(x))
    logarithm = np.minimum(np.maximum(log2(size) * exponent, _LOWEST_EXPONENT), _HIGHEST_EXPONENT)
    whole = np.rint(logarithm)
    scale = np.int32(np.int32(whole) + 127 << 23).view(np.float32)
    return np.copysign(polynomial(_EXP2, logarithm - whole) * scale * np.float32(size >= _SMALLEST), x)
