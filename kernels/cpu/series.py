"""The functions of `kernels/series.py`, for compiled loops."""

from .. import series
from .jit import inlined

polynomial, log2, power = inlined(series.polynomial), inlined(series.log2), inlined(series.power)
