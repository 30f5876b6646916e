"""What labels and stats cost on the CPU: labels.py [yolo] [coco] [masks] [stats] [large] [--count N].

The first four are timed against the same run without them, turn about, on photo-like JPEGs of 500x375 with 8
objects each. `large` is a COCO file of 10 times as many images, and of half that, on tiny pictures. Times
are of the whole command. The files are made in the temporary folder.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from memory import resident_bytes
from PIL import Image, ImageDraw

SAMPLES = Path(__file__).parents[1] / "sample_data/photos"
STEPS = ["letterbox:640", "flip:x:p=0.5"]
OBJECTS, CORNERS, DISTINCT = 8, 24, 100
CASES = ("yolo", "coco", "masks", "stats", "large")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def outlines(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """`[OBJECTS, CORNERS, 2]`, inside the picture."""
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)[:, None]
    radii = rng.uniform(0.03, 0.17, (OBJECTS, 1, 2)) * rng.uniform(0.8, 1.15, (OBJECTS, CORNERS, 1))
    return (
        rng.uniform(0.2, 0.8, (OBJECTS, 1, 2)) + radii * np.hstack([np.cos(angles), np.sin(angles)])
    ) * size


def encoded(image: Image.Image, format: str) -> bytes:
    image.save(file := io.BytesIO(), format, quality=90)
    return file.getvalue()


def make_scene(
    rng: np.random.Generator, photo: Image.Image, size: tuple[int, int]
) -> tuple[dict[str, bytes], list[str]]:
    """An image with its mask and YOLO boxes, and the ends of its COCO annotations."""
    left, top = rng.integers(0, 50, 2).tolist()
    image = photo.resize(size, box=(left, top, photo.width, photo.height))
    mask, rows, annotations = Image.new("P", size), "", []
    mask.putpalette(rng.bytes(3 * (OBJECTS + 1)))
    for number, points in enumerate(outlines(rng, size).round(2)):
        low, extent = points.min(axis=0), np.ptp(points, axis=0)
        ImageDraw.Draw(mask).polygon(points.ravel().tolist(), number + 1)
        rows += "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(number, *(low + extent / 2) / size, *extent / size)
        box, area = [*low.tolist(), *extent.round(2).tolist()], float(0.7 * extent.prod())
        fields = {"category_id": number, "iscrowd": 0, "bbox": box, "area": area}
        annotations.append(json.dumps({**fields, "segmentation": [points.ravel().tolist()]})[1:])
    files = {"set/images/{}.jpg": encoded(image, "JPEG"), "set/labels/{}.txt": rows.encode()}
    return files | {"masks/{}.png": encoded(mask, "PNG")}, annotations


def make_set(folder: Path, count: int, size: tuple[int, int], kinds: int) -> None:
    """With `kinds` of the scenes' files: images, then YOLO labels, then masks."""
    rng, photos = (
        np.random.default_rng(0),
        [Image.open(path).convert("RGB") for path in sorted(SAMPLES.rglob("*.*"))],
    )
    scenes = [make_scene(rng, photos[number % len(photos)], size) for number in range(DISTINCT)]
    entries = [
        {"id": n, "file_name": f"{n:06}.jpg", "width": size[0], "height": size[1]} for n in range(count)
    ]
    with open(folder / "coco.json", "w") as coco:
        coco.write(f'{{"images": {json.dumps(entries)}, "annotations": [')
        for number in range(count):
            files, annotations = scenes[number % DISTINCT]
            for name, content in list(files.items())[:kinds]:
                (path := folder / name.format(f"{number:06}")).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            for key, rest in enumerate(annotations, number * OBJECTS):
                coco.write(f'{", " * bool(key)}{{"id": {key}, "image_id": {number}, {rest}')
        coco.write("]}")


def cost(folder: Path, *words: str) -> Cost:
    shutil.rmtree(folder / "out", ignore_errors=True)
    command = [sys.executable, "-m", "pixmill.cli", *words, "--device", "cpu", "--quiet"]
    search_path = os.pathsep.join(map(os.path.abspath, sys.path[1:]))
    start, most = time.perf_counter(), 0
    with subprocess.Popen(
        command, cwd=folder, env={**os.environ, "PYTHONPATH": search_path}, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            most = max(most, resident_bytes(process.pid))
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed")
    return Cost(time.perf_counter() - start, most / 1e9)


def compare(folder: Path, cases: list[str], count: int, repeats: int) -> None:
    make_set(folder, count, (500, 375), kinds=3)
    plain = ["run", "set/images", "out", *STEPS]
    commands = {
        "plain": [*plain, "--labels", "none"],
        "yolo": ["run", "set", "out", *STEPS, "--labels", "yolo"],
        "coco": [*plain, "--labels", "coco.json"],
        "masks": [*plain, "--masks", "masks"],
        "stats": ["stats", "set/images", *STEPS],
    }
    for command in (["run", "set/images/000000.jpg", "out"], ["stats", "set/images/000000.jpg"]):
        cost(folder, *command, *STEPS)  # compiles
    turns = [
        {case: cost(folder, *commands[case]).seconds for case in ["plain", *cases]} for _ in range(repeats)
    ]
    best = {case: min(turn[case] for turn in turns) for case in turns[0]}
    for case, seconds in best.items():
        print(
            f"{case:6} {count:,} images: {seconds:5.1f} s, {seconds / best['plain']:.2f} times the plain run"
        )


def large(folder: Path, count: int) -> None:
    make_set(folder, count, (32, 24), kinds=1)
    plain = ["run", "set", "out", "letterbox:40", "flip:x:p=0.5"]
    without, (seconds, gigabytes) = cost(folder, *plain), cost(folder, *plain, "--labels", "coco.json")
    size = (folder / "coco.json").stat().st_size / 1e6
    print(
        f"large  {count:,} images, {count * OBJECTS:,} annotations, {size:.0f} MB: "
        f"{seconds:.1f} s, of which the labels add {seconds - without.seconds:.1f}; "
        f"{gigabytes:.2f} GB in all processes"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=2, help="the best counts")
    options = parser.parse_args()
    cases = options.cases or CASES
    if compared := [case for case in cases if case != "large"]:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), compared, options.count, options.repeats)
    for factor in (5, 10) if "large" in cases else ():
        with tempfile.TemporaryDirectory() as scratch:
            large(Path(scratch), factor * options.count)


if __name__ == "__main__":
    main()
