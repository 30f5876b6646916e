"""The reference: plain loops that read like the formulas, compiled by Numba."""

from .passes import reflect, run

__all__ = ["reflect", "run"]
