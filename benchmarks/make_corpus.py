"""A seeded folder of pictures that compress as photographs do.

python benchmarks/make_corpus.py FOLDER COUNT KIND
"""

import argparse
import shutil
from collections.abc import Callable
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

PATCH = 250
CLASSES = 20
BOXES = 200
DIFFERENT_CLIPS = 16


@cache
def photographs() -> list[np.ndarray]:
    from skimage import data

    return [
        load() for load in (data.astronaut, data.coffee, data.chelsea, data.rocket, data.immunohistochemistry)
    ]


def picture(random: Generator, width: int, height: int) -> np.ndarray:
    """A mosaic of patches from scikit-image's photographs, as uint8 `[H, W, 3]`."""
    mosaic = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, PATCH):
        for left in range(0, width, PATCH):
            patch = mosaic[top : top + PATCH, left : left + PATCH]
            source = photographs()[random.integers(len(photographs()))]
            y, x = (random.integers(source.shape[axis] - patch.shape[axis]) for axis in (0, 1))
            patch[...] = source[y : y + patch.shape[0], x : x + patch.shape[1]]
    return mosaic


def small_picture(random: Generator) -> Image.Image:
    short = int(random.integers(300, 420))
    size = (500, short) if random.random() < 0.75 else (short, 500)
    return Image.fromarray(picture(random, *size))


def small(random: Generator, stem: Path) -> None:
    """Like ImageNet: JPEG of about 500x375 and 74 kB."""
    small_picture(random).save(f"{stem}.jpg", quality=95)


def progressive(random: Generator, stem: Path) -> None:
    small_picture(random).save(f"{stem}.jpg", quality=95, progressive=True)


def web(random: Generator, stem: Path) -> None:
    """Like a scraped set: 60% baseline JPEG, 25% progressive, 10% PNG and 5% WebP."""
    image, share = small_picture(random), random.random()
    if share < 0.85:
        image.save(f"{stem}.jpg", quality=95, progressive=share < 0.25)
    elif share < 0.95:
        image.save(f"{stem}.png", compress_level=3)
    else:
        image.save(f"{stem}.webp", quality=85, method=0)


def large(random: Generator, stem: Path) -> None:
    """Like a phone: JPEG of 4000x3000 and 3.4 MB."""
    Image.fromarray(picture(random, 4000, 3000)).save(f"{stem}.jpg", quality=90)


def aerial(random: Generator, stem: Path) -> None:
    """Large, as a YOLO set with many small boxes in each picture."""
    large(random, stem)
    labels = stem.parent.with_name("labels")
    labels.mkdir(exist_ok=True)
    rows = (f"0 {x:.5f} {y:.5f} 0.01 0.012\n" for x, y in random.uniform(0.02, 0.98, (BOXES, 2)))
    (labels / f"{stem.name}.txt").write_text("".join(rows))


def png(random: Generator, stem: Path) -> None:
    Image.fromarray(picture(random, 1024, 1024)).save(f"{stem}.png", compress_level=3)


def deep(random: Generator, stem: Path) -> None:
    """Like a microscope: uncompressed grey TIFF, with 12 bits of data in 16."""
    green = picture(random, 2048, 2048)[..., 1].astype(np.uint16)
    Image.fromarray(16 * green + random.integers(0, 16, green.shape, np.uint16)).save(f"{stem}.tif")


def clips(random: Generator, stem: Path) -> None:
    """A pan of 10 s in 720p H.264."""
    import av

    width, height, frames = 1280, 720, 300
    scene, settings = picture(random, width + frames, height), {"preset": "veryfast", "crf": "23"}
    with av.open(f"{stem}.mp4", "w") as file:
        stream = file.add_stream("libx264", 30, settings, width=width, height=height)
        for left in range(frames):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, left : left + width].copy(), "rgb24")))
        file.mux(stream.encode(None))


KINDS: dict[str, Callable[[Generator, Path], None]] = {
    write.__name__: write for write in (small, progressive, web, large, aerial, png, deep, clips)
}


def stem_of(folder: Path, kind: str, number: int) -> Path:
    stem = folder / ("images" if kind == "aerial" else f"class{number % CLASSES:02}") / f"{number:06}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    return stem


def write_file(folder: Path, kind: str, number: int) -> None:
    KINDS[kind](np.random.default_rng([0, number]), stem_of(folder, kind, number))


def make_corpus(folder: Path, count: int, kind: str) -> None:
    photographs()  # loaded once, for every forked process
    made = min(count, DIFFERENT_CLIPS) if kind == "clips" else count  # they are slow to encode
    with Pool() as pool:
        pool.map(partial(write_file, folder, kind), range(made))
    for number in range(made, count):
        shutil.copy(f"{stem_of(folder, kind, number % made)}.mp4", f"{stem_of(folder, kind, number)}.mp4")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("kind", choices=KINDS)
    make_corpus(**vars(parser.parse_args()))
