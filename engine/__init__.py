"""What the user asked for, and the files it is done to."""

from .errors import PixmillError
from .job.runner import run
from .job.summary import Summary
from .pipeline import Pipeline
from .steps import (
    Blur,
    CoordFlip,
    Crop,
    CropMirrorNormalize,
    Equalize,
    Filter,
    Flip,
    Gaussian,
    Letterbox,
    Normalize,
    PerSample,
    Resize,
    Step,
)

__all__ = [
    "Blur",
    "CoordFlip",
    "Crop",
    "CropMirrorNormalize",
    "Equalize",
    "Filter",
    "Flip",
    "Gaussian",
    "Letterbox",
    "Normalize",
    "PerSample",
    "Pipeline",
    "PixmillError",
    "Resize",
    "Step",
    "Summary",
    "run",
]
