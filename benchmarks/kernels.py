"""GPU busy time of each operator through `Pipeline`, beside a copy and the peers that are installed.

python benchmarks/kernels.py [SUITE]... [--json FILE]

It needs PyTorch, whose profiler reads the GPU's own clock, so that nobody pays for Python.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from kernel_peers import installed_peers
from kernel_workloads import SUITES, Case, on_device
from torch.profiler import ProfilerActivity, profile

from pixmill.engine import Pipeline

CALLS = 9


def busy_milliseconds(call: Callable[[], Any]) -> float:
    """Every kernel and transfer of one call, as the mean of several."""
    call()
    cupy.cuda.Device().synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        time.sleep(0.02)  # the profiler drops what lies at the ends of its window
        for _ in range(CALLS):
            call()
        cupy.cuda.Device().synchronize()
        time.sleep(0.02)
    return sum(event.self_device_time_total for event in trace.key_averages()) / CALLS / 1000


def pipeline(case: Case, device: str) -> Pipeline:
    return Pipeline(case.steps, device, volume=case.batch == "volume")


def ends(batch: Any) -> list[np.ndarray]:
    """The first sample and the last."""
    return [batch[place].get() for place in sorted({0, len(batch) - 1})]


def measure(name: str, case: Case, expected: list[np.ndarray]) -> dict[str, float]:
    batch = on_device(case.batch)
    call = partial(pipeline(case, "gpu"), batch)
    if not all(map(np.array_equal, ends(call()), expected)):
        sys.exit(f"{name}: the GPU's result differs from the CPU's")
    times = {"pixmill": busy_milliseconds(call)}
    if case.batch == "ragged":
        times["pixmill"] *= on_device("rgb").size / sum(sample.size for sample in batch)
    for peer, calls in installed_peers().items():
        if name in calls:
            times[peer] = busy_milliseconds(calls[name]())
    return times


def show(name: str, case: Case, times: dict[str, float], copy: float) -> None:
    ours, peers = times["pixmill"], {peer: ms for peer, ms in times.items() if peer != "pixmill"}
    line = f"{name:<20}{ours:>7.3f}{ours / copy:>8.2f}{case.target or '':>8}"
    if peers:
        best = min(peers, key=peers.__getitem__)
        line += f"{ours / peers[best]:>8.2f}  {best} {peers[best]:.2f}"
    print(line.rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"all by default: {', '.join(SUITES)}")
    parser.add_argument("--json", type=Path, help="also write the times to this file")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    cases: dict[str, Case] = {}
    for suite in options.suites or SUITES:
        cases |= {name: case for name, case in SUITES[suite].items() if name not in cases}

    inputs = {batch: ends(on_device(batch)) for batch in {case.batch for case in cases.values()}}
    with ThreadPoolExecutor() as threads:
        expected = list(threads.map(lambda case: pipeline(case, "cpu")(inputs[case.batch]), cases.values()))
    copy = busy_milliseconds(partial(cupy.copyto, cupy.empty_like(on_device("rgb")), on_device("rgb")))
    print(
        f"{Pipeline([], 'gpu').device.describe()}: a copy takes {copy:.3f} ms; ragged is scaled to its bytes"
    )
    print(f"{'case':<20}{'ms':>7}{'/ copy':>8}{'target':>8}{'/ peer':>8}")
    results = {"copy": {"pixmill": copy}}
    for (name, case), wanted in zip(cases.items(), expected, strict=True):
        results[name] = measure(name, case, wanted)
        show(name, case, results[name], copy)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
