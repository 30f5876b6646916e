"""What every operation must say of itself. Nothing has a default, so that nothing can be forgotten."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from ..geometry import Array, Integers, Region, Triples

UINT8: np.dtype[Any] = np.dtype(np.uint8)
INTERLEAVED = (0, 1, 2, 3)


class Form(NamedTuple):
    """A ragged batch without its pixels."""

    sizes: Triples
    channels: int
    dtype: np.dtype[Any] = UINT8
    axes: tuple[int, ...] = INTERLEAVED
    """The order in which `(z, y, x, channel)` lie in memory."""

    def take(self, rows: Integers) -> "Form":
        return self._replace(sizes=self.sizes[rows])


class Op(ABC):
    """One kind of work on a whole ragged batch. Fields that differ by sample have a row for each."""

    @abstractmethod
    def result(self, given: Form) -> Form: ...

    @abstractmethod
    def reads(self, region: Region, source_size: Triples) -> Region:
        """The part of each source that `region` of its result depends on."""

    @abstractmethod
    def transform(self, sizes: Triples) -> Array:
        """`[N, 3, 3]`: where `(x, y, 1)` of a source goes. Pixel `i` spans `i` to `i + 1`."""

    @abstractmethod
    def picks(self, row: int, axis: int, length: int) -> Integers:
        """On an axis of that length, the pixel that each result pixel stands for; outside is padding."""

    @abstractmethod
    def take(self, rows: Integers) -> Self:
        """The same work for those samples, which may repeat."""


class InPlace(Op):
    """An operation that moves no pixel, and is the same for every sample."""

    def transform(self, sizes: Triples) -> Array:
        return np.broadcast_to(np.eye(3), (len(sizes), 3, 3))

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.arange(length)

    def take(self, rows: Integers) -> Self:
        return self


def scaled_and_shifted(scales: Array, shifts: Array) -> Array:
    """The transforms for a `(z, y, x)` row of each."""
    matrices = np.zeros((len(scales), 3, 3))
    matrices[:, (0, 1), (0, 1)] = scales[:, :0:-1]
    matrices[:, :2, 2] = shifts[:, :0:-1]
    matrices[:, 2, 2] = 1
    return matrices
