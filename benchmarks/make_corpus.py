"""A seeded folder of pictures that compress as photographs do.

python benchmarks/make_corpus.py FOLDER COUNT small|large|aerial|deep
"""

import argparse
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from PIL import Image

QUALITIES = {"small": 95, "large": 90, "aerial": 90}
"""Small is like ImageNet, about 500x375 and 74 kB. Large is like a phone, 4000x3000 and 3.4 MB.

Aerial is large, as a YOLO set with 200 small boxes in each picture.
"""
DEEP_SIDE = 2048
"""Deep is like a microscope: uncompressed grey TIFF, with 12 bits of data in 16."""
PATCH = 250
CLASSES = 20
BOXES = 200


@cache
def photographs() -> list[np.ndarray]:
    from skimage import data

    return [
        load() for load in (data.astronaut, data.coffee, data.chelsea, data.rocket, data.immunohistochemistry)
    ]


def picture(random: np.random.Generator, width: int, height: int) -> np.ndarray:
    """A mosaic of patches from scikit-image's photographs, as uint8 `[H, W, 3]`."""
    mosaic = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, PATCH):
        for left in range(0, width, PATCH):
            patch = mosaic[top : top + PATCH, left : left + PATCH]
            source = photographs()[random.integers(len(photographs()))]
            y, x = (random.integers(source.shape[axis] - patch.shape[axis]) for axis in (0, 1))
            patch[...] = source[y : y + patch.shape[0], x : x + patch.shape[1]]
    return mosaic


def write_file(folder: Path, kind: str, number: int) -> None:
    random, size = np.random.default_rng([0, number]), (4000, 3000)
    if kind == "small":
        short = int(random.integers(300, 420))
        size = (500, short) if random.random() < 0.75 else (short, 500)
    path = folder / f"class{number % CLASSES:02}" / f"{number:06}.jpg"
    if kind == "aerial":
        path = folder / "images" / path.name
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "deep":
        green = picture(random, DEEP_SIDE, DEEP_SIDE)[..., 1].astype(np.uint16)
        Image.fromarray(16 * green + random.integers(0, 16, green.shape, np.uint16)).save(
            path.with_suffix(".tif")
        )
        return
    Image.fromarray(picture(random, *size)).save(path, quality=QUALITIES[kind])
    if kind == "aerial":
        (folder / "labels").mkdir(exist_ok=True)
        rows = (f"0 {x:.5f} {y:.5f} 0.01 0.012\n" for x, y in random.uniform(0.02, 0.98, (BOXES, 2)))
        (folder / "labels" / f"{path.stem}.txt").write_text("".join(rows))


def make_corpus(folder: Path, count: int, kind: str) -> None:
    photographs()  # loaded once, for every forked process
    with Pool() as pool:
        pool.map(partial(write_file, folder, kind), range(count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("kind", choices=[*QUALITIES, "deep"])
    make_corpus(**vars(parser.parse_args()))
