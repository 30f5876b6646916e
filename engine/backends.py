"""The two ways to run a plan on arrays, behind one face. Each imports its libraries on first use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from ..kernels.cuda.probe import Gpu
from ..kernels.geometry import Triples
from ..kernels.ops import Reflection
from ..kernels.plan import Plan
from .devices.choice import Device
from .errors import PixmillError

_DLPACK_CUDA = (2, 13)  # device and managed memory


class CpuBackend:
    def __init__(self) -> None:
        from ..kernels import cpu

        self._kernels = cpu

    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            yield
        except MemoryError as error:
            raise PixmillError(f"out of memory: {error}") from None

    def receive(self, arrays: Sequence[Any]) -> list[Any]:
        if any(map(_is_on_gpu, arrays)):
            raise PixmillError(
                "the samples are on the GPU, but the pipeline runs on the CPU; use device='gpu'"
            )
        return [np.asarray(array) for array in arrays]

    def hand_back(self, results: list[Any], given: Sequence[Any]) -> list[Any]:
        return results

    def run(self, plan: Plan, samples: Sequence[Any], origins: Triples | None = None) -> list[Any]:
        return self._kernels.run(plan, samples, origins)

    def run_stacked(self, plan: Plan, batch: Any) -> Any:
        return np.stack(self.run(plan, batch))

    def reflect(self, points: Any, reflection: Reflection) -> Any:
        return self._kernels.reflect(points, reflection)


class GpuBackend:
    def __init__(self, gpu: Gpu) -> None:
        import cupy

        from ..kernels.cuda import batch, passes

        self._cupy, self._gpu = cupy, gpu
        self._batch, self._passes = batch.Batch, passes

    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            with self._cupy.cuda.Device(self._gpu.index):
                yield
        except self._cupy.cuda.memory.OutOfMemoryError as error:
            raise PixmillError(f"the GPU is out of memory; pass fewer or smaller samples ({error})") from None

    def receive(self, arrays: Sequence[Any]) -> list[Any]:
        return [self._cupy.ascontiguousarray(self._on_device(array)) for array in arrays]

    def _on_device(self, array: Any) -> Any:
        if not _is_on_gpu(array):
            return self._cupy.asarray(np.asarray(array, order="C"))
        if not isinstance(array, self._cupy.ndarray):
            array = self._cupy.from_dlpack(array)
        if array.device.id != self._gpu.index:
            raise PixmillError(
                f"a sample is on gpu:{array.device.id}, but the pipeline on gpu:{self._gpu.index}"
            )
        return array

    def hand_back(self, results: list[Any], given: Sequence[Any]) -> list[Any]:
        return [
            result if _is_on_gpu(array) else result.get()
            for result, array in zip(results, given, strict=True)
        ]

    def run(self, plan: Plan, samples: Sequence[Any], origins: Triples | None = None) -> list[Any]:
        return self._passes.run(plan, self._batch.of(samples, origins)).arrays()

    def run_stacked(self, plan: Plan, batch: Any) -> Any:
        return self._passes.run(plan, self._batch.of_stack(batch), alignment=1).stack()

    def reflect(self, points: Any, reflection: Reflection) -> Any:
        return self._passes.reflect(points, reflection)


Backend: TypeAlias = CpuBackend | GpuBackend


def open_backend(device: Device) -> Backend:
    return GpuBackend(device.gpu) if device.gpu else CpuBackend()


def _is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA
