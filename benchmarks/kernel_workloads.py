"""What the kernel benchmark runs, and its targets."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from make_corpus import picture

from pixmill.engine import Filter, Step

CMN = "cmn:1024:mirror=true:preset=imagenet:dtype=float16"
SIDES = range(3, 32, 2)


class Case(NamedTuple):
    steps: list[str | Step]
    batch: str = "rgb"
    target: float | None = None


def weights(*extent: int) -> np.ndarray:
    """Random, and so not separable."""
    values = np.random.default_rng(1).random(extent, np.float32)
    return values / values.sum()


TABLE = {
    "blur3": Case(["blur:3"], target=0.38),
    "blur7": Case(["blur:7"], target=0.55),
    "blur31": Case(["blur:31"], target=1.0),
    "gaussian13": Case(["gaussian:2"], target=1.0),
    "filter3": Case([Filter(weights(3, 3))], target=0.38),
    "filter5": Case([Filter(weights(5, 5))], target=0.62),
    "filter11": Case([Filter(weights(11, 11))], target=2.1),
    "filter3d": Case([Filter(weights(3, 3, 3))], "volume", target=0.7),
    "equalize": Case(["equalize"], target=0.45),
    "cmn": Case([CMN], target=0.25),
    "resize": Case(["resize:640x360"], target=0.4),
    "chain": Case(["equalize", "blur:5", CMN], target=0.6),
}
SIZES = {f"blur{side}": Case([f"blur:{side}"]) for side in SIDES}
SIZES |= {f"filter{side}": Case([Filter(weights(side, side))]) for side in SIDES}

_SAME_SIZE = ("blur3", "blur7", "blur31", "gaussian13", "filter3", "filter5", "filter11", "equalize")
SHAPES = {
    f"{name} {batch}": Case(TABLE[name].steps, batch)
    for batch in ("ragged", "odd", "grey", "rgba")
    for name in _SAME_SIZE
}
SHAPES["resize ragged"] = Case(["resize:long=167"], "ragged")
BORDERS = {
    f"blur{side} {border}": Case([f"blur:{side}:border={border}"])
    for side in (3, 31)
    for border in ("reflect1001", "clamp", "wrap", "constant")
}
_DEEP_STEPS = {"blur5": "blur:5", "gaussian13": "gaussian:2", "resize": "resize:640x360"}
DEEP = {
    f"{name} {dtype}": Case([step], dtype, target)
    for dtype, targets in {"uint16": (0.9, 1.8, 0.6), "float32": (1.4, 2.2, 0.75)}.items()
    for (name, step), target in zip(_DEEP_STEPS.items(), targets, strict=True)
}
AUGMENT = {
    "rotate": Case(["rotate:15"], target=0.6),
    "color": Case(["color:brightness=1.2:saturation=1.3:hue=0.05"], target=0.45),
    "median3": Case(["median:3"], target=0.6),
    "median5": Case(["median:5"], target=3.0),
    "dilate3": Case(["dilate:3"], target=0.4),
    "dilate15": Case(["dilate:15"], target=1.0),
    "clahe": Case(["clahe:2"], "green", target=0.3),
    "contrast": Case(["color:contrast=1.3"]),
    "invert": Case(["invert"]),
    "clahe rgb": Case(["clahe:2"]),
    "median7": Case(["median:7"]),
    "median3 uint16": Case(["median:3"], "uint16"),
    "dilate15 uint16": Case(["dilate:15"], "uint16"),
    "color float32": Case(["color:brightness=1.2:saturation=1.3:hue=0.05"], "float32"),
}
SUITES = {
    "table": TABLE,
    "augment": AUGMENT,
    "deep": DEEP,
    "shapes": SHAPES,
    "borders": BORDERS,
    "sizes": SIZES,
}


@cache
def on_device(batch: str) -> Any:
    """The stacks of photographs hold about 398 million values, and `green` a third of that."""
    import cupy

    rng = np.random.default_rng(0)
    if batch == "volume":
        return cupy.asarray(rng.integers(0, 256, (1, 256, 1024, 1024, 1), np.uint8))
    if batch == "rgb":
        return cupy.stack([cupy.asarray(picture(rng, 1920, 1080)) for _ in range(64)])
    rgb = on_device("rgb")
    if batch == "ragged":
        sizes = np.column_stack([rng.integers(330, 421, 2048), rng.integers(480, 521, 2048)]).tolist()
        return [rgb[place % 64, :height, :width].copy() for place, (height, width) in enumerate(sizes)]
    views = {
        "uint16": lambda: rgb.astype(np.uint16) * np.uint16(257),
        "float32": lambda: rgb.astype(np.float32) / np.float32(255),
        "odd": lambda: rgb[:, :, :1919],
        "grey": lambda: rgb.transpose(0, 3, 1, 2).reshape(192, 1080, 1920, 1),
        "green": lambda: rgb[..., 1:2],
        "rgba": lambda: cupy.concatenate([rgb[:48], rgb[16:, ..., :1]], axis=3),
    }
    return cupy.ascontiguousarray(views[batch]())
