"""Small labelled sets, and labels moved without a run."""

import json
from collections import Counter

import numpy as np
from job.folders import noise, save

from pixmill.engine.batch import Batch, Rows, sample_seeds
from pixmill.engine.chain import Chain
from pixmill.kernels.ops import Form

WIDTH, HEIGHT = 100, 50


def motion_of(steps, width=WIDTH, height=HEIGHT):
    batch = Batch.of("image", Form(np.array([[1, height, width]]), 3), Rows.of(sample_seeds(0, ["a"])))
    return Chain(steps).apply(batch).motions[0]


def move(label, steps):
    tally = Counter()
    return label.moved(motion_of(steps), tally).encoded(), +tally


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def images(folder, *names):
    for seed, name in enumerate(names):
        save(folder / name, noise(seed, (HEIGHT, WIDTH, 3)))


def rows_of(text):
    return [[float(value) for value in line.split()] for line in text.splitlines()]


def coco_file(path, names, annotations=(), **fields):
    entries = [
        {"id": n, "file_name": name, "width": WIDTH, "height": HEIGHT} for n, name in enumerate(names, 1)
    ]
    return put(path, json.dumps({"images": entries, "annotations": list(annotations), **fields}))
