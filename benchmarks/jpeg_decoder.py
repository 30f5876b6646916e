"""The GPU's JPEG decoder alone: one batch of files that are on the device, as a worker would send it."""

import statistics
import tempfile
from pathlib import Path

import cupy
import numpy as np
from make_corpus import make_corpus

from pixmill.engine.codecs.jpeg import read_header, read_jpeg
from pixmill.engine.codecs.picture import ReadOptions
from pixmill.kernels.cuda.jpeg.coding import CODING
from pixmill.kernels.cuda.jpeg.decoder.cuda import decode

BATCHES = {"small": 320, "progressive": 320, "large": 10}
REPEATS = 9


def milliseconds(files: list[bytes]) -> float:
    """The median for the batch. Its last result is compared with the CPU's."""
    codings = np.array([read_header(file).gpu_coding(len(file), ReadOptions()) for file in files], CODING)
    lengths, sizes = np.array(list(map(len, files))), 3 * codings["height"].astype(int) * codings["width"]
    coded, pixels = cupy.asarray(np.frombuffer(b"".join(files), np.uint8)), cupy.empty(sizes.sum(), np.uint8)
    addresses, targets = coded.data.ptr + lengths.cumsum() - lengths, pixels.data.ptr + sizes.cumsum() - sizes
    times = []
    for _ in range(REPEATS):
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        doubts = decode(addresses, lengths, codings, targets, channels=3)
        stop.record()
        stop.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, stop))
    expected = read_jpeg(files[-1], ReadOptions()).pixels.ravel()
    if doubts.get().any() or not np.array_equal(pixels[-len(expected) :].get(), expected):
        raise SystemExit("the GPU's pixels are not the CPU's")
    return statistics.median(times)


if __name__ == "__main__":
    for kind, count in BATCHES.items():
        with tempfile.TemporaryDirectory() as folder:
            make_corpus(Path(folder), count, kind)
            time = milliseconds([path.read_bytes() for path in sorted(Path(folder).rglob("*.jpg"))])
        print(f"{kind:<12}{count:4} files {time:6.2f} ms {1000 * count / time:9,.0f} a second", flush=True)
