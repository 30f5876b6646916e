"""One request's way through the GPU, on the current stream: decode, compute, encode, and back."""

import threading
from functools import cache
from itertools import pairwise
from typing import Any

import cupy
import numpy as np

from ....kernels.cuda import passes, yuv
from ....kernels.cuda.batch import Batch, with_channels
from ....kernels.cuda.jpeg.decoder.cuda import decode
from ....kernels.cuda.jpeg.encoder.cuda import encode
from ....kernels.cuda.jpeg.encoder.image import image_table
from ....kernels.cuda.jpeg.encoder.template import Template
from ....kernels.cuda.runtime import DeviceArray, allocate, round_up
from ....kernels.geometry import Array
from ....kernels.ops import Mixing
from ...codecs.jpeg import encode_jpeg
from ..base import JpegSettings
from .arena import ALIGNMENT
from .requests import RESULT, Reply, Request
from .streams import Transfers

_queueing = threading.Lock()
"""NumPy lets go of the interpreter lock in most of its calls, and threads that trade it so often crawl."""


def serve_batch(request: Request, transfers: Transfers) -> Reply:
    with _queueing:
        marks = [_mark()]
        batch, doubts = _bring_in(request, transfers)
        marks.append(_mark())
        batch = passes.run(request.plan, batch)
        marks.append(_mark())
    memory, starts, lengths = _as_wanted(batch, request)
    transfers.download(memory, request.free_offset)
    marks.append(_mark())
    marks[-1].synchronize()
    is_decoded = np.ones(len(request.sources), bool)
    if doubts is not None:
        is_decoded[request.is_file] = ~doubts.get()
    results = np.empty(len(request.rows), RESULT)
    results["offset"], results["length"] = request.free_offset + starts, lengths
    results["is_decoded"] = is_decoded[request.rows]
    decoding, compute, out = (cupy.cuda.get_elapsed_time(*span) / 1000 for span in pairwise(marks))
    if isinstance(request.wanted, JpegSettings):
        return Reply(results, {"decode": decoding, "compute": compute, "encode": out})
    return Reply(results, {"decode": decoding, "compute": compute + out})


def _as_wanted(batch: Batch, request: Request) -> tuple[DeviceArray, Array | int, Array | int]:
    """The memory to bring back, with each result's start and length in it."""
    last = request.plan[-1]
    match request.wanted:
        case JpegSettings() as settings:
            images = image_table(batch.addresses, last.kept.size[:, -1] * last.channels, last.kept.size)
            memory, offsets = encode(images, _template(last.channels, settings))
            return memory, offsets[:-1], np.diff(offsets)
        case Mixing() as mixing:
            memory = yuv.from_rgb(batch.addresses[0], batch.shapes[0, :3].tolist(), mixing)
            return memory, 0, memory.nbytes
        case "histogram":
            memory = passes.histograms(batch)
            length = memory.nbytes // len(request.rows)
            return memory, np.arange(len(request.rows)) * length, length
    lengths = last.shapes.prod(axis=1) * last.dtype.itemsize
    return batch.memory, batch.addresses - batch.memory.data.ptr, lengths


def _mark() -> Any:
    event = cupy.cuda.Event(block=True)
    event.record()
    return event


def _bring_in(request: Request, transfers: Transfers) -> tuple[Batch, DeviceArray | None]:
    """The samples in device memory, and which of the files among them are in doubt."""
    sources, is_file, channels = request.sources, request.is_file, request.plan[0].load.channels
    files = sources[is_file]
    spans = round_up(files["size"].prod(axis=1) * channels, ALIGNMENT)
    # The sources lie side by side in the arena, so one copy brings them all. The decoded files follow.
    first, stop = sources["offset"].min(), (sources["offset"] + sources["length"]).max()
    copied = round_up(stop - first, ALIGNMENT)
    memory = allocate(copied + spans.sum())
    transfers.upload(first, memory[: stop - first])
    addresses = memory.data.ptr + sources["offset"] - first
    if request.from_yuv:
        pixels = yuv.to_rgb(addresses[0], sources["size"][0].tolist(), request.from_yuv)
        return Batch.of([pixels], request.origins), None
    coded = addresses[is_file]
    addresses[is_file] = memory.data.ptr + copied + spans.cumsum() - spans
    doubts = (
        decode(coded, files["length"], files["coding"], addresses[is_file], channels) if len(files) else None
    )
    shapes = with_channels(sources["size"][request.rows], channels)
    batch = Batch(
        memory, addresses[request.rows], shapes, request.plan[0].load.dtype, origins=request.origins
    )
    return batch, doubts


@cache
def _template(channels: int, settings: JpegSettings) -> Template:
    return Template.of(encode_jpeg(np.zeros((1, 1, channels), np.uint8), *settings))
