"""The GPU as a worker's device: samples go into the arena, and a request to the parent."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....kernels.geometry import Array, Integers, Triples
from ....kernels.ops import Mixing
from ....kernels.plan import Plan
from ...timers import Timers
from ..base import Abilities, Computed, Device, JpegSettings, Sample, StagedJpeg, Wanted, Yuv420
from .arena import Arena, aligned
from .requests import PIXELS, SOURCE, Reply, Request


class SharedGpu(Device):
    host_bytes = 32 << 20

    def __init__(
        self, timers: Timers, abilities: Abilities, arena: Arena, ask: Callable[[Request], Reply]
    ) -> None:
        self.abilities, self._timers, self._arena, self._ask = abilities, timers, arena, ask
        self._staged = 0

    def stage(self, file: bytes) -> int:
        offset = self._staged
        self._arena.view(offset, len(file)).data[:] = file
        self._staged += aligned(len(file))
        return offset

    def unstage(self) -> None:
        self._staged = 0

    def room(self, shape: tuple[int, ...]) -> Array:
        return self._arena.view(self._staged, math.prod(shape)).reshape(shape)

    def run(
        self, plan: Plan, samples: Sequence[Any], wanted: Wanted = "pixels", origins: Triples | None = None
    ) -> list[Computed]:
        with self._timers("compute"):
            distinct, rows = _distinct(samples)
            sources, free_offset = self._place(distinct)
            for each in plan:  # cached, so worked out here, not under the parent's interpreter lock
                each.reads, each.shapes  # noqa: B018
        from_yuv = distinct[0].mixing if isinstance(distinct[0], Yuv420) else None
        reply = self._ask(Request(plan, sources, rows, origins, from_yuv, wanted, free_offset))
        self._timers.add(reply.seconds)
        if reply.results is None:
            raise MemoryError("the GPU is out of memory")
        dtype = plan[-1].dtype
        return [
            _as(wanted, self._arena.view(offset, length), dtype, shape) if is_decoded else None
            for (offset, length, is_decoded), shape in zip(
                reply.results.tolist(), plan[-1].shapes.tolist(), strict=True
            )
        ]

    def _place(self, samples: Sequence[Sample]) -> tuple[Array, int]:
        """A SOURCE for each, and where the arena is free."""
        sources: list[tuple[Any, ...]] = []
        offset = self._staged
        for sample in samples:
            if isinstance(sample, StagedJpeg):
                sources.append((sample.offset, sample.length, (1, *sample.coding.size), sample.coding))
                continue
            array = sample.frames if isinstance(sample, Yuv420) else sample
            depth, height, width = array.shape[:3]
            size = depth, height * 2 // 3 if isinstance(sample, Yuv420) else height, width
            # NumPy skips this for a sample that lies there already.
            self._arena.view(offset, array.nbytes).view(array.dtype).reshape(array.shape)[...] = array
            sources.append((offset, array.nbytes, size, PIXELS))
            offset += aligned(array.nbytes)
        return np.array(sources, SOURCE), offset


def _distinct(samples: Sequence[Sample]) -> tuple[list[Sample], Integers]:
    """Each object once, and for each of `samples` its place among them."""
    distinct = {id(sample): sample for sample in samples}
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), np.array([places[id(sample)] for sample in samples])


def _as(wanted: Wanted, data: Array, dtype: np.dtype[Any], shape: list[int]) -> Array | memoryview:
    match wanted:
        case JpegSettings():
            return data.data
        case Mixing():
            frames, _, width, _ = shape
            return data.reshape(frames, -1, width)
        case "histogram":
            return data.view(np.int64).reshape(-1, 256)
    return data.view(dtype).reshape(shape)
