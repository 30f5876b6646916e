"""What a colour profile costs: the same photographs as tensors, with Display P3 and without. For Linux.

python benchmarks/profiles.py [--device cpu|gpu] [--files FILES]
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from folders import DEVICES, FILES, corpus, pixmill, shown, timed

from pixmill.engine.codecs.cicp import with_code_points
from pixmill.engine.codecs.jpeg import with_icc
from pixmill.engine.codecs.picture import Picture
from pixmill.engine.codecs.profiles import CONVERTED
from pixmill.engine.devices.choice import choose_device

WORDS = "resize:short=256 cmn:224 --pack npy --json"
GPU_TARGET = 1.15
DISPLAY_P3 = with_code_points(Picture(np.empty((0, 0, 0, 3), np.uint8)), primaries=12, transfer=13).icc


def tagged(source: Path, folder: Path) -> Path:
    for file in source.rglob("*.jpg"):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(with_icc(file.read_bytes(), DISPLAY_P3))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=DEVICES, default="gpu" if choose_device("auto").gpu else "cpu")
    parser.add_argument("--files", type=int, help="500 on a GPU, 24 on a CPU")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs, of which the median counts")
    parser.add_argument("--scratch", default="/dev/shm", help="needs 4 GB on a GPU")
    options = parser.parse_args()
    count = options.files or FILES["large"][options.device]
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        scratch, out = Path(name), Path(name, "out")
        plain = corpus(scratch, "large", count)
        commands = [
            pixmill(each, out, WORDS, options.device) for each in (plain, tagged(plain, scratch / "p3"))
        ]
        _, summary = timed(commands[1], out)  # which fills the kernel cache
        if json.loads(summary)["notes"].get(CONVERTED) != count:
            sys.exit(f"not every file was converted: {summary}")
        runs = [[timed(command, out)[0] for command in commands] for _ in range(options.repeats)]
    without, with_p3 = map(statistics.median, zip(*runs, strict=True))
    row = {"files": count, "seconds": without, "p3_seconds": with_p3, "ratio": with_p3 / without}
    print("profiles", shown(row | {"target": GPU_TARGET} if options.device == "gpu" else row))


if __name__ == "__main__":
    main()
