"""What rotate and affine share."""

import numpy as np

from ...kernels.geometry import Array, Triples, Z
from ...kernels.ops import Sampling, Warp
from ..batch import Batch
from ..errors import PixmillError
from .base import margin_fill
from .mixing import mixed
from .ranges import varying
from .values import Numbers, choice, number

DEGREES = varying(number(-360, 360))
SAMPLING = choice("bilinear", "nearest")
METHOD_MEANING = "How pixels are sampled. Neither antialiases."
FILL_MEANING = "The level where nothing of the input lies: by default no-data, transparent, or 0."


def turning(degrees: Array) -> Array:
    """`[N, 2, 2]`, anticlockwise as the picture is shown. Rounding makes quarter turns exact."""
    radians = np.radians(degrees)
    cos, sin = np.round(np.cos(radians), 15), np.round(np.sin(radians), 15)
    return np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)


def warped(
    batch: Batch, linear: Array, shift: Array | float, size: Triples, method: Sampling, fill: Numbers | None
) -> Batch:
    """Through `linear` about the centre, which then lies `shift` pixels from the centre of `size`."""
    origin = size[:, :Z:-1] / 2 + shift - (linear * batch.sizes[:, None, :Z:-1]).sum(axis=2) / 2
    levels = margin_fill(batch, fill)
    try:
        return mixed(batch, Warp.of(np.dstack([linear, origin]), size, method, levels))
    except OverflowError:
        raise PixmillError("cannot shrink so long a side so much; resize it first") from None
