"""How well --dedupe tells copies from lookalikes, and how matching scales.

python benchmarks/duplicates.py [--photographs FOLDER] [--scale 0.1] [accuracy] [matching]
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool, get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from make_corpus import small_picture
from PIL import Image

from pixmill.engine import run
from pixmill.engine.curation.duplicates import find_duplicates
from pixmill.engine.curation.likeness import Likeness
from pixmill.engine.curation.measuring import MEASURE
from pixmill.engine.curation.signatures import CELLS, hashed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from lookalikes import CHANGES, KINDS

MAKERS = {"mosaics of photographs": small_picture, **KINDS}
COUNTS = {"mosaics of photographs": 10_000, "views of photographs": 10_000}
"""Of the other kinds there are 1,000."""
COPIES = 100
"""For each change, each of another picture."""
MATCHED, EQUAL, NEAR = 1_000_000, 100_000, 50_000


def make(folder: Path, kind: str, copies: int, given: list[Path], number: int) -> None:
    picture = (
        Image.open(given[number]).convert("RGB") if given else MAKERS[kind](np.random.default_rng(number))
    )
    picture.save(folder / f"{number}.jpg", quality=90)
    if number < copies * len(CHANGES):
        change = list(CHANGES.values())[number // copies]
        change(Image.open(folder / f"{number}.jpg")).save(folder / f"{number}_copy.jpg", quality=90)


def measure_accuracy(kind: str, count: int, device: str, given: list[Path]) -> None:
    copies = min(COPIES, count // len(CHANGES))
    with tempfile.TemporaryDirectory() as scratch, Pool() as pool:
        src, report = Path(scratch, "in"), Path(scratch, "report.jsonl")
        src.mkdir()
        pool.map(partial(make, src, kind, copies, given), range(count))
        summary = run(src, Path(scratch, "out"), [], device, dedupe=True, dry_run=True, report=report)
        lines = [
            line for line in map(json.loads, report.read_text().splitlines()) if line["status"] == "dropped"
        ]
    pairs = [(number_of(line["source"]), number_of(line["reason"].split()[-1])) for line in lines]
    found = Counter(copy // copies for copy, original in pairs if copy == original)
    false_groups = {original for copy, original in pairs if copy != original}
    recalls = (f"{change} {found[place] / copies:.0%}" for place, change in enumerate(CHANGES))
    print(
        f"{count:,} {kind}: {len(false_groups)} false groups in {summary.seconds:.1f} s on {summary.device}"
    )
    print(f"  found of {copies} copies each: {', '.join(recalls)}", flush=True)


def number_of(name: str) -> int:
    return int(Path(name).stem.removesuffix("_copy"))


def made_up_measures(count: int, equal: int, near: int) -> np.ndarray:
    """Smooth noise. The first `near` have noisy mirrored copies after them, and the last are `equal`."""
    random, measures = np.random.default_rng(0), np.zeros(count, MEASURE)
    measures[["is_read", "width", "height", "is_picture"]] = True, 500, 375, True
    measures["digest"] = random.integers(2**32, size=count)
    signatures, cells = measures["signature"], np.arange(CELLS)
    blur, blocks = np.exp(-abs(cells - cells[:, None]) / 3), range(0, count, 1000)
    for start in blocks:
        block = signatures[start : start + 1000]
        if near <= start < 2 * near:
            luma = signatures["luma"][start - near :][: len(block), :, ::-1] * 0.9
            luma += random.normal(0, 2, luma.shape)
        else:
            luma = 128 + 15 * blur @ random.standard_normal((len(block), CELLS, CELLS), np.float32) @ blur
        block["luma"], block["contrast"] = luma.clip(0, 255), 100
        block["colours"] = block["luma"].reshape(-1, 4, 4, 4, 4).mean(axis=(2, 4))[..., None]
        block["grain"] = random.integers(2**64, size=block["grain"].shape, dtype=np.uint64)  # of no help
        block["hash"] = hashed(block["luma"])
    measures[count - equal :] = measures[-1].copy()
    return measures


def measure_matching(count: int, equal: int, near: int) -> None:
    """There are no files to look at again, so every candidate passes, and is counted."""
    candidates = []

    def confirmed(pairs: np.ndarray, least: Likeness) -> np.ndarray:
        candidates.append(len(pairs))
        return pairs

    inputs = SimpleNamespace(listing=SimpleNamespace(sizes=np.zeros(count, np.int64)))
    survey = SimpleNamespace(
        measures=made_up_measures(count, equal, near), inputs=inputs, confirmed=confirmed
    )
    start, used = time.perf_counter(), time.process_time()
    duplicates = find_duplicates(survey, np.arange(count))
    largest, seconds = max(map(len, duplicates.groups())), time.perf_counter() - start
    used = time.process_time() - used
    found = np.mean(duplicates.originals[near : 2 * near] == np.arange(near))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{count:,} signatures, {equal:,} equal: {seconds:.1f} s, {used:.1f} s of CPU, {memory:.2f} GB")
    print(
        f"  {candidates[0]:,} candidates, {found:.1%} of {near:,} copies, largest group {largest:,}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "matching"])
    parser.add_argument("--photographs", type=Path, help="distinct JPEG files, in place of the made-up kinds")
    parser.add_argument("--scale", type=float, default=1, help="of the numbers of pictures")
    parser.add_argument("--kind", default="", help="mosaics, views, pages or products")
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    if given.photographs:
        files = sorted(
            path for path in given.photographs.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg")
        )
        measure_accuracy("photographs", len(files), given.device, files)
    elif "accuracy" in given.parts:
        for kind in (kind for kind in MAKERS if kind.startswith(given.kind)):
            measure_accuracy(kind, round(COUNTS.get(kind, 1000) * given.scale), given.device, [])
    for equal in (0, EQUAL) if "matching" in given.parts else ():
        with get_context("spawn").Pool(1) as pool:  # so that its memory is its own
            pool.apply(measure_matching, (MATCHED, equal, NEAR))


if __name__ == "__main__":
    main()
