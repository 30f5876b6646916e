"""What the operations' CPU kernels share: the compiler, vectors, and the pass that loads and stores."""

from ..ops.equalize import equalizing_table
from .counting import histogram
from .passes import reflect, run

__all__ = ["equalizing_table", "histogram", "reflect", "run"]
