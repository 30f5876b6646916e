"""Devices for a Pipeline, which takes arrays from host or GPU, and hands back the same kind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...kernels.cuda.probe import Gpu
from ...kernels.geometry import Triples
from ...kernels.ops import Reflection
from ...kernels.plan import Plan
from ..errors import PixmillError
from .base import Device, Wanted

_DLPACK_CUDA = (2, 13)  # device and managed memory


class CpuArrays(Device):
    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            yield
        except MemoryError as error:
            raise PixmillError(f"out of memory: {error}") from None

    def receive(self, array: Any) -> Any:
        if _is_on_gpu(array):
            raise PixmillError(
                "the samples are on the GPU, but the pipeline runs on the CPU; use device='gpu'"
            )
        return _on_host(array)

    def hand_back(self, result: Any, given: Any) -> Any:
        return result

    def run(
        self, plan: Plan, samples: Sequence[Any], wanted: Wanted = "pixels", origins: Triples | None = None
    ) -> list[Any]:
        from ...kernels.cpu import run

        return run(plan, samples, origins)

    def run_stacked(self, plan: Plan, batch: Any) -> Any:
        return np.stack(self.run(plan, batch))

    def reflect(self, points: Any, reflection: Reflection) -> Any:
        return reflection.on_stack(points)


class GpuArrays(Device):
    """Computes on the caller's current stream, without waiting for it."""

    def __init__(self, gpu: Gpu) -> None:
        import cupy

        from ...kernels.cuda import batch, passes

        self._cupy, self._gpu, self._batch, self._passes = cupy, gpu, batch.Batch, passes

    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            with self._cupy.cuda.Device(self._gpu.index):
                yield
        except self._cupy.cuda.memory.OutOfMemoryError as error:
            raise PixmillError(f"the GPU is out of memory; pass fewer or smaller samples ({error})") from None

    def receive(self, array: Any) -> Any:
        if not _is_on_gpu(array):
            return self._cupy.asarray(np.asarray(_on_host(array), order="C"))
        if not isinstance(array, self._cupy.ndarray):
            array = self._cupy.from_dlpack(array)
        if array.device.id != self._gpu.index:
            raise PixmillError(
                f"a sample is on gpu:{array.device.id}, but the pipeline on gpu:{self._gpu.index}"
            )
        return array

    def hand_back(self, result: Any, given: Any) -> Any:
        return result if _is_on_gpu(given) else result.get()

    def run(
        self, plan: Plan, samples: Sequence[Any], wanted: Wanted = "pixels", origins: Triples | None = None
    ) -> list[Any]:
        samples = list(map(self._cupy.ascontiguousarray, samples))
        return self._passes.run(plan, self._batch.of(samples, origins)).arrays()

    def run_stacked(self, plan: Plan, batch: Any) -> Any:
        stack = self._batch.of_stack(self._cupy.ascontiguousarray(batch))
        return self._passes.run(plan, stack, alignment=1).stack()

    def reflect(self, points: Any, reflection: Reflection) -> Any:
        return self._passes.reflect(self._cupy.ascontiguousarray(points), reflection)


def _on_host(array: Any) -> Any:
    if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
        return np.from_dlpack(array)
    try:
        array = np.asarray(array)
    except ValueError:
        raise PixmillError("a sample's rows differ in length; each sample must be one array") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA
