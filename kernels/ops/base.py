"""What every operation must say of itself. Only the fast kernels are optional."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ..geometry import Array, Integers, Part, Region, Triples, Z

if TYPE_CHECKING:
    from ..cuda.work import Share, Work

UINT8: np.dtype[Any] = np.dtype(np.uint8)
PIXEL_TYPES = tuple(map(np.dtype, ("uint8", "int8", "uint16", "int16", "int32", "float16", "float32")))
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
    def formula(self, sample: Array, row: int) -> Array:
        """The result for the whole `[D, H, W, C]` sample of that row. This defines every kernel's bytes."""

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

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """`region` of one result. `source` holds the part that it reads of a sample of `size`."""
        sample = np.zeros((*size, source.pixels.shape[-1]), source.pixels.dtype)
        Part(sample, np.zeros_like(size))[source.region][...] = source.pixels
        result = self.formula(sample, row)
        form = self.take(np.array([row])).result(Form(size[None], sample.shape[-1]))
        if (result.shape, result.dtype) != ((*form.sizes[0], form.channels), form.dtype):
            raise TypeError(f"the formula of {type(self).__name__} does not give what its `result` says")
        return Part(result, np.zeros_like(size))[region]

    def on_gpu(self, work: "Work", share: "Share") -> None:
        """Queue the kernels for `work`, which has a job for each of the share's rows."""
        raise NotImplementedError(f"{type(self).__name__} has no GPU kernel; run it on the CPU")


class InPlace(Op):
    """An operation that moves no pixel, and is the same for every sample."""

    def transform(self, sizes: Triples) -> Array:
        return np.broadcast_to(np.eye(3), (len(sizes), 3, 3))

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.arange(length)

    def take(self, rows: Integers) -> Self:
        return self

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """Only the planes that it reads go through the formula, as a clip may be endless."""
        first: Triples = np.array([source.origin[Z], 0, 0])
        size = np.array([len(source.pixels), *size[1:]])
        return super().on_cpu(Part(source.pixels, source.origin - first), size, region - first, row)


def scaled_and_shifted(scales: Array, shifts: Array) -> Array:
    """The transforms for a `(z, y, x)` row of each."""
    matrices = np.zeros((len(scales), 3, 3))
    matrices[:, (0, 1), (0, 1)] = scales[:, :0:-1]
    matrices[:, :2, 2] = shifts[:, :0:-1]
    matrices[:, 2, 2] = 1
    return matrices


def store(values: Array, dtype: np.dtype[Any]) -> Array:
    """Convert real values: integers round to nearest with ties to even, and saturate."""
    if dtype.kind != "f":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):
        return values.astype(dtype)
