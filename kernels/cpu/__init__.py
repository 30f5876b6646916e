"""What the operations' CPU kernels share: the compiler, vectors, and the pass that loads and stores."""

from .counting import histogram
from .passes import reflect, run

__all__ = ["histogram", "reflect", "run"]
