"""Small sets in the current folder."""

from pathlib import Path

import numpy as np
from job.folders import noise, save
from PIL import Image


def scene(seed, scale=1):
    coarse = Image.fromarray(noise(seed, (6, 8, 3)))
    return np.asarray(coarse.resize((64 * scale, 48 * scale), Image.Resampling.BICUBIC))


def put(name, content):
    if isinstance(content, str):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    else:
        save(Path(name), content)


def pictures(folder):
    found = (path for path in Path(folder).rglob("[!.]*") if path.suffix in (".png", ".jpg"))
    return sorted(str(path.relative_to(folder)) for path in found)


def splits_in(folder):
    """Each picture's split, by its name within that."""
    pairs = [name.split("/", 1)[::-1] for name in pictures(folder)]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)
