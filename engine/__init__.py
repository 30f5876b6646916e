"""What the user asked for, and the files it is done to.

The public names load on first use, so that help, and a worker, import only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import PixmillError

if TYPE_CHECKING:
    from .job.summary import Summary
    from .pipeline import Pipeline
    from .runner import run
    from .steps import (
        Affine,
        Bands,
        Blur,
        Bucket,
        Clahe,
        Color,
        CoordFlip,
        Crop,
        CropMirrorNormalize,
        Dilate,
        Equalize,
        Erase,
        Erode,
        Filter,
        Flip,
        Gaussian,
        Gray,
        Invert,
        Keep,
        Letterbox,
        Median,
        Noise,
        Normalize,
        Pad,
        PerSample,
        RandomCrop,
        Range,
        Rescale,
        Resize,
        Rotate,
        Step,
        Tile,
    )

__all__ = [
    "Affine",
    "Bands",
    "Blur",
    "Bucket",
    "Clahe",
    "Color",
    "CoordFlip",
    "Crop",
    "CropMirrorNormalize",
    "Dilate",
    "Equalize",
    "Erase",
    "Erode",
    "Filter",
    "Flip",
    "Gaussian",
    "Gray",
    "Invert",
    "Keep",
    "Letterbox",
    "Median",
    "Noise",
    "Normalize",
    "Pad",
    "PerSample",
    "Pipeline",
    "PixmillError",
    "RandomCrop",
    "Range",
    "Rescale",
    "Resize",
    "Rotate",
    "Step",
    "Summary",
    "Tile",
    "run",
]
_HOMES = {"run": ".runner", "Summary": ".job.summary", "Pipeline": ".pipeline"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".steps"), __name__), name)


def __dir__() -> list[str]:
    return __all__
