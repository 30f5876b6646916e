"""What Ray costs against a plain run on the same cores, and what the driver needs to plan a large job.

The cluster is a private one on loopback, and the files are made in the temporary folder.
"""

import argparse
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from make_corpus import make_corpus
from PIL import Image

from pixmill.engine.job.pools.cluster.connection import connected

STEPS = ["resize:short=256", "equalize", "blur:5", "crop:224"]
ORIGINALS = 500
"""Different files, of which the inputs are hard links."""


class Timing(NamedTuple):
    start: float
    """Seconds until the command says that work begins."""
    work: float
    """Seconds from then until it has ended."""
    megabytes: float
    """The most memory that the driver held."""

    @property
    def whole(self) -> float:
        return self.start + self.work


@contextmanager
def cluster() -> Iterator[str]:
    """Gives the option that runs a command on it."""
    import ray

    with connected("local"):
        yield f"--ray={ray.get_runtime_context().gcs_address}"


def link_inputs(originals: list[Path], folder: Path, count: int) -> Path:
    """Names as long as ImageNet's."""
    for number in range(count):
        place = folder / f"n{number // 1000:08}"
        if number % 1000 == 0:
            place.mkdir(parents=True)
        os.link(originals[number % len(originals)], f"{place}/{place.name}_{number % 1000}.JPEG")
    return folder


def time_run(*words: str | Path, plans_only: bool = False) -> Timing:
    command = [sys.executable, "-m", "pixmill.cli", "run", *words]
    launch = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.readline()
        start = time.perf_counter()
        if plans_only and " to do on " in said:
            process.kill()
        said += process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.WIFEXITED(status) and status:
        sys.exit(said)
    return Timing(start - launch, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def compare(scratch: Path, count: int, rounds: int) -> None:
    """The plain runs have the machine to themselves: the cluster is started afresh for each round."""
    make_corpus(scratch / "originals", ORIGINALS, "small")
    src = link_inputs(sorted(scratch.glob("originals/*/*")), scratch / "in", count)
    time_run(scratch / "originals", scratch / "warm-up", *STEPS)
    plain, on_ray = [], []
    for number in range(rounds):
        plain.append(time_run(src, scratch / f"plain{number}", *STEPS))
        with cluster() as option:
            on_ray.append(time_run(src, scratch / f"ray{number}", *STEPS, option))
    print(f"{count:,} JPEG files, {' '.join(STEPS)}; median of {rounds}")
    for part, title in (("start", "start"), ("work", "once started"), ("whole", "whole command")):
        ours, rays = (statistics.median(getattr(each, part) for each in runs) for runs in (plain, on_ray))
        print(f"  {title:14} plain {ours:6.2f} s, Ray {rays:6.2f} s ({rays / ours - 1:+.0%})")


def plan(scratch: Path, count: int, finishes: bool) -> None:
    originals = [scratch / f"{number}.jpg" for number in range(ORIGINALS)]
    for path in originals:
        Image.new("RGB", (16, 16), "teal").save(path)
    src = link_inputs(originals, scratch / "in", count)
    print(f"{count:,} inputs, on Ray")
    with cluster() as option:
        first = time_run(src, scratch / "out", option, plans_only=True)
        print(f"  planned in {first.start:.1f} s and {first.megabytes:,.0f} MB")
        if finishes:
            for title in ("run to its end", "rerun"):
                timing = time_run(src, scratch / "out", option)
                print(f"  {title} in {timing.whole:.1f} s and {timing.megabytes:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000, help="to compare on; 0 leaves that out")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--inputs", type=int, default=1_000_000, help="to plan; 0 leaves that out")
    parser.add_argument("--finish", action="store_true", help="also do the planned job, and rerun it")
    options = parser.parse_args()
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex()
    if options.files:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), options.files, options.rounds)
    if options.inputs:
        with tempfile.TemporaryDirectory() as scratch:
            plan(Path(scratch), options.inputs, options.finish)


if __name__ == "__main__":
    main()
