"""Jobs from folder to folder, as whole processes, beside peer_folder.py and peer_dali.py. For Linux.

python benchmarks/folders.py [JOB]... [--device D] [--steady] [--tenfold] [--shards] [--compare]

A job's first run fills the kernel cache and has its memory watched. The timed runs follow it.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from make_corpus import make_corpus
from memory import proportional_bytes

from pixmill.engine.devices.choice import choose_device
from pixmill.engine.machine import usable_cores

PEER_SCRIPT, DALI_SCRIPT = (Path(__file__).with_name(name) for name in ("peer_folder.py", "peer_dali.py"))
STEADY_COPIES = 5


class Job(NamedTuple):
    words: str
    corpus: str
    peer: str
    gpu_target: float
    """The most time that pixmill may take, as a multiple of the peer's."""
    cpu_target: float
    cpu_words: str = ""
    command: str = "run"


TRAIN = "resize:short=256 equalize blur:5 crop:224"
JOBS = {
    "train": Job(TRAIN, "small", "OpenCV", 0.3, 0.8),
    "tensor": Job(
        "resize:short=256 cmn:224:preset=imagenet:dtype=float16 --pack npy", "small", "OpenCV", 0.45, 0.8
    ),
    "photos": Job("resize:long=1024 filter:sharpen", "large", "Pillow", 0.42, 1.0, "--draft"),
    "full": Job("equalize blur:5", "large", "OpenCV", 0.18, 1.0),
    "progressive": Job(TRAIN, "progressive", "OpenCV", 0.45, 1.0),
    "web": Job(f"{TRAIN} --format jpg", "web", "OpenCV", 0.4, 1.0),
    "png": Job("equalize blur:5", "png", "OpenCV", 0.45, 0.6),
    "frames": Job("resize:short=256 --fps 2 --format jpg", "clips", "PyAV", 0.6, 1.0),
    "tile": Job("tile:640:overlap=0.2 --labels yolo", "aerial", "OpenCV", 0.7, 1.0),
    "deep": Job("gaussian:2 resize:1024", "deep", "OpenCV", 1.0, 1.0),
    "augment": Job(
        "random-crop:224 rotate:-15..15 flip:p=0.5 "
        "color:brightness=0.6..1.4:contrast=0.6..1.4:saturation=0.6..1.4 --copies 4",
        "small",
        "OpenCV",
        0.45,
        1.0,
    ),
    "check": Job("", "small", "OpenCV", 0.7, 1.0, command="check"),
}
DALI_JOBS = ("train", "tensor", "photos", "full")
"""Timed where it is installed."""
STEADY_JOBS = ("train", "full")
TENFOLD_JOBS = ("train", "photos")
"""Their outputs are small enough for ten times as many."""
AUTO_FILES = {"train": (1, 50, 2500, 4000), "full": (1, 25, 50)}
"""On either side of where a GPU begins to pay. Other jobs are timed only on all their files."""
SHORT_SECONDS = 2
DEVICES = "gpu", "cpu"
FILES = {
    "small": {"gpu": 20_000, "cpu": 4000},
    "large": {"gpu": 500, "cpu": 24},
    "progressive": {"gpu": 10_000, "cpu": 2000},
    "web": {"gpu": 20_000, "cpu": 4000},
    "png": {"gpu": 1000, "cpu": 200},
    "clips": {"gpu": 128, "cpu": 32},
    "aerial": {"gpu": 200, "cpu": 200},
    "deep": {"gpu": 500, "cpu": 500},
}


@cache
def corpus(scratch: Path, kind: str, count: int) -> Path:
    make_corpus(scratch / kind, count, kind)
    return scratch / kind


def linked(source: Path, folder: Path, copies: int = 1, most: int | None = None) -> Path:
    """A folder that holds the first files of `source` several times, in no further space."""
    shutil.rmtree(folder, ignore_errors=True)
    files = sorted(source.rglob("*.*"))[:most]
    for copy in range(copies):
        for name in {file.parent.name for file in files}:
            os.makedirs(f"{folder}/{copy}/{name}")
        for file in files:
            os.link(file, f"{folder}/{copy}/{file.parent.name}/{file.name}")
    return folder


def pixmill(source: Path, out: Path, words: str, device: str, command: str = "run") -> list[Any]:
    places = [source, out] if command == "run" else [source]
    return [sys.executable, "-m", "pixmill.cli", command, *places, *words.split(), "--device", device]


def timed(command: list[Any], out: Path) -> tuple[float, str]:
    """The seconds from start to exit, and what was printed."""
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-2000:]}{result.stdout[-2000:]}")
    return time.perf_counter() - start, result.stdout


def has_dali() -> bool:
    return bool(find_spec("nvidia") and find_spec("nvidia.dali"))


def gpu_bytes() -> int:
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query)) << 20


def peak_memory(command: list[Any], out: Path, device: str) -> dict[str, float]:
    shutil.rmtree(out, ignore_errors=True)
    on_device = gpu_bytes if device == "gpu" else int
    idle, host, gpu = on_device(), 0, 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            host, gpu = max(host, proportional_bytes(process.pid)), max(gpu, on_device() - idle)
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with exit code {process.returncode}")
    return {"host_gb": host / 1e9, "gpu_gb": gpu / 1e9}


def is_alike(cpu: Path, gpu: Path) -> bool:
    """Whether both folders hold the same outputs."""
    folders = cpu, gpu
    names, others = (
        {file.relative_to(folder) for file in folder.rglob("*") if file.is_file()} for folder in folders
    )
    outputs = [name for name in names | others if not name.parts[0].startswith(".")]
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(lambda name: is_same_file(cpu / name, gpu / name), outputs))
    return bool(verdicts) and all(verdicts)


