"""One request's way through the GPU, on the current stream: decode, compute, encode, and back."""

from functools import cache
from itertools import pairwise
from typing import Any

import cupy
import numpy as np

from ...kernels.cuda import passes
from ...kernels.cuda.batch import Batch
from ...kernels.cuda.equalize import histograms
from ...kernels.cuda.jpeg.encoder import Files, encode
from ...kernels.cuda.jpeg.image import image_table
from ...kernels.cuda.jpeg.template import Template
from ...kernels.cuda.runtime import allocate, round_up
from ...kernels.geometry import Array
from ..media.gpu_jpeg import GpuJpegDecoder
from ..media.jpeg import encode_jpeg
from .arena import ALIGNMENT
from .gpu_requests import JPEG, PIXELS, RAW, REFUSED, RESULT, Reply, Request
from .gpu_streams import Transfers


def serve_batch(request: Request, transfers: Transfers, decoder: GpuJpegDecoder | None) -> Reply:
    marks = [_mark()]
    batch, accepted = _bring_in(request, transfers, decoder)
    marks.append(_mark())
    batch = passes.run(request.plan, batch)
    marks.append(_mark())
    results = np.empty(len(accepted), RESULT)
    if request.counts_only:
        memory, form = histograms(batch), RAW
        results["length"] = memory.nbytes // len(results)
        starts = results["length"].cumsum() - results["length"]
    elif request.jpeg_quality is None:
        memory, form, starts = batch.memory, RAW, batch.addresses - batch.memory.data.ptr
        results["length"] = request.plan[-1].shapes.prod(axis=1) * request.plan[-1].dtype.itemsize
    else:
        memory, offsets = _encode(batch, request)
        form, starts, results["length"] = JPEG, offsets[:-1], np.diff(offsets)
    results["offset"], results["form"] = request.free_offset + starts, np.where(accepted, form, REFUSED)
    transfers.download(memory, request.free_offset)
    marks.append(_mark())
    marks[-1].synchronize()
    decode, compute, out = (cupy.cuda.get_elapsed_time(*span) / 1000 for span in pairwise(marks))
    if form == JPEG:
        return Reply(results, {"decode": decode, "compute": compute, "encode": out})
    return Reply(results, {"decode": decode, "compute": compute + out})


def _mark() -> Any:
    event = cupy.cuda.Event(block=True)
    event.record()
    return event


def _bring_in(request: Request, transfers: Transfers, decoder: GpuJpegDecoder | None) -> tuple[Batch, Array]:
    """The samples in device memory, and which of them are really there."""
    sources, channels = request.sources, request.plan[0].load.channels
    is_file = sources["orientation"] != PIXELS
    files, pixels = sources[is_file], sources[~is_file]
    spans = round_up(files["size"].prod(axis=1) * channels, ALIGNMENT)
    # The pixels lie side by side in the arena, so one copy brings them all. The decoded files follow.
    first = pixels["offset"].min(initial=request.free_offset)
    pixel_bytes = round_up(request.free_offset - first, ALIGNMENT)
    memory = allocate(pixel_bytes + spans.sum())
    addresses, accepted = memory.data.ptr + sources["offset"] - first, ~is_file
    if len(pixels):
        transfers.upload(first, memory[: request.free_offset - first])
    addresses[is_file] = memory.data.ptr + pixel_bytes + spans.cumsum() - spans
    if decoder:
        images = image_table(addresses[is_file], files["size"][:, -1] * channels, files["size"])
        on_host = transfers.address(0, first) + files["offset"]
        accepted[is_file] = decoder.decode(on_host, files["length"], files["orientation"], images, channels)
    return Batch.packed(memory, addresses, sources["size"], channels, request.origins), accepted


def _encode(batch: Batch, request: Request) -> Files:
    last = request.plan[-1]
    images = image_table(batch.addresses, last.kept.size[:, -1] * last.channels, last.kept.size)
    return encode(images, _template(last.channels, request.jpeg_quality))


@cache
def _template(channels: int, quality: int) -> Template:
    return Template.of(encode_jpeg(np.zeros((1, 1, channels), np.uint8), quality))
