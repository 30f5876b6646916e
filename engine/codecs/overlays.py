"""An animation whose frames are drawn over one another, as browsers play GIF and APNG."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array
from .colors import with_channels, without_alpha
from .picture import Frame, Size


class Disposal(Enum):
    """What becomes of an overlay's rectangle once it has been shown."""

    KEEP = auto()
    CLEAR = auto()
    RESTORE = auto()


class Overlay(NamedTuple):
    pixels: Array
    left: int
    top: int
    blends: bool
    """Otherwise its transparent pixels replace what is below them too."""
    disposal: Disposal
    delay: int


def played(overlays: Iterable[Overlay], size: Size, has_alpha: bool) -> Iterator[Frame]:
    """Whole frames, from a transparent start. Unless it `has_alpha`, only those that need it get alpha."""
    canvas = None
    for overlay in overlays:
        height, width, channels = overlay.pixels.shape
        if canvas is None:
            canvas = np.zeros((size[1], size[0], without_alpha(channels) + 1), overlay.pixels.dtype)
        area = canvas[overlay.top : overlay.top + height, overlay.left : overlay.left + width]
        before = area.copy() if overlay.disposal == Disposal.RESTORE else 0
        pixels = with_channels(overlay.pixels, canvas.shape[2])
        if overlay.blends:
            _blend(area, pixels)
        else:
            area[:] = pixels
        is_opaque = not has_alpha and canvas[..., -1].min() == np.iinfo(canvas.dtype).max
        yield _without_last(canvas) if is_opaque else canvas.copy(), overlay.delay
        if overlay.disposal != Disposal.KEEP:
            area[:] = before


def _without_last(canvas: Array) -> Array:
    """A channel at a time is several times as fast as a slice's copy."""
    return np.stack([canvas[..., channel] for channel in range(canvas.shape[2] - 1)], axis=-1)


def _blend(below: Array, above: Array) -> None:
    opaque, alpha = np.iinfo(above.dtype).max, above[..., -1]
    whole_pixel = f"u{above.itemsize * above.shape[2]}"
    np.copyto(below.view(whole_pixel)[..., 0], above.view(whole_pixel)[..., 0], where=alpha == opaque)
    is_mixed = (alpha > 0) & (alpha < opaque)
    for row in np.flatnonzero(is_mixed.any(axis=1)):
        top, bottom = (each[row, is_mixed[row]].astype(np.float64) for each in (above, below))
        showing = bottom[:, -1:] * (1 - top[:, -1:] / opaque)
        total = top[:, -1:] + showing
        colors = (top[:, :-1] * top[:, -1:] + bottom[:, :-1] * showing) / total
        below[row, is_mixed[row]] = np.rint(np.hstack([colors, total]))