def is_same_file(one: Path, other: Path) -> bool:
    with one.open("rb") as first, other.open("rb") as second:
        while block := first.read(1 << 24):
            if block != second.read(1 << 24):
                return False
        return not second.read(1)


def on_every_device(source: Path, words: str, scratch: Path) -> dict[str, Any]:
    """Each one's seconds, and whether their files agree. A short run is noisy, so it is the better of two."""
    row: dict[str, Any] = {}
    for device in (*DEVICES, "auto"):
        out = scratch / device
        row[device], summary = timed(command := pixmill(source, out, words, device), out)
        if row[device] < SHORT_SECONDS:
            row[device] = min(row[device], timed(command, out)[0])
    row |= {"took": json.loads(summary)["device"], "ratio": row["auto"] / min(row["gpu"], row["cpu"])}
    row["alike"] = is_alike(scratch / "cpu", scratch / "gpu")
    for device in (*DEVICES, "auto"):
        shutil.rmtree(scratch / device)
    return row


def checked_on_every_device(source: Path, out: Path) -> dict[str, Any]:
    """Each one's seconds, and whether their findings agree."""
    row, findings = {}, []
    for device in (*DEVICES, "auto"):
        row[device], summary = timed(pixmill(source, out, "--json", device, "check"), out)
        found = json.loads(summary)
        findings.append({key: found[key] for key in found.keys() - {"device", "seconds", "phases"}})
    row |= {"took": found["device"], "ratio": row["auto"] / min(row["gpu"], row["cpu"])}
    return row | {"alike": all(each == findings[0] for each in findings)}


def measure(name: str, options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    job, device, out = JOBS[name], options.device, scratch / "out"
    count = getattr(options, job.corpus) or FILES[job.corpus][device]
    source = corpus(scratch, job.corpus, count)
    words = f"{job.words} {job.cpu_words if device == 'cpu' else ''} --json"
    ours = pixmill(source, out, words, device, job.command)
    theirs = [sys.executable, PEER_SCRIPT, name, source, out]
    row: dict[str, Any] = {"files": count, **peak_memory(ours, out, device)}
    times, peer_times = [], []
    for _ in range(options.repeats):
        seconds, summary = timed(ours, out)
        times.append(seconds)
        peer_times += [] if options.no_peer else [timed(theirs, out)[0]]
    if json.loads(summary)["done"] != count:
        sys.exit(f"{name}: {summary}")
    row |= {"seconds": statistics.median(times), "phases": json.loads(summary)["phases"]}
    if peer_times:
        row |= {"peer": job.peer, "peer_seconds": statistics.median(peer_times)}
        row["ratio"] = row["seconds"] / row["peer_seconds"]
        row["target"] = job.gpu_target if device == "gpu" else job.cpu_target
    if peer_times and device == "gpu" and name in DALI_JOBS and has_dali():
        dali = [sys.executable, DALI_SCRIPT, name, source, out]
        row["dali_seconds"] = statistics.median(timed(dali, out)[0] for _ in times)
    if options.steady and name in STEADY_JOBS:
        longer, _ = timed(pixmill(linked(source, scratch / "links", STEADY_COPIES), out, words, device), out)
        row["steady_per_second"] = (STEADY_COPIES - 1) * count / (longer - row["seconds"])
    if options.tenfold and name in TENFOLD_JOBS:
        more = linked(source, scratch / "links", copies=10)
        row["tenfold"] = peak_memory(pixmill(more, out, words, device), out, device)
    if options.shards and name == "train":
        packing = pixmill(source, out, f"{words} --pack tar", device)
        row["shards_to_tree"] = statistics.median(timed(packing, out)[0] for _ in times) / row["seconds"]
    if options.compare and job.command == "check":
        row["compared"] = {count: checked_on_every_device(source, out)}
    elif options.compare:
        fewer = {
            files: linked(source, scratch / f"first{files}", most=files) for files in AUTO_FILES.get(name, ())
        }
        row["compared"] = {
            files: on_every_device(folder, words, scratch)
            for files, folder in (fewer | {count: source}).items()
        }
    return row


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{name} {shown(each)}' for name, each in value.items())})"
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; all by default")
    parser.add_argument("--device", choices=DEVICES, default="gpu" if choose_device("auto").gpu else "cpu")
    for kind, counts in FILES.items():
        usual = "{gpu:,} on a GPU, {cpu:,} on a CPU".format(**counts)
        parser.add_argument(f"--{kind}", type=int, metavar="FILES", help=usual)
    parser.add_argument("--repeats", type=int, default=3, help="timed runs, of which the median counts")
    parser.add_argument("--no-peer", action="store_true", help="time pixmill alone")
    parser.add_argument("--steady", action="store_true", help="find the rate once running, on 5x the files")
    parser.add_argument("--tenfold", action="store_true", help="watch the memory on 10x the files too")
    parser.add_argument("--shards", action="store_true", help="time train as --pack tar too")
    parser.add_argument("--compare", action="store_true", help="compare gpu, cpu and auto: files and times")
    parser.add_argument("--scratch", default="/dev/shm", help="needs 45 GB on a GPU, 9 GB on a CPU")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results there too")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()}")
    return options


def main() -> None:
    options, rows = parse_options(), {}
    machine = {"device": choose_device(options.device).describe(), "cores": usable_cores()}
    print(shown(machine))
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        for name in options.jobs or JOBS:
            rows[name] = measure(name, options, Path(scratch))
            print(name, shown(rows[name]), flush=True)
            if options.json:
                options.json.write_text(json.dumps(machine | {"jobs": rows}, indent=2) + "\n")
    sys.exit(any(not each["alike"] for row in rows.values() for each in row.get("compared", {}).values()))


if __name__ == "__main__":
    main()
