"""JPEG files decoded on the GPU, by its hardware decoder or else by nvJPEG's CUDA kernels.

They get only files whose header says `suits_gpu`. Both accept damaged ones, which jpeg/audit.cu finds.
"""

import ctypes
import struct
import threading
from contextlib import suppress
from functools import cache

import numpy as np

from ...kernels.cuda.jpeg.image import image_table
from ...kernels.cuda.probe import Gpu, find_gpus
from ...kernels.geometry import Array
from .nvimgcodec import CUDA_BACKEND, HARDWARE_BACKEND, Decoder, Library, Unavailable

_THREADS = {HARDWARE_BACKEND: 2, CUDA_BACKEND: 8}
"""By backend, the best first. For the hardware, threads only parse headers."""
_ENGINES = {80: 5, 90: 7, 100: 7}
"""By architecture. nvJPEG would tell, but only after the work has been shared out."""
_VIDEO_DECODER = struct.Struct("=3Q2iQ16x2Q24x3Q56x")
"""CUVIDDECODECREATEINFO, of which the other fields are zero."""


def jpeg_engines(gpu: Gpu | None) -> int:
    """The hardware decodes a batch in rounds of so many files, and a part of a round takes as long."""
    return _ENGINES.get(gpu.architecture, 1) if gpu else 1


class GpuJpegDecoder:
    """Works on one batch at a time. Only `decode` needs CuPy, so it can be opened while that is imported."""

    def __init__(self, library: Library, device: int, backend: int) -> None:
        self._decoder = Decoder(library, device, backend, _THREADS[backend])
        self._is_hardware = backend == HARDWARE_BACKEND
        self._busy = threading.Lock()

    def decode(
        self, addresses: Array, lengths: Array, orientations: Array, images: Array, channels: int
    ) -> Array:
        """Queue the files at host `addresses` on the current stream, upright, into a table of IMAGE.

        Returns which were accepted. The files must stay in place until the stream is done.
        """
        import cupy

        from ...kernels.cuda.jpeg.turn import turn
        from ...kernels.cuda.runtime import allocate, round_up

        # Turning is left to a kernel, so that one reading of the EXIF data serves both devices.
        is_turned = orientations != 1
        stored = images.copy()
        if is_turned.any():
            sizes = np.column_stack([images["height"], images["width"]]).astype(np.int64)
            sizes = np.where(orientations[:, None] >= 5, sizes[:, ::-1], sizes)[is_turned]
            spans = round_up(sizes.prod(axis=1) * channels, 256)
            scratch = allocate(spans.sum())
            starts = scratch.data.ptr + spans.cumsum() - spans
            stored[is_turned] = image_table(starts, sizes[:, 1] * channels, sizes)
        # A lone file is asked for twice: alone it would take a way through nvJPEG that is slow to load.
        order = [0, 0] if self._is_hardware and len(images) == 1 else slice(None)
        stream = cupy.cuda.get_current_stream().ptr
        with self._busy:
            accepted = self._decoder.decode(addresses[order], lengths[order], stored[order], channels, stream)
        if not self._is_hardware:  # its threads report a file before they make our stream wait for theirs
            cupy.cuda.runtime.deviceSynchronize()
        if is_turned.any():
            turn(stored[is_turned], images[is_turned], orientations[is_turned], channels)
        return accepted[: len(images)]


@cache
def _library(gpu: Gpu) -> Library:
    if gpu.architecture in _ENGINES:
        _hold_video_driver()
    return Library()


def _hold_video_driver() -> None:
    """Open a tiny video decoder, for good.

    nvJPEG reaches the hardware through the video driver, which takes half a second to shut down whenever its
    last user leaves. nvImageCodec comes and goes three times before it decodes a file.
    """
    size, surfaces, h264, chroma_420, prefer_hardware = (256, 256), 1, 4, 1, 4
    settings = _VIDEO_DECODER.pack(*size, surfaces, h264, chroma_420, prefer_hardware, *size, *size, surfaces)
    with suppress(OSError):
        ctypes.CDLL("libnvcuvid.so.1").cuvidCreateDecoder(ctypes.byref(ctypes.c_void_p()), settings)


@cache
def open_decoder(device: int) -> GpuJpegDecoder | None:
    """The device's decoder, if nvImageCodec has one. The device's context must be current."""
    for backend in _THREADS:
        with suppress(Unavailable):
            return GpuJpegDecoder(_library(find_gpus()[device]), device, backend)
    return None
