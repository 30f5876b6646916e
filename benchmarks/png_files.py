"""Writing and reading PNG on one thread, beside Pillow's defaults: time, and the files' size.

python benchmarks/png_files.py
"""

import io
from functools import partial
from pathlib import Path

import numpy as np
from cpu import milliseconds
from make_corpus import photographs, picture
from PIL import Image, ImageDraw, ImageFont

from pixmill.engine.codecs.formats import PNG
from pixmill.engine.codecs.picture import Picture, ReadOptions
from pixmill.engine.codecs.stills import encode_picture, read_picture

REPEATS = 5


def page(size: int) -> np.ndarray:
    image, lines = Image.new("RGB", (1240, 1754), "white"), Path(__file__).read_text().split()
    for number, top in enumerate(range(60, 1700, size * 3 // 2)):
        words = " ".join(np.roll(lines, -7 * number)[:24])
        ImageDraw.Draw(image).text((60, top), words, "black", ImageFont.load_default(size))
    return np.asarray(image)


def pillows(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def ours(pixels: np.ndarray) -> bytes:
    return encode_picture(Picture(pixels[None]), PNG)


def best(work: partial) -> float:
    return min(milliseconds(work) for _ in range(REPEATS))


if __name__ == "__main__":
    kinds = {
        "photographs": [picture(np.random.default_rng(0), 1024, 1024), *photographs()],
        "text": [page(size) for size in (18, 12, 32)],
    }
    for kind, pictures in kinds.items():
        first, file = pictures[0], pillows(pictures[0])
        sizes = [len(ours(each)) / len(pillows(each)) for each in pictures]
        writing = best(partial(ours, first)), best(partial(pillows, first))
        load = partial(lambda data: Image.open(io.BytesIO(data)).load(), file)
        reading = best(partial(read_picture, file, ReadOptions())), best(load)
        print(f"{kind}: {min(sizes):.2f} to {max(sizes):.2f} times Pillow's size; the first, {first.shape}:")
        print("  written in {:.1f} ms, by Pillow in {:.1f}".format(*writing))
        print("  read in {:.1f} ms, by Pillow in {:.1f}".format(*reading))
