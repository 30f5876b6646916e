"""Time a rerun that has nothing to do: rerun.py [COUNT]. The files are made in the temporary folder."""

import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

FILES_A_FOLDER = 1000


def make_inputs(folder: Path, count: int) -> None:
    file = io.BytesIO()
    Image.new("RGB", (16, 16), "teal").save(file, "JPEG")
    for number in range(count):
        path = folder / f"class{number // FILES_A_FOLDER:03}" / f"{number:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.getvalue())


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_run(title: str, folder: Path) -> None:
    command = [sys.executable, "-m", "pixmill.cli", "run", folder / "in", folder / "out", "--json", "--quiet"]
    start, used = time.perf_counter(), cpu_seconds()
    summary = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    times = f"{time.perf_counter() - start:.2f} s, {cpu_seconds() - used:.2f} s of CPU"
    print(f"{title}: {summary['done']:,} done, {summary['unchanged']:,} unchanged in {times}")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        make_inputs(Path(scratch, "in"), count)
        for title in ("first run", "rerun", "rerun"):
            time_run(title, Path(scratch))


if __name__ == "__main__":
    main()
