"""A 1080p H.264 clip through the whole command, beside its encoder alone and ffmpeg.

python benchmarks/video.py --device gpu
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av
import numpy as np
from memory import resident_bytes
from PIL import Image

from pixmill.engine.codecs.video.containers import H264

PHOTO = Path(__file__).resolve().parents[1] / "sample_data/photos/things/coffee.webp"
WIDTH, HEIGHT, RATE = 1920, 1080, 30
SHOT_FRAMES = 60
ROUNDS = 3
SETTINGS = H264.options(quality=None)


def shot() -> list[av.VideoFrame]:
    """A pan across a photograph and back, with a camera's grain."""
    photo = np.asarray(Image.open(PHOTO).convert("RGB").resize((WIDTH + 300, HEIGHT + 150), Image.BICUBIC))
    grain = np.random.default_rng(0).integers(-4, 5, (*photo.shape[:2], 1), np.int16)
    photo = np.clip(photo + grain, 0, 255).astype(np.uint8)
    steps = (min(number, SHOT_FRAMES - number) for number in range(SHOT_FRAMES))
    views = (np.ascontiguousarray(photo[4 * n :, 9 * n :][:HEIGHT, :WIDTH]) for n in steps)
    return [av.VideoFrame.from_ndarray(view, "rgb24").reformat(format="yuv420p") for view in views]


def encode(frames: list[av.VideoFrame], count: int, path: Path) -> float:
    """The seconds that pixmill's encoder takes for `count` frames that are ready in memory."""
    start = time.perf_counter()
    with av.open(str(path), "w") as file:
        stream = file.add_stream(H264.codec, RATE, SETTINGS, width=WIDTH, height=HEIGHT)
        for number in range(count):
            frame = frames[number % len(frames)]
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, RATE), 0
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return time.perf_counter() - start


def repeat(clip: Path, times: int, path: Path) -> Path:
    with av.open(str(clip)) as source, av.open(str(path), "w") as file:
        video = source.streams.video[0]
        stream, length = file.add_stream_from_template(video), video.duration
        for turn in range(times):
            source.seek(0)
            for packet in source.demux(video):
                if packet.size:
                    packet.pts, packet.dts = packet.pts + turn * length, packet.dts + turn * length
                    packet.stream = stream
                    file.mux(packet)
    return path


def decode(path: Path) -> list[av.VideoFrame]:
    with av.open(str(path)) as file:
        return [frame for frame, _ in zip(file.decode(video=0), range(SHOT_FRAMES), strict=False)]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.1f} s of CPU time, {self.peak_bytes / 1e6:.0f} MB"


def measure(*command: object) -> Cost:
    """From start to exit."""
    start, before, peak = time.perf_counter(), os.times(), 0
    with subprocess.Popen(list(map(str, command))) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        sys.exit(f"{command[0]} ended with exit code {process.returncode}")
    return Cost(time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak)


def compare(folder: Path, device: str, shots: int) -> None:
    steps = ["blur:5"] if device == "cpu" else ["equalize", "blur:5"]
    few, many = shots * SHOT_FRAMES, 10 * shots * SHOT_FRAMES
    print(f"{WIDTH}x{HEIGHT} H.264 through {' '.join(steps)} on {device}, with {os.cpu_count()} cores")

    def pixmill(clip: Path) -> Cost:
        shutil.rmtree(folder / clip.stem, ignore_errors=True)
        run = [sys.executable, "-m", "pixmill.cli", "run", clip, folder / clip.stem, *steps]
        return measure(*run, "--device", device, "--quiet")

    encode(shot(), SHOT_FRAMES, folder / "shot.mp4")
    pixmill(folder / "shot.mp4")  # fills the kernel caches
    short = pixmill(repeat(folder / "shot.mp4", shots, folder / "short.mp4"))
    print(f"pixmill, {few} frames: {short}")
    clip = repeat(folder / "shot.mp4", 10 * shots, folder / "long.mp4")

    def long_run() -> float:
        cost = pixmill(clip)
        print(f"pixmill, {many} frames: {cost}; {many / cost.seconds:.1f} frames a second")
        return cost.seconds

    if device != "cpu":
        # The encoder's work depends on the pictures, so it is given those that the steps yield.
        frames, rates = decode(folder / "shot/shot.mp4"), []
        for _ in range(ROUNDS):  # in turns, since a shared host's speed drifts
            seconds, alone = long_run(), encode(frames, many, folder / "alone.mp4")
            rates.append(alone / seconds)
            print(f"encoder alone: {many / alone:.1f} frames a second; pixmill reaches {rates[-1]:.0%}")
        print(f"median rate against it: {median(rates):.0%}; target 75%")
        return
    seconds = long_run()
    if shutil.which("ffmpeg"):
        flags = [word for key, value in SETTINGS.items() for word in (f"-{key}", value)]
        reading = ["ffmpeg", "-nostdin", "-v", "error", "-i", clip, "-vf", "boxblur=2:1"]
        peer = measure(*reading, "-c:v", H264.codec, *flags, folder / "ffmpeg.mp4")
        print(f"ffmpeg boxblur=2:1, {many} frames: {peer}")
        print(f"time against it: {seconds / peer.seconds:.2f}; target 1.25")
    else:
        print("ffmpeg is not installed, so there is nothing to compare with")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--frames", type=int, help="of the short clip: 60 on the CPU, 300 on a GPU")
    options = parser.parse_args()
    frames = options.frames or (60 if options.device == "cpu" else 300)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        compare(Path(folder), options.device, shots=max(frames // SHOT_FRAMES, 1))


if __name__ == "__main__":
    main()
