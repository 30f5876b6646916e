"""The seconds that NVRTC takes for all the programs of each benchmark chain, uncached. Needs no GPU."""

import os
import sys
import time
from pathlib import Path

import numpy as np
from folders import JOBS
from kernel_workloads import AUGMENT, TABLE

from pixmill.kernels.cuda.compiler import Program, compile_cubin
from pixmill.kernels.cuda.jpeg.decoder import DECODER

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/gpu")]
from chains import Case
from dry_gpu import HOPPER, dry_gpu

JPEG = [
    DECODER,
    Program.of("cuda/jpeg/encoder/encoder.cu", CHANNELS=3, SUBSAMPLED=True),
]


def programs_of(steps: list, is_volume: bool = False, dtype: str = "uint8") -> list[Program]:
    sample = np.broadcast_to(np.zeros((), dtype), (256, 1024, 1024, 1) if is_volume else (1080, 1920, 3))
    case = Case(tuple(steps), [sample], "volume" if is_volume else "image")
    batch = case.applied()
    with dry_gpu(HOPPER) as programs:
        return list(programs(batch.plan, [case.blocks[0].shape] * len(batch)))


if __name__ == "__main__":
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # where there is a driver, NVRTC has a cache of its own
    cases = TABLE | {name: case for name, case in AUGMENT.items() if case.target}
    chains = {name: programs_of(case.steps, case.batch == "volume") for name, case in cases.items()}
    for name, job in JOBS.items():
        steps = job.words.partition(" --")[0].split()
        chains[name] = programs_of(steps, dtype="uint16" if name == "deep" else "uint8")
    for name, programs in (chains | {"JPEG in and out": JPEG}).items():
        start = time.perf_counter()
        for program in programs:
            compile_cubin(program, HOPPER.architecture)
        print(f"{name:<16}{len(programs)} programs {time.perf_counter() - start:5.2f} s", flush=True)
