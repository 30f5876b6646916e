"""Samples in device memory, described by tables so that no Python runs for each one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cupy
import numpy as np

from ..geometry import Integers, Triples
from ..ops import INTERLEAVED, UINT8
from .runtime import DeviceArray, allocate, round_up

ALIGNMENT = 256


@dataclass(frozen=True, eq=False)
class Grid:
    """Where each sample's values lie: value `(z, y, x, c)` is at `corners + strides @ (z, y, x, c)`."""

    corners: Integers
    strides: Integers

    def __getitem__(self, samples: Any) -> "Grid":
        return Grid(self.corners[samples], self.strides[samples])

    def at(self, position: Triples) -> "Grid":
        """The same memory, counted from `position`."""
        return Grid(self.corners + (self.strides[:, :3] * position).sum(axis=1), self.strides)

    def at_channel(self, channel: int) -> "Grid":
        return Grid(self.corners + self.strides[:, 3] * channel, self.strides)

    def mirrored(self, flip: Any, size: Triples) -> "Grid":
        """The same box of `size`, with the flagged axes running backwards."""
        strides = self.strides.copy()
        strides[:, :3] *= np.where(flip, -1, 1)
        return Grid(self.at(np.where(flip, size - 1, 0)).corners, strides)


@dataclass(frozen=True, eq=False)
class Batch:
    """Each sample is one contiguous array at `addresses`, which `memory` keeps alive."""

    memory: Any
    addresses: Integers
    shapes: Integers
    """`[samples, 4]`: the axes `(z, y, x, channel)`, in the order `axes`."""
    dtype: np.dtype[Any] = UINT8
    axes: tuple[int, ...] = INTERLEAVED
    origins: Triples | None = None
    """Where each array begins in its sample, if it is only a part."""

    @classmethod
    def of(cls, samples: Sequence[DeviceArray], origins: Triples | None = None) -> Self:
        addresses = np.array([sample.data.ptr for sample in samples], np.int64)
        return cls(
            samples,
            addresses,
            np.array([sample.shape for sample in samples]),
            samples[0].dtype,
            origins=origins,
        )

    @classmethod
    def of_stack(cls, stack: DeviceArray) -> Self:
        addresses = stack.data.ptr + np.arange(len(stack)) * (stack.nbytes // len(stack))
        return cls(stack, addresses, np.tile(stack.shape[1:], (len(stack), 1)), stack.dtype)

    @classmethod
    def empty(
        cls,
        shapes: Integers,
        dtype: np.dtype[Any] = UINT8,
        axes: tuple[int, ...] = INTERLEAVED,
        origins: Triples | None = None,
        alignment: int = ALIGNMENT,
    ) -> Self:
        spans = round_up(shapes.prod(axis=1) * dtype.itemsize, alignment)
        memory = allocate(spans.sum())
        return cls(memory, memory.data.ptr + spans.cumsum() - spans, shapes, dtype, axes, origins)

    @property
    def grid(self) -> Grid:
        strides = np.full_like(self.shapes, self.dtype.itemsize)
        strides[:, self.axes[:3]] *= self.shapes[:, :0:-1].cumprod(axis=1)[:, ::-1]
        grid = Grid(self.addresses, strides)
        return grid if self.origins is None else grid.at(-self.origins)

    def arrays(self) -> list[DeviceArray]:
        """Views of a batch that `empty` made."""
        start = self.memory.data
        places = zip(self.shapes.tolist(), (self.addresses - start.ptr).tolist(), strict=True)
        return [cupy.ndarray(shape, self.dtype, start + offset) for shape, offset in places]

    def stack(self) -> DeviceArray:
        """One view of a batch of equal shapes that `empty` made without gaps."""
        return self.memory.view(self.dtype).reshape(len(self.shapes), *self.shapes[0].tolist())


def with_channels(sizes: Triples, channels: int) -> Integers:
    return np.column_stack([sizes, np.full(len(sizes), channels)])
