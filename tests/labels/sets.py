"""Small labelled sets, and labels moved without a run."""

import json
from collections import Counter

import numpy as np
from job.folders import noise, save

from pixmill.engine.chain import Chain
from pixmill.engine.samples import Samples, sample_seeds

WIDTH, HEIGHT = 100, 50


def motion_of(steps, width=WIDTH, height=HEIGHT):
    size = [1, height, width]
    samples = Samples(np.array([size]), 3, "image", sample_seeds(0, ["a"]))
    return Chain(steps).lower(samples).motions([size])[0]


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
