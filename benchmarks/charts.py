"""Draw the charts of docs/performance.md from the --json of kernels.py and folders.py, run with the peers.

python benchmarks/charts.py KERNELS.json FOLDERS.json
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from kernel_workloads import SIDES
from matplotlib.figure import Figure

IMAGES = Path(__file__).resolve().parents[1] / "docs/images"
COLOURS = {"pixmill": "#1769c2", "DALI": "#d9822b", "CV-CUDA": "#2f9e5b", "script": "#9a9a9a"}


def sizes(times: dict[str, dict[str, float]]) -> Figure:
    figure = Figure((10, 3.8), layout="constrained")
    for step, axes in zip(("blur", "filter"), figure.subplots(1, 2, sharey=True), strict=True):
        rows = [times[f"{step}{side}"] for side in SIDES]
        for name in ("pixmill", "DALI", "CV-CUDA"):
            style = "o-" if name == "pixmill" else "s:"
            axes.semilogy(SIDES, [row[name] for row in rows], style, color=COLOURS[name], label=name)
        axes.axhline(times["copy"]["pixmill"], color="black", linewidth=1, label="a copy")
        axes.set(title=step, xlabel="side of the window", xticks=SIDES)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(axis="y", which="both", alpha=0.2)
    figure.axes[0].set_ylabel("ms for 64 photographs of 1080p")
    figure.axes[1].legend()
    return figure


def folders(jobs: dict[str, dict[str, Any]]) -> Figure:
    jobs = {name: job for name, job in jobs.items() if "dali_seconds" in job}
    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    bars = {
        "script": ("OpenCV or Pillow on all cores", [1] * len(jobs)),
        "DALI": ("DALI", [job["dali_seconds"] / job["peer_seconds"] for job in jobs.values()]),
        "pixmill": ("pixmill", [job["ratio"] for job in jobs.values()]),
    }
    for place, (name, (label, ratios)) in enumerate(bars.items(), -1):
        drawn = axes.bar(np.arange(len(jobs)) + 0.27 * place, ratios, 0.25, color=COLOURS[name], label=label)
        axes.bar_label(drawn, fmt="%.2f")
    axes.set_xticks(range(len(jobs)), [f"{name}\n{job['files']:,} files" for name, job in jobs.items()])
    axes.set_ylabel("time, against the script")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    kernel_times, folder_times = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
    sizes(kernel_times).savefig(IMAGES / "sizes.png")
    folders(folder_times["jobs"]).savefig(IMAGES / "folders.png")
