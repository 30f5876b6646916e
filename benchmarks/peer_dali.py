"""The jobs of folders.py that DALI can do, as a program around it. It decodes JPEG with the GPU's engine.

python benchmarks/peer_dali.py JOB SRC DST
"""

import os
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types

JOB, SRC, DST = sys.argv[1:]
QUALITY, CROP = 90, (224, 224)
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
BOX = np.full((5, 5), 1 / 25, np.float32)
CORES = len(os.sched_getaffinity(0))
BATCH = 256 if JOB in ("train", "tensor") else 25
ENCODER = {"train": "cpu", "tensor": None, "photos": "cpu", "full": "gpu"}[JOB]
"""The quicker for each job, of OpenCV on threads and nvImageCodec."""


def filtered(images: Any, kernel: np.ndarray) -> Any:
    return fn.filter(images, types.Constant(kernel, device="gpu"))


def full(images: Any) -> Any:
    return filtered(fn.equalize(images), BOX)


def train(images: Any) -> Any:
    return fn.crop(full(fn.resize(images, resize_shorter=256)), crop=CROP)


def tensor(images: Any) -> Any:
    small = fn.resize(images, resize_shorter=256)
    return fn.crop_mirror_normalize(small, crop=CROP, mean=MEAN, std=STD, dtype=types.FLOAT16)


def photos(images: Any) -> Any:
    return filtered(fn.resize(images, resize_longer=1024), SHARPEN)


def save_row(number: int, row: Any) -> None:
    os.pwrite(pack_file, np.asarray(row).data, pack.offset + number * pack[0].nbytes)


def save_pixels(number: int, image: Any) -> None:
    cv2.imwrite(str(targets[number]), np.asarray(image), [cv2.IMWRITE_JPEG_QUALITY, QUALITY])


def save_file(number: int, file: Any) -> None:
    targets[number].write_bytes(file)


def save_each(numbers: range, results: list[Any], batch: Any) -> None:
    """`batch` owns the results' memory."""
    for number, result in zip(numbers, results, strict=True):
        save(number, result)


files = sorted(map(str, Path(SRC).rglob("*.jpg")))
targets = [Path(DST + file.removeprefix(SRC)) for file in files]
for folder in {target.parent for target in targets}:
    folder.mkdir(parents=True, exist_ok=True)

if ENCODER == "gpu":
    from nvidia import nvimgcodec

    encoder, save = nvimgcodec.Encoder(), save_file
    settings = nvimgcodec.EncodeParams(nvimgcodec.QualityType.QUALITY, QUALITY)
elif ENCODER == "cpu":
    import cv2

    cv2.setNumThreads(1)
    save = save_pixels
else:
    pack = np.lib.format.open_memmap(f"{DST}/all.npy", "w+", np.float16, (len(files), 3, *CROP))
    pack_file, save = os.open(f"{DST}/all.npy", os.O_WRONLY), save_row

with Pipeline(BATCH, CORES // 2, device_id=0, exec_dynamic=True) as pipeline:
    order = types.BGR if ENCODER == "cpu" else types.RGB
    coded, _ = fn.readers.file(files=files)
    decoded = fn.decoders.image(coded, device="mixed", output_type=order, hw_decoder_load=0.9)
    made = {steps.__name__: steps for steps in (train, tensor, photos, full)}[JOB](decoded)
    pipeline.set_outputs(made if ENCODER == "gpu" else made.cpu())

saving = deque[Future[None]]()
share = BATCH if ENCODER == "gpu" else max(BATCH // CORES, 1)
with ThreadPoolExecutor(CORES) as threads:
    for first in range(0, len(files), BATCH):
        (batch,) = pipeline.run()
        numbers = range(len(files))[first : first + BATCH]
        results = [batch[place] for place in range(len(numbers))]
        if ENCODER == "gpu":
            results, batch = encoder.encode(nvimgcodec.as_images(results), ".jpg", params=settings), None
        for start in range(0, len(numbers), share):
            part = slice(start, start + share)
            saving.append(threads.submit(save_each, numbers[part], results[part], batch))
        while len(saving) > 2 * CORES:
            saving.popleft().result()
    for each in saving:
        each.result()
