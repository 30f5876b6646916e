"""A chain for each kind of kernel, and batches whose sizes lie around the edges of a tile."""

import numpy as np
from chains import BORDERS, METHODS, Case
from oracles import noise

from pixmill.engine import Filter, PerSample

TILE_VALUES, TILE_ROWS = 384, 64


def reals(*extent):
    weights = np.random.default_rng(extent).random(extent, np.float32)
    return weights / weights.sum()


def around_tile_edges(channels, depth=()):
    width = TILE_VALUES // channels
    planes = [(1, 1), (2, 5), (TILE_ROWS - 1, width + 1), (TILE_ROWS, width), (TILE_ROWS + 1, width - 1)]
    planes += [(2 * TILE_ROWS + 3, 17), (17, 2 * width + 3)]
    return [noise(*depth, *plane, channels) // (1 + place % 3) for place, plane in enumerate(planes)]


def case(*steps, channels=3, kind="image"):
    return Case(steps, around_tile_edges(channels, () if kind == "image" else (3,)), kind)


def _on_every_channel_count(channels):
    chains = {
        "copy": ["equalize", "flip:xy"],
        "dense": [Filter(reals(3, 5))],
        "separable": ["blur:8x11:anchor=1,9"],
        "resize": ["resize:150x41"],
        "warp": ["affine:rotate=-20..20:scale=1.2..2:fill=77"],
        "median": ["median:3"],
        "extreme": ["dilate:15x9"],
        "clahe": ["clahe:tiles=2x1"],
        "retouches": [
            "color:contrast=0.6..1.4:gamma=0.8",
            "noise:2..9",
            "flip:p=0.5",
            "erase",
            "invert:p=0.5",
        ],
        "planes": ["cmn:131x70:outside=pad:fill=3:mirror=random:mean=90:std=7:dtype=float16"],
    }
    return {f"{name}, {channels} channels": case(*steps, channels=channels) for name, steps in chains.items()}


def _on_every_border(border):
    chains = {"dense": "blur:3", "separable": "gaussian:2", "direct": "blur:401x301", "median": "median:5"}
    cases = {
        f"{name}, {border}": case(f"{step}:border={border}:fill=9,99,199") for name, step in chains.items()
    }
    if border != "constant":
        cases[f"pad, {border}"] = case(f"pad:multiple=50:border={border}")
    return cases | {f"volume, {border}": case(Filter(reals(3, 3, 3), border=border, fill=7), kind="volume")}


CASES = {
    "wide dense": case(Filter(reals(31, 31))),
    "tall dense": case(Filter(reals(11, 11) - 0.004)),
    "wide separable": case("blur:31"),
    "wide gaussian": case("gaussian:9"),
    "whole numbers": case("filter:sharpen"),
    "even divisor": case("blur:6x2"),
    "one row": case("blur:9x1"),
    "one column": case("blur:1x9"),
    "float sums": case(Filter(reals(5, 3), dtype="float32")),
    "huge weights": case(Filter((reals(3, 3) - 0.1) * 1e8)),
    "a kernel for each sample": case(
        Filter(PerSample([reals(side, side) for side in (1, 3, 3, 2, 7, 70, 5)]))
    ),
    "a kernel for each frame": case(Filter(reals(3, 3, 5), per_frame=True), kind="frames"),
    "drawn volume": case("gaussian:0.1..1", channels=1, kind="volume"),
    "separable volume": case("gaussian:1", channels=1, kind="volume"),
    "equalized frames": case("equalize", "blur:5", kind="frames"),
    "equalized volume": case("equalize", "flip:z", channels=1, kind="volume"),
    "fused stencil": case(
        "equalize", "blur:5", "cmn:99:outside=pad:mirror=true:preset=imagenet:dtype=float16"
    ),
    "fused resize": case("equalize", "letterbox:140", "normalize:layout=hwc:pad-channels=true"),
    "fused warp": case("equalize", "rotate:-180..180:expand=true:p=0.8", "cmn:99:outside=pad:mirror=random"),
    "nearest warp": case("affine:rotate=5:scale=0.3..3:shear=-20..20:method=nearest", kind="frames"),
    "quarter turn": case("rotate:90:expand=true", channels=4),
    "deep warp": case("rescale:0,255:dtype=uint16", "rotate:-30..30"),
    "equalized by chance": case(
        "crop:40:outside=trim", "equalize:p=0.6", "cmn:30:outside=pad", kind="frames"
    ),
    "random crop": case("random-crop:70"),
    "drawn boxes": case("blur:1..6:p=0.8"),
    "drawn gaussians": case("gaussian:0..2"),
    "wide median": case("median:7"),
    "even median": case("median:2x4"),
    "median of one row": case("median:3x1"),
    "ranged median": case("median:1..5"),
    "widest extreme": case("equalize", "erode:33", "normalize", channels=4),
    "small extreme": case("erode:3:p=0.5"),
    "extreme of a volume": case("dilate:35x2x3", channels=1, kind="volume"),
    "small clahe tiles": case("clahe:1..9", "gray:p=0.5", kind="frames"),
    "sixteen-bit clahe": case("rescale:0,255:dtype=uint16", "clahe:500:tiles=2"),
    "hue": case("color:brightness=0.6..1.4:saturation=0.6..1.4:hue=-0.5..0.5"),
    "retouched resize": case("resize:150x41", "flip:p=0.5", "color:hue=0.1", "erase", "normalize"),
    "retouched warp": case("rotate:-30..30", "flip:p=0.5", "gray:p=0.5", "noise:4"),
    "retouched frames": case(Filter(reals(3, 3, 5), per_frame=True), "noise:9", kind="frames"),
    "scattered": case("normalize:dtype=int8:mean=128:layout=cwh"),
    **{f"resize, {method}": case(f"resize:37x70:method={method}") for method in METHODS},
}
for count in range(1, 6):
    CASES |= _on_every_channel_count(count)
for name in BORDERS:
    CASES |= _on_every_border(name)
