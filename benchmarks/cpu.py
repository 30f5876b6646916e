"""The CPU kernels on one thread and one 1080p photograph, beside OpenCV and Pillow.

python benchmarks/cpu.py [CASE]...
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from pixmill.engine import Filter, Pipeline, Step

PHOTO = Path(__file__).resolve().parents[1] / "sample_data/photos/things/coffee.webp"


class Case(NamedTuple):
    step: str | Step
    peer_name: str
    peer: Callable[[], Any]
    target: float | None = None
    """The most time that pixmill may take, as a multiple of the peer's."""
    tolerance: float = 0
    """The levels by which the peer's rounding may differ."""
    image: np.ndarray | None = None
    """In place of the uint8 photograph."""


def photograph() -> np.ndarray:
    """Enlarged, and given a camera's grain."""
    pixels = np.asarray(Image.open(PHOTO).convert("RGB").resize((1920, 1080), Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).integers(-4, 5, pixels.shape)
    return np.clip(pixels + grain, 0, 255).astype(np.uint8)


def cases(image: np.ndarray) -> dict[str, Case]:
    picture = Image.fromarray(image)

    def blur(side: int, target: float | None = None) -> Case:
        return Case(f"blur:{side}", "OpenCV", lambda: cv2.blur(image, (side, side)), target)

    def dense(side: int, target: float | None = None) -> Case:
        kernel = np.random.default_rng(side).random((side, side), np.float32)
        kernel /= kernel.sum()
        return Case(Filter(kernel), "OpenCV", lambda: cv2.filter2D(image, -1, kernel), target, tolerance=1)

    def resize(width: int, height: int, target: float | None = None) -> Case:
        size, method = (width, height), Image.Resampling.BILINEAR
        return Case(f"resize:{width}x{height}", "Pillow", lambda: picture.resize(size, method), target)

    def rotate() -> np.ndarray:
        return cv2.warpAffine(image, cv2.getRotationMatrix2D((959.5, 539.5), 15, 1), (1920, 1080))

    def equalize() -> np.ndarray:
        return cv2.merge([cv2.equalizeHist(plane) for plane in cv2.split(image)])

    def deep(pixels: np.ndarray) -> dict[str, Case]:
        peers = {
            "blur:5": lambda: cv2.blur(pixels, (5, 5)),
            "gaussian:2": lambda: cv2.GaussianBlur(pixels, (13, 13), 2),
            "resize:640x360:method=box": lambda: cv2.resize(pixels, (640, 360), interpolation=cv2.INTER_AREA),
        }
        tolerance = 0.002 * float(pixels.max())
        return {
            f"{step.split(':')[0]} {pixels.dtype}": Case(step, "OpenCV", peer, 1.5, tolerance, pixels)
            for step, peer in peers.items()
        }

    def ranks(side: int) -> dict[str, Case]:
        """With the border that OpenCV's have."""
        window = np.ones((side, side), np.uint8)
        peers = {"median": lambda: cv2.medianBlur(image, side), "dilate": lambda: cv2.dilate(image, window)}
        return {
            f"{step}{side}": Case(f"{step}:{side}:border=clamp", "OpenCV", peer, 1.5)
            for step, peer in peers.items()
        }

    def gray(pixels: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)

    def color() -> np.ndarray:
        bright = cv2.convertScaleAbs(image, alpha=1.2)
        hsv = cv2.cvtColor(cv2.addWeighted(bright, 1.3, gray(bright), -0.3, 0), cv2.COLOR_RGB2HSV)
        hsv[..., 0] = cv2.LUT(hsv[..., 0], np.uint8((np.arange(256) + 9) % 180))
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)

    def contrast() -> np.ndarray:
        mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]
        return cv2.addWeighted(image, 1.3, image, 0, -0.3 * mean)

    def noise() -> np.ndarray:
        return cv2.add(image, cv2.randn(np.empty(image.shape, np.int16), (0,) * 3, (5,) * 3), dtype=cv2.CV_8U)

    grey, clahe = image[..., 1].copy(), cv2.createCLAHE(2)
    return {
        "blur3": blur(3),
        "blur7": blur(7, target=1.25),
        "blur31": blur(31),
        "gaussian13": Case("gaussian:2", "OpenCV", lambda: cv2.GaussianBlur(image, (13, 13), 2), tolerance=2),
        "filter3": dense(3),
        "filter5": dense(5, target=1.25),
        "filter11": dense(11),
        "equalize": Case("equalize", "OpenCV", equalize, target=1.25),
        "resize": resize(640, 360, target=0.5),
        "enlarge": resize(2560, 1440),
        "rotate": Case("rotate:15", "OpenCV", rotate, 1.5, tolerance=1),
        **ranks(3),
        **ranks(5),
        **ranks(15),
        "clahe": Case("clahe:2", "OpenCV", lambda: clahe.apply(grey), 1.5, 1, grey),
        "color": Case("color:brightness=1.2:saturation=1.3:hue=0.05", "OpenCV", color, 1.5, tolerance=8),
        "contrast": Case("color:contrast=1.3", "OpenCV", contrast, 1.5, tolerance=1),
        "gray": Case("gray", "OpenCV", lambda: gray(image), 1.5, tolerance=1),
        "invert": Case("invert", "OpenCV", lambda: cv2.bitwise_not(image), 1.5),
        "noise": Case("noise:5", "OpenCV", noise, 1.5, tolerance=60),
        **deep(image.astype(np.uint16) * 257),
        **deep(image / np.float32(255)),
    }


def milliseconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def compare(name: str, case: Case, image: np.ndarray, repeats: int) -> None:
    pipeline, image = Pipeline([case.step], device="cpu"), image if case.image is None else case.image
    difference = np.abs(pipeline([image])[0].astype(float) - np.asarray(case.peer())).max()
    if difference > case.tolerance:
        sys.exit(f"{name}: the result is {difference} levels from {case.peer_name}'s")
    turns = [(milliseconds(lambda: pipeline([image])), milliseconds(case.peer)) for _ in range(repeats)]
    ours, theirs = np.min(turns, axis=0)
    target = f"target {case.target}" if case.target else ""
    print(f"{name:<17}{ours:>8.2f}{theirs:>8.2f} {case.peer_name:<7}{ours / theirs:>6.2f}  {target}".rstrip())


def main() -> None:
    cv2.setNumThreads(1)
    image = photograph()
    known = cases(image)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(known):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(known)}")
    print(f"CPU time in ms, best of {options.repeats}; OpenCV {cv2.__version__}, Pillow {Image.__version__}")
    print(f"{'case':<17}{'pixmill':>8}{'peer':>8}{'ratio':>14}")
    for name in options.cases or known:
        compare(name, known[name], image, options.repeats)


if __name__ == "__main__":
    main()
