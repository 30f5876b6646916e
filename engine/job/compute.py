"""How a task runs a plan: in its own process on the CPU, or through its lane on the GPU."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ...kernels.geometry import Array, Triples, X, Y, Z
from ...kernels.ops import Mixing
from ...kernels.plan import Plan
from ..backends import CpuBackend
from ..devices.gpu.arena import Arena, aligned
from ..devices.gpu.requests import JPEG, PIXELS, REFUSED, SOURCE, Abilities, JpegSettings, Reply, Request
from ..timers import Timers


class StagedJpeg(NamedTuple):
    """A file for the GPU to decode."""

    offset: int
    length: int
    size: tuple[int, int, int]
    orientation: int


Result: TypeAlias = Array | memoryview | None
"""Pixels as `plan[-1].shapes`, a JPEG file, or None for a StagedJpeg that the GPU refused."""


class Compute(Protocol):
    """`run` raises MemoryError if the batch does not fit. Its results last until the next call."""

    gpu: Abilities | None
    host_bytes: int
    """How many bytes of pixels are worth gathering for one call."""

    def room(self, shape: tuple[int, ...]) -> Array:
        """Memory to fill, and then to pass to `run` as its only sample without a copy."""

    def run(
        self,
        plan: Plan,
        samples: Sequence[Array | StagedJpeg],
        origins: Triples | None = None,
        jpeg: JpegSettings | None = None,
    ) -> Sequence[Result]:
        """`samples` are uint8 `[D, H, W, C]`. Only with `jpeg` may a result be a JPEG file."""

    def histograms(self, plan: Plan, samples: Sequence[Array | StagedJpeg]) -> list[Array | None]:
        """The int64 `[C, 256]` counts of the plan's interleaved uint8 results, which outlast later calls."""


class CpuCompute:
    gpu: Abilities | None = None
    host_bytes = 8 << 20

    def __init__(self, timers: Timers) -> None:
        self._timers = timers

    @cached_property
    def _backend(self) -> CpuBackend:
        return CpuBackend()

    def room(self, shape: tuple[int, ...]) -> Array:
        return np.empty(shape, np.uint8)

    def run(
        self,
        plan: Plan,
        samples: Sequence[Array | StagedJpeg],
        origins: Triples | None = None,
        jpeg: JpegSettings | None = None,
    ) -> Sequence[Result]:
        backend = self._backend
        with self._timers("compute"):
            return backend.run(plan, samples, origins)

    def histograms(self, plan: Plan, samples: Sequence[Array | StagedJpeg]) -> list[Array | None]:
        from ...kernels.cpu import histogram

        backend = self._backend
        with self._timers("compute"):
            return list(map(histogram, backend.run(plan, samples)))


class GpuCompute:
    host_bytes = 32 << 20

    def __init__(self, timers: Timers, gpu: Abilities, arena: Arena, ask: Callable[[Request], Reply]) -> None:
        self.gpu: Abilities | None = gpu
        self._timers, self._arena, self._ask = timers, arena, ask
        self._staged = 0

    def stage(self, file: bytes) -> int:
        """Put a file in the arena until `unstage`, and return its offset."""
        offset = self._staged
        self._arena.view(offset, len(file)).data[:] = file
        self._staged += aligned(len(file))
        return offset

    def unstage(self) -> None:
        self._staged = 0

    def room(self, shape: tuple[int, ...]) -> Array:
        return self._arena.view(self._staged, math.prod(shape)).reshape(shape)

    def run(
        self,
        plan: Plan,
        samples: Sequence[Array | StagedJpeg],
        origins: Triples | None = None,
        jpeg: JpegSettings | None = None,
    ) -> Sequence[Result]:
        rows = self._request(plan, samples, origins, jpeg)
        dtype, shapes = plan[-1].dtype, plan[-1].shapes.tolist()
        return [self._result(row, dtype, shape) for row, shape in zip(rows, shapes, strict=True)]

    def run_frames(
        self, plan: Plan, frames: Array, origins: Triples, from_yuv: Mixing | None, to_yuv: Mixing | None
    ) -> Array:
        """`run` on one sample. With a Mixing, it or its result is packed 4:2:0: `[F, H * 3 / 2, W]`."""
        sources, free_offset = self._place([frames])
        if from_yuv:
            sources["size"][0, Y] = frames.shape[Y] * 2 // 3
        request = Request(plan, sources, origins, None, free_offset, from_yuv=from_yuv, to_yuv=to_yuv)
        [(offset, length, _)], shape = self._send(request), plan[-1].shapes[0].tolist()
        if to_yuv:
            shape = shape[Z], -1, shape[X]
        return self._arena.view(offset, length).view(plan[-1].dtype).reshape(shape)

    def histograms(self, plan: Plan, samples: Sequence[Array | StagedJpeg]) -> list[Array | None]:
        return [
            None
            if form == REFUSED
            else self._arena.view(offset, length).view(np.int64).reshape(-1, 256).copy()
            for offset, length, form in self._request(plan, samples, counts_only=True)
        ]

    def _request(
        self,
        plan: Plan,
        samples: Sequence[Array | StagedJpeg],
        origins: Triples | None = None,
        jpeg: JpegSettings | None = None,
        counts_only: bool = False,
    ) -> list[tuple[int, int, int]]:
        with self._timers("compute"):
            sources, free_offset = self._place(samples)
        return self._send(Request(plan, sources, origins, jpeg, free_offset, counts_only))

    def _send(self, request: Request) -> list[tuple[int, int, int]]:
        """Each sample's RESULT."""
        with self._timers("compute"):
            for each in request.plan:  # cached, so worked out here, not under the parent's interpreter lock
                each.reads, each.shapes  # noqa: B018
        reply = self._ask(request)
        self._timers.add(reply.seconds)
        if reply.results is None:
            raise MemoryError("the GPU is out of memory")
        return list(reply.results.tolist())

    def _place(self, samples: Sequence[Array | StagedJpeg]) -> tuple[Array, int]:
        rows, offset = [], self._staged
        for sample in samples:
            if isinstance(sample, StagedJpeg):
                rows.append(tuple(sample))
                continue
            # NumPy skips this for a sample that lies there already.
            self._arena.view(offset, sample.nbytes).reshape(sample.shape)[...] = sample
            rows.append((offset, sample.nbytes, sample.shape[:3], PIXELS))
            offset += aligned(sample.nbytes)
        return np.array(rows, SOURCE), offset

    def _result(self, row: tuple[int, int, int], dtype: np.dtype[Any], shape: list[int]) -> Result:
        offset, length, form = row
        if form == REFUSED:
            return None
        data = self._arena.view(offset, length)
        return data.data if form == JPEG else data.view(dtype).reshape(shape)
