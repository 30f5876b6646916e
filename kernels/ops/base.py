"""What every operation must say of itself. Only the fast kernels are optional."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..geometry import Array, Integers, Part, Region, Triples, Z
from ..levels import UINT8, DType

if TYPE_CHECKING:
    from ..cuda.work import Share, Work

INTERLEAVED = (0, 1, 2, 3)
_BLOCK_VALUES = 1 << 16

Parts: TypeAlias = Callable[[], Iterable[Array]]
"""Gives all the pixels of a sample in some pieces, as often as it is called."""


class Form(NamedTuple):
    """A ragged batch without its pixels."""

    sizes: Triples
    channels: int
    dtype: DType = UINT8
    axes: tuple[int, ...] = INTERLEAVED
    """The order in which `(z, y, x, channel)` lie in memory."""

    def take(self, rows: Integers) -> "Form":
        return self._replace(sizes=self.sizes[rows])


class Unwrapped(NamedTuple):
    """`ops` give the same result on a source whose ends hold so many planes from its other end."""

    before: int
    after: int
    ops: tuple["Op", ...]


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
        """`[N, 4, 4]`: where `(x, y, z, 1)` of a source goes. Pixel `i` spans `i` to `i + 1`."""

    @abstractmethod
    def picks(self, row: int, axis: int, length: int) -> Integers:
        """On an axis of that length, the pixel that each result pixel stands for; outside is padding."""

    @abstractmethod
    def take(self, rows: Integers) -> Self:
        """The same work for those samples, which may repeat."""

    @property
    def keeps_levels(self) -> bool:
        """Whether a value means what it did, so that a file's calibration still holds for it."""
        return False

    @property
    def picked_channels(self) -> tuple[int, ...] | None:
        """The source's channel behind each of the result's, if they change places."""
        return None

    @property
    def has_byte_kernel(self) -> bool:
        """Whether a GPU computes it on uint8 between load.cuh and store.cuh, which apply tables."""
        return False

    @property
    def measures(self) -> bool:
        """Whether a GPU first reads the source apart from load.cuh, for a mean or a histogram."""
        return False

    @property
    def varies_by_plane(self) -> bool:
        """Whether equal planes give other results at other depths, so that a clip must be counted."""
        return False

    def unwrapped(self, given: Form) -> Unwrapped | None:
        """If it reads across from one end of its one sample's depth to the other, which no slab can hold."""
        return None

    def only_for(self, chosen: NDArray[np.bool_], given: Form) -> Self | None:
        """With values that leave the other samples as they are. Unlike a `Sometimes`, that still fuses."""
        return None

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """`region` of one result. `source` holds the part that it reads of a sample of `size`."""
        sample = np.zeros((*size, source.pixels.shape[-1]), source.pixels.dtype)
        Part(sample, np.zeros_like(size))[source.region][...] = source.pixels
        result = self.formula(sample, row)
        form = self.take(np.array([row])).result(Form(size[None], sample.shape[-1], sample.dtype))
        if (result.shape, result.dtype) != ((*form.sizes[0], form.channels), form.dtype):
            raise TypeError(f"the formula of {type(self).__name__} does not give what its `result` says")
        return Part(result, np.zeros_like(size))[region]

    def on_gpu(self, work: "Work", share: "Share") -> None:
        """Queue the kernels for `work`, which has a job for each of the share's rows."""
        raise NotImplementedError(f"{type(self).__name__} has no GPU kernel; run it on the CPU")


class InPlace(Op):
    """An operation that moves no pixel, and is the same for every sample."""

    def transform(self, sizes: Triples) -> Array:
        return np.broadcast_to(np.eye(4), (len(sizes), 4, 4))

    def picks(self, row: int, axis: int, length: int) -> Integers:
        return np.arange(length)

    def take(self, rows: Integers) -> Self:
        return self

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """Only the planes that it reads go through the formula, as a clip may be endless."""
        first: Triples = np.array([source.origin[Z], 0, 0])
        size = np.array([len(source.pixels), *size[1:]])
        return super().on_cpu(Part(source.pixels, source.origin - first), size, region - first, row)


class Pointwise(InPlace):
    """Each result depends on one pixel."""

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        """The formula, on so few pixels at a time that its wide values stay in the cache."""
        channels, dtype = source.pixels.shape[-1], source.pixels.dtype
        pixels, step = source[region].reshape(1, 1, -1, channels), max(_BLOCK_VALUES // channels, 1)
        form = self.result(Form(size[None], channels, dtype))
        out = np.empty((*pixels.shape[:3], form.channels), form.dtype)
        for start in range(0, pixels.shape[2], step):
            out[:, :, start : start + step] = self.formula(pixels[:, :, start : start + step], row)
        return out.reshape(*region.size, form.channels)


class Measuring(InPlace):
    """Looks at all of a sample, or of each plane, and then treats each pixel by what it has found."""

    per_plane: bool

    @abstractmethod
    def measured(self, pixels: Array) -> Pointwise:
        """What it does to these pixels, if it is of one sample. This defines its bytes."""

    @abstractmethod
    def measured_in(self, parts: Parts) -> Pointwise:
        """The same, quickly and without holding all the pixels."""

    @property
    def measures(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        own, groups = self.take(np.array([row])), sample[:, None] if self.per_plane else [sample]
        return np.concatenate([own.measured(pixels).formula(pixels, 0) for pixels in groups])

    def reads(self, region: Region, source_size: Triples) -> Region:
        return region.where([self.per_plane, False, False], Region.whole(source_size))

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        own = self.take(np.array([row]))

        def on(part: Part, region: Region) -> Array:
            return own.measured_in(lambda: part.pixels).on_cpu(part, size, region, 0)

        if not self.per_plane or len(source.pixels) == 1:
            return on(source, region)
        planes = enumerate(source.pixels[:, None])
        parts = (Part(plane, np.add(source.origin, (z, 0, 0))) for z, plane in planes)
        return np.concatenate([on(part, region & part.region) for part in parts])


def of_rows(values: Array, rows: Any, axes: int) -> Array:
    """Values with so many axes serve all samples. With one more in front, each has its own."""
    return values if values.ndim == axes else np.asarray(values[rows])


def scaled_and_shifted(scales: Array, shifts: Array) -> Array:
    """The transforms for a `(z, y, x)` row of each."""
    matrices = np.zeros((len(scales), 4, 4))
    matrices[:, (0, 1, 2), (0, 1, 2)] = scales[:, ::-1]
    matrices[:, :3, 3] = shifts[:, ::-1]
    matrices[:, 3, 3] = 1
    return matrices
