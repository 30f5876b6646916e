"""Telling deep masks from measurements."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from job.folders import noise, pixels_of, run_here, save
from labels.layouts import find
from scipy import ndimage

SIDE = 240
Y, X = np.mgrid[:SIDE, :SIDE]
RANDOM = np.random.default_rng(0)
SMOOTH = ndimage.gaussian_filter(RANDOM.normal(size=(SIDE, SIDE)), 40)
SMOOTH = (SMOOTH - SMOOTH.min()) / np.ptp(SMOOTH)
GRID = Y // 4 * SIDE + X // 4
BLOCKS = np.kron(RANDOM.permutation(3600).reshape(60, 60), np.ones((4, 4), int))

MEASUREMENTS = {
    "photons": RANDOM.binomial(5, 0.3, (SIDE, SIDE)).astype(np.uint16),
    "micrograph": RANDOM.poisson(100 + 900 * SMOOTH).astype(np.uint16),
    "ranges in steps": np.where(X < 9, 0, 800 + np.rint(60 * SMOOTH) * 13).astype(np.uint16),
    "heights": (np.rint(60 * SMOOTH) * 5 - 90).astype(np.int16),
    "reflectances": (BLOCKS / 3600).astype(np.float32),
    "bands": np.dstack([X * 0] * 3 + [noise(0, (SIDE, SIDE, 3))]).astype(np.uint16),
}
MASKS = {
    "instances": BLOCKS.astype(np.uint16),
    "in the order of rows": GRID.astype(np.uint16),
    "cells": ndimage.label((X % 9 < 6) & (Y % 9 < 6))[0].astype(np.int32),
    "classes as floats": (X // 50 + Y // 99).astype(np.float32),
    "mostly blank": np.uint16((X == 0) & (Y == 0)) * 300,
}


def pairs(src, folder, values, suffix=".tif"):
    (src / folder).mkdir(parents=True)
    for number in range(3):
        save(src / f"rgb/{number}.jpg", noise(number, (SIDE, SIDE, 3)))
        path = src / folder / f"{number}{suffix}"
        if suffix == ".tif":
            planar = "contig" if values.ndim == 3 else None
            tifffile.imwrite(path, values, photometric="minisblack", planarconfig=planar)
        elif suffix == ".pgm":
            path.write_bytes(b"P5 %d %d %d\n" % (SIDE, SIDE, values.max()) + values.tobytes())
        else:
            imagecodecs.imwrite(path, values)
    return src


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_measurements_beside_photographs_are_pictures(src, kind):
    assert len(find(pairs(src, "other", MEASUREMENTS[kind])).listing.names) == 6


def test_a_depth_map_of_flat_walls_is_known_by_its_name(src):
    assert len(find(pairs(src, "depth", np.uint16(X // 50 * 700), ".png")).listing.names) == 6


@pytest.mark.parametrize("kind", MASKS)
def test_deep_masks_are_found_without_a_telling_name(src, kind):
    assert len(find(pairs(src, "other", MASKS[kind])).listing.names) == 3


@pytest.mark.parametrize(
    ("suffix", "values"),
    [
        (".png", MASKS["instances"]),
        (".png", np.dstack([MASKS["instances"]] * 3)),
        (".pgm", np.uint8(X // 50)),
        (".pgm", MASKS["instances"].astype(">u2")),
        (".jp2", MASKS["instances"]),
    ],
)
def test_they_keep_every_value_in_every_format(src, dst, suffix, values):
    run_here(pairs(src, "masks", values, suffix), dst, ["resize:120"])
    assert np.array_equal(imagecodecs.imread(dst / "masks/0.png"), values[1::2, 1::2])
    assert pixels_of(dst / "rgb/0.jpg").shape == (120, 120, 3)
