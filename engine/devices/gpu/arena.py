"""Memory that a worker shares with its parent, so that pixels and files cross without a pipe."""

import mmap
import os

import numpy as np

from ....kernels.geometry import Array
from ...storage.scratch import nameless_file

ALIGNMENT = 256
_GROWTH = 16 << 20


class Arena:
    """A nameless file that either side may grow. The two take turns, so nothing is locked.

    Growing maps the file afresh. Views made before stay valid, and show the same bytes.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = nameless_file() if descriptor is None else descriptor
        self.memory: Array = np.empty(0, np.uint8)
        """All of the current mapping; another object after each growth."""

    def view(self, offset: int, length: int) -> Array:
        """Those bytes, growing the arena to hold them."""
        end = offset + length
        if end > len(self.memory):
            size = os.fstat(self.descriptor).st_size
            if end > size:
                size = -(-max(end, size * 3 // 2) // _GROWTH) * _GROWTH
                os.ftruncate(self.descriptor, size)
            self.memory = np.frombuffer(mmap.mmap(self.descriptor, size), np.uint8)
        return self.memory[offset:end]

    def close(self) -> None:
        self.memory = np.empty(0, np.uint8)
        os.close(self.descriptor)


def aligned(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT
