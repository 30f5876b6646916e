"""The jobs of folders.py as a skilled user would script them: the quickest library, and a process a core.

python benchmarks/peer_folder.py JOB SRC DST
"""

import os
import sys
from multiprocessing import get_context

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

JOB, SRC, DST = sys.argv[1:]
if JOB == "photos":
    from PIL import Image, ImageFilter
else:
    import cv2

    cv2.setNumThreads(1)

QUALITY, SHORT_SIDE, LONG_SIDE, CROP = 90, 256, 1024, 224
TILE, STRIDE = 640, 512
FRAMES_APART, COPIES, NEAR_BITS = 15, 4, 6
MEAN, STD = np.array([[123.675], [116.28], [103.53]]), np.array([[58.395], [57.12], [57.375]])
NORMALIZED = ((np.arange(256) - MEAN) / STD).astype(np.float16)
SHARPEN = [0, -1, 0, -1, 5, -1, 0, -1, 0]


def scaled(width: int, height: int, factor: float) -> tuple[int, int]:
    return round(width * factor), round(height * factor)


def shrunk(image: np.ndarray) -> np.ndarray:
    height, width, _ = image.shape
    size = scaled(width, height, SHORT_SIDE / min(width, height))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def middle(image: np.ndarray) -> np.ndarray:
    top, left = ((side - CROP) // 2 for side in image.shape[:2])
    return image[top : top + CROP, left : left + CROP]


def equalized_and_blurred(image: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.merge(list(map(cv2.equalizeHist, cv2.split(image)))), (5, 5))


def write(name: str, image: np.ndarray) -> None:
    cv2.imwrite(DST + name, image, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])


def train(_: int, name: str) -> None:
    write(f"{name.rpartition('.')[0]}.jpg", middle(equalized_and_blurred(shrunk(cv2.imread(SRC + name)))))


def tensor(row: int, name: str) -> None:
    for channel, plane in enumerate(reversed(cv2.split(middle(shrunk(cv2.imread(SRC + name)))))):
        pack[row, channel] = NORMALIZED[channel].take(plane)


def photos(_: int, name: str) -> None:
    image = Image.open(SRC + name)
    size = scaled(*image.size, LONG_SIDE / max(image.size))
    image.draft("RGB", size)
    small = image.resize(size, Image.Resampling.BILINEAR)
    small.filter(ImageFilter.Kernel((3, 3), SHARPEN, 1)).save(DST + name, quality=QUALITY)


def full(_: int, name: str) -> None:
    write(name, equalized_and_blurred(cv2.imread(SRC + name)))


def png(_: int, name: str) -> None:
    cv2.imwrite(DST + name, equalized_and_blurred(cv2.imread(SRC + name)))


def frames(_: int, name: str) -> None:
    import av

    folder = name.removesuffix(".mp4")
    os.mkdir(DST + folder)
    with av.open(SRC + name) as clip:
        for number, frame in enumerate(clip.decode(video=0)):
            if number % FRAMES_APART == 0:
                write(f"{folder}/{number:06}.jpg", shrunk(frame.to_ndarray(format="bgr24")))


def tile(_: int, name: str) -> None:
    image, labels = cv2.imread(SRC + name), name.replace("/images/", "/labels/").removesuffix(".jpg")
    height, width, _ = image.shape
    rows = np.loadtxt(f"{SRC}{labels}.txt", ndmin=2)
    centres, halves = rows[:, 1:3], rows[:, 3:] / 2
    boxes = np.hstack([centres - halves, centres + halves]) * [width, height, width, height]
    for y in [*range(0, height - TILE, STRIDE), height - TILE]:
        for x in [*range(0, width - TILE, STRIDE), width - TILE]:
            write(f"{name.removesuffix('.jpg')}_{x}_{y}.jpg", image[y : y + TILE, x : x + TILE])
            cut = np.clip(boxes - [x, y, x, y], 0, TILE) / TILE
            is_kept = (cut[:, 2:] > cut[:, :2]).all(axis=1)
            with open(f"{DST}{labels}_{x}_{y}.txt", "w") as file:
                for kind, (left, top, right, bottom) in zip(rows[is_kept, 0], cut[is_kept], strict=True):
                    values = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
                    file.write("{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(kind, *values))


def deep(_: int, name: str) -> None:
    blurred = cv2.GaussianBlur(cv2.imread(SRC + name, cv2.IMREAD_UNCHANGED), (13, 13), 2)
    small = cv2.resize(blurred, (LONG_SIDE, LONG_SIDE), interpolation=cv2.INTER_AREA)
    cv2.imwrite(DST + name, small, [cv2.IMWRITE_TIFF_COMPRESSION, 1])


def augment(number: int, name: str) -> None:
    source, rng = cv2.imread(SRC + name), np.random.default_rng(number)
    height, width, _ = source.shape
    for copy in range(COPIES):
        area, ratio = rng.uniform(0.08, 1) * width * height, (4 / 3) ** rng.uniform(-1, 1)
        across, down = min(round((area * ratio) ** 0.5), width), min(round((area / ratio) ** 0.5), height)
        left, top = rng.integers(width - across + 1), rng.integers(height - down + 1)
        image = cv2.resize(source[top : top + down, left : left + across], (CROP, CROP))
        turn = cv2.getRotationMatrix2D([(CROP - 1) / 2] * 2, rng.uniform(-15, 15), 1)
        image = cv2.warpAffine(image, turn, (CROP, CROP))
        if rng.random() < 0.5:
            image = cv2.flip(image, 1)
        write(f"{name.rpartition('.')[0]}_{copy}.jpg", jittered(image, *rng.uniform(0.6, 1.4, 3)))


def jittered(image: np.ndarray, brightness: float, contrast: float, saturation: float) -> np.ndarray:
    image = cv2.convertScaleAbs(image, alpha=brightness)
    mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[0]
    image = cv2.addWeighted(image, contrast, image, 0, mean * (1 - contrast))
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(image, saturation, grey, 1 - saturation, 0)


def check(_: int, name: str) -> tuple[int, float, float]:
    """A perceptual hash, the Laplacian's deviation, and the mean level."""
    grey = cv2.imread(SRC + name, cv2.IMREAD_GRAYSCALE)
    small = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA)
    waves = cv2.dct(small.astype(np.float32))[:8, :8]
    _, deviation = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))
    return int.from_bytes(np.packbits(waves > np.median(waves))), deviation.item(), cv2.mean(grey)[0]


def count_near_pairs(hashes: np.ndarray) -> int:
    apart = (np.bitwise_count(hashes[:number] ^ each) for number, each in enumerate(hashes))
    return sum(np.count_nonzero(bits <= NEAR_BITS) for bits in apart)


TASKS = {task.__name__: task for task in (train, tensor, photos, full, png, frames, tile, deep, augment)}
TASKS |= {"progressive": train, "web": train, "check": check}

names = []
for folder, _, files in os.walk(SRC):
    inside = folder.removeprefix(SRC)
    os.makedirs(DST + inside, exist_ok=True)
    names += [f"{inside}/{file}" for file in files if not file.endswith(".txt")]
if JOB == "tensor":
    pack = np.lib.format.open_memmap(f"{DST}/all.npy", "w+", np.float16, (len(names), 3, CROP, CROP))
cores = len(os.sched_getaffinity(0))
with get_context("fork").Pool(cores) as pool:
    results = pool.starmap(TASKS[JOB], enumerate(sorted(names)), chunksize=max(len(names) // (16 * cores), 1))
if JOB == "check":
    print(count_near_pairs(np.array([code for code, _, _ in results], np.uint64)), "near pairs")
