"""The main job on sample_data/ with --device cpu: once with an empty kernel cache, and then with a full one.

python benchmarks/start.py
"""

import os
import statistics
import tempfile
from pathlib import Path

from folders import JOBS, pixmill, timed

SAMPLES = Path(__file__).resolve().parents[1] / "sample_data"
LATER_RUNS = 9

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PIXMILL_CACHE_DIR"], out = scratch, Path(scratch, "out")
        command = pixmill(SAMPLES, out, JOBS["train"].words, "cpu")
        first, *later = (timed(command, out)[0] for _ in range(1 + LATER_RUNS))
    print(f"first run {first:.1f} s; target 10")
    print(
        f"later runs {statistics.median(later):.2f} s, from {min(later):.2f} to {max(later):.2f}; target 1.5"
    )
