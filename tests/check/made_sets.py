"""Sets to check."""

import numpy as np
from job.folders import save
from PIL import Image

from pixmill.engine.inspect.check.findings import check_set
from pixmill.engine.job.pools.inline import InlinePool
from pixmill.engine.job.summary import Observer
from pixmill.engine.options import Options


def check(src, html=None, device="cpu", **options):
    options = Options.of({"device": device, "workers": 1, **options})
    return check_set(str(src), options, Observer(), html and str(html), lambda it: InlinePool(it, 2))


def texture(seed, width=200, height=150):
    """With detail at every scale, as a photograph has."""
    random, total = np.random.default_rng(seed), np.zeros((height, width, 3))
    for cells in (4, 16, 64, 128):
        layer = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
        total += np.asarray(layer.resize((width, height), Image.Resampling.BICUBIC))
    return (total / 2 - 128).clip(0, 255).astype(np.uint8)


def textures(folder, *names):
    for seed, name in enumerate(names):
        save(folder / name, texture(seed))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def named(found, groups):
    return sorted(sorted(found.names[index] for index in group) for group in groups)


def outliers(found):
    return {key: sorted(found.names[index] for index in it.under) for key, it in found.outliers.items()}


def faults(found):
    return [(each.source, each.error) for each in found.label_faults]
