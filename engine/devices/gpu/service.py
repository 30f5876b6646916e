"""The parent's side of a request: the only code of a run that touches the GPU."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from ....kernels.cuda.probe import Gpu
from ..base import Abilities
from .arena import Arena
from .requests import Reply, Request

STREAMS = 4
"""Decoding leaves most of a GPU idle, so two batches decode while one is computed and one is copied out."""
REQUEST_BYTES = 300_000_000
GROWTH = 3.5
"""The device memory that a request needs for each byte of its pixels: input, result and coefficients."""

_BLOCKING_WAITS = 4  # CU_CTX_SCHED_BLOCKING_SYNC


class GpuService:
    def __init__(self, gpu: Gpu) -> None:
        # The driver makes the context while Python imports CuPy.
        context = ThreadPoolExecutor(1).submit(_make_context, gpu)
        import cupy

        from .batches import serve_batch
        from .streams import Transfers, Workspaces

        context.result()
        self._serve_batch = serve_batch
        self._device = cupy.cuda.Device(gpu.index)
        self._device.use()
        free, _ = self._device.mem_info
        request_bytes = min(REQUEST_BYTES, int(free / (STREAMS + 1) / GROWTH))
        self.abilities = Abilities(request_bytes)
        self._workspaces = Workspaces(STREAMS, int(GROWTH * request_bytes))
        self._transfers = cache(Transfers)

    def serve(self, request: Request, arena: Arena) -> Reply:
        """A sample that does not fit beside other workers' batches cannot be halved, so it is tried alone."""
        self._device.use()
        pixel_bytes = max(request.source_bytes, request.result_bytes)
        transfers = self._transfers(arena)
        transfers.address(request.free_offset, request.likely_reply_bytes)  # grows while it holds no stream
        for alone in (False, True) if len(request.rows) == 1 else (False,):
            with suppress(MemoryError), self._workspaces.turn(int(GROWTH * pixel_bytes), alone):
                return self._serve_batch(request, transfers)
        return Reply(None)


def _make_context(gpu: Gpu) -> None:
    """Make the context that CuPy will use, with waits that leave their cores to the workers."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxSetFlags_v2(gpu.index, _BLOCKING_WAITS)
    if status := driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu.index):
        raise RuntimeError(f"the driver makes no context (status {status})")
