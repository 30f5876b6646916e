"""The parent's side of a request: the only code of a run that touches the GPU."""

import threading
import time

import numpy as np

from ...kernels.cuda.probe import Gpu
from ..backends import GpuBackend
from .arena import Arena, aligned
from .gpu_requests import RAW, RESULT, Abilities, Reply, Request

REQUEST_BYTES = 450_000_000


class GpuService:
    def __init__(self, gpu: Gpu, decode_jpeg: bool) -> None:
        """Runs on a background thread. `decode_jpeg` is false where no request will bring a JPEG file."""
        import cupy

        self._cupy, self._gpu, self._backend = cupy, gpu, GpuBackend(gpu)
        self._turn = threading.Lock()
        free, _ = cupy.cuda.Device(gpu.index).mem_info
        self.abilities = Abilities(False, False, min(REQUEST_BYTES, free // 8), free)

    def serve(self, request: Request, arena: Arena) -> Reply:
        with self._turn, self._cupy.cuda.Device(self._gpu.index):
            try:
                return self._serve(request, arena)
            except self._cupy.cuda.memory.OutOfMemoryError:
                return Reply(None)

    def _serve(self, request: Request, arena: Arena) -> Reply:
        start = time.perf_counter()
        samples = [
            arena.view(offset, length).reshape(*size, -1) for offset, length, size, _ in request.sources
        ]
        arrays = self._backend.run(request.plan, self._backend.receive(samples), request.origins)
        results, offset = np.empty(len(arrays), RESULT), request.free_offset
        for index, array in enumerate(arrays):
            array.get(out=arena.view(offset, array.nbytes).view(array.dtype).reshape(array.shape))
            results[index] = offset, array.nbytes, RAW
            offset += aligned(array.nbytes)
        return Reply(results, {"compute": time.perf_counter() - start})
