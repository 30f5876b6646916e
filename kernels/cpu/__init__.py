"""The reference: plain loops that read like the formulas, compiled by Numba."""

from .passes import reflect, run
from .tones import equalizing_table, histogram

__all__ = ["equalizing_table", "histogram", "reflect", "run"]
