"""Draw the README's picture from the files that docs/tutorial.md's job reads and writes.

python benchmarks/readme_picture.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from pixmill.engine import run

ROOT = Path(__file__).resolve().parents[1]
SPLITS = ["train", "val", "test"]
COLOURS = {"done": "#1f2430", "dropped": "#b26a00", "failed": "#c62828"}
CAUSES = {"dropped": "duplicate: dropped", "failed": "damaged: reported"}


def make_raw(raw: Path) -> None:
    samples = ROOT / "sample_data"
    shutil.copytree(samples / "labelled", raw, ignore=shutil.ignore_patterns("masks", "*.json"))
    shutil.copy(samples / "photos/animals/cat.png", raw / "images/cat_large.png")
    shutil.copy(raw / "labels/cat.txt", raw / "labels/cat_large.txt")
    (raw / "images/download.jpg").write_bytes((raw / "images/rocket.jpg").read_bytes()[:3000])


def draw(axes: Axes, path: Path) -> str:
    """Shows an image with its YOLO boxes, and returns its size."""
    with Image.open(path) as image:
        axes.imshow(image)
        size = np.array(image.size)
    for row in np.loadtxt(path.parents[1] / f"labels/{path.stem}.txt", ndmin=2):
        centre, sides = row[1:3] * size, row[3:5] * size
        axes.add_patch(Rectangle(centre - sides / 2, *sides, fill=False, color="#3dff8b", linewidth=1.6))
    return "{}x{}".format(*size)


def picture(raw: Path, dataset: Path, report: list[dict]) -> Figure:
    figure = Figure((11, 5.6), layout="constrained")
    before, after = figure.subfigures(2, height_ratios=(2.5, 3.1))
    before.suptitle("raw/", x=0.005, ha="left", weight="bold", size=14)
    after.suptitle("dataset/", x=0.005, ha="left", weight="bold", size=14)
    for axes, line in zip(before.subplots(1, len(report)), report, strict=True):
        path, status = raw / line["source"], line["status"]
        if status == "failed":
            axes.imshow(np.full((2, 3, 3), 0.93))
            axes.text(1, 0.5, line["error"].split(":")[0], ha="center", va="center", color=COLOURS[status])
        size = "" if status == "failed" else draw(axes, path)
        axes.set_xlabel(f"{path.name}\n{CAUSES.get(status, size)}", color=COLOURS[status], size=11)
    outputs = [Path(line["outputs"][0]) for line in report if line["outputs"]]
    outputs.sort(key=lambda output: SPLITS.index(output.parts[0]))
    for axes, output in zip(after.subplots(1, len(outputs)), outputs, strict=True):
        axes.set_xlabel(f"{output}\n{draw(axes, dataset / output)}", size=11)
    for axes in figure.axes:
        axes.set(xticks=[], yticks=[], frame_on=False, anchor="S")
    return figure


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        raw, dataset, report = (Path(folder, name) for name in ("raw", "dataset", "report.jsonl"))
        make_raw(raw)
        run(raw, dataset, ["letterbox:640"], dedupe=True, split="50,25,25", report=report)
        lines = sorted(map(json.loads, report.read_text().splitlines()), key=lambda line: line["source"])
        picture(raw, dataset, lines).savefig(ROOT / "docs/images/detection.png")
