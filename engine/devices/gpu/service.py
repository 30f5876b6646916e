"""The parent's side of a request: the only code of a run that touches the GPU."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from threading import Event

from ....kernels.cuda.probe import Gpu
from ...codecs.gpu_jpeg import jpeg_engines, open_decoder
from ...codecs.nvimgcodec import library_folder
from ..base import Abilities
from .arena import Arena
from .requests import PIXELS, Reply, Request

STREAMS = 3
"""Enough for one batch to decode while a second is computed and a third is copied out."""
REQUEST_BYTES = 350_000_000
GROWTH = 3.5
"""The device memory that a request needs for each byte of its pixels: input, result and coefficients."""

_BLOCKING_WAITS = 4  # CU_CTX_SCHED_BLOCKING_SYNC


class GpuService:
    def __init__(self, gpu: Gpu, decode_jpeg: bool, jpeg_ahead: Event) -> None:
        """The decoder is slow to open, so it waits for the first JPEG file or for word of one."""
        self._decodes = decode_jpeg and bool(library_folder())
        # The context and the decoder are opened by C code, while Python imports CuPy and workers read files.
        background = ThreadPoolExecutor(1)
        self._decoder = cache(partial(background.submit, open_decoder, gpu.index))
        context = background.submit(_make_context, gpu)
        background.submit(lambda: self.expect_jpeg() if jpeg_ahead.is_set() else None)
        import cupy

        from .batches import serve_batch
        from .streams import Transfers, Workspaces

        context.result()
        self._serve_batch = serve_batch
        self._device = cupy.cuda.Device(gpu.index)
        self._device.use()
        free, _ = self._device.mem_info
        request_bytes = min(REQUEST_BYTES, int(free / (STREAMS + 1) / GROWTH))
        self.abilities = Abilities(self._decodes, request_bytes, jpeg_engines(gpu))
        self._workspaces = Workspaces(STREAMS, int(GROWTH * request_bytes))
        self._transfers = cache(Transfers)

    def expect_jpeg(self) -> None:
        if self._decodes:
            self._decoder()

    def serve(self, request: Request, arena: Arena) -> Reply:
        """A sample that does not fit beside other workers' batches cannot be halved, so it is tried alone."""
        self._device.use()
        pixel_bytes = max(request.source_bytes, request.result_bytes)
        transfers = self._transfers(arena)
        transfers.address(request.free_offset, request.likely_reply_bytes)  # grows while it holds no stream
        decoder = None if (request.sources["orientation"] == PIXELS).all() else self._decoder().result()
        for alone in (False, True) if len(request.rows) == 1 else (False,):
            with suppress(MemoryError), self._workspaces.turn(int(GROWTH * pixel_bytes), alone):
                return self._serve_batch(request, transfers, decoder)
        return Reply(None)


def _make_context(gpu: Gpu) -> None:
    """Make current the context that CuPy will use, with waits that leave their cores to the workers."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxSetFlags_v2(gpu.index, _BLOCKING_WAITS)
    if status := driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu.index):
        raise RuntimeError(f"the driver makes no context (status {status})")
    driver.cuCtxSetCurrent(context)
