"""Reading a set by the rules that its trainers document."""

from pathlib import Path

import numpy as np
import yaml
from labels.documents import voc_boxes
from labels.sets import rows_of


def as_ultralytics(root):
    """data.yaml, and for each split each image's classes and boxes."""
    data = yaml.safe_load((root / "data.yaml").read_text())
    assert {"train", "val"} <= data.keys() and list(data["names"]) == list(
        range(data.get("nc", len(data["names"])))
    )
    splits = {}
    for split in data.keys() & {"train", "val", "test"}:
        found = [path for path in (root / data[split]).rglob("*") if path.suffix in (".jpg", ".png")]
        assert found
        labels = (
            Path("/labels/".join(str(path).rsplit("/images/", 1))).with_suffix(".txt") for path in found
        )
        splits[split] = {path.stem: _boxes(rows_of(path.read_text()), data) for path in labels}
    return data, splits


def _boxes(rows, data):
    assert all(row[0] in data["names"] for row in rows)
    if "kpt_shape" in data:
        assert all(len(row) == 5 + np.prod(data["kpt_shape"]) for row in rows)
        return [row[:5] for row in rows]
    assert all(0 <= value <= 1 for row in rows for value in row[1:])
    if all(len(row) == 5 for row in rows):
        return rows
    # One polygon makes it read every row of the file as one.
    assert all(len(row) == 9 if data.get("task") == "obb" else len(row) >= 7 for row in rows)
    corners = [(row[0], np.reshape(row[1:], (-1, 2))) for row in rows]
    return [[kind, *(it.min(axis=0) + it.max(axis=0)) / 2, *np.ptp(it, axis=0)] for kind, it in corners]


def as_voc_kit(root, split):
    keys = (root / f"ImageSets/Main/{split}.txt").read_text().split()
    assert all((root / f"JPEGImages/{key}.jpg").exists() for key in keys)
    return {key: voc_boxes(root / f"Annotations/{key}.xml") for key in keys}
