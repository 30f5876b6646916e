"""What blur, gaussian and filter share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...kernels.geometry import Array, Border
from ...kernels.ops import UINT8, Stencil
from ...kernels.weights import MAX_SIDE, MAX_TAPS, Kernel
from ..batch import Batch
from ..errors import PixmillError
from .base import fill_for, zyx
from .ranges import ranged
from .values import Numbers, or_per_sample, size, whole

WINDOW = or_per_sample(size(ranged(whole(1, MAX_SIDE), stride=2)))
ANCHOR_MEANING = "The window's pixel that lies on the output pixel; -1 is the middle, `size // 2`."
BORDER_MEANING = "What lies outside the image."
FILL_MEANING = "The level outside the image, with `border=constant`."


def check_extent(extent: Sequence[int]) -> None:
    if max(extent) > MAX_SIDE or math.prod(extent) > MAX_TAPS:
        raise PixmillError(
            f"a window of {'x'.join(map(str, extent[::-1]))} is too large: "
            f"the limit is {MAX_SIDE} a side and {MAX_TAPS:,} in all"
        )


def resolve_anchor(anchor: Sequence[int], extent: Sequence[int]) -> list[int]:
    """`X,Y[,Z]` in array order, with each -1 replaced by the middle."""
    resolved = [side // 2 if at == -1 else at for at, side in zip(zyx(anchor, -1), extent, strict=True)]
    for letter, at, side in zip("zyx", resolved, extent, strict=True):
        if at >= side:
            raise PixmillError(
                f"anchor must lie inside the window: {letter} is {at}, allowed -1 to {side - 1}"
            )
    return resolved


def is_on_bytes(batch: Batch) -> bool:
    """Whether its stencils take whole-number weights."""
    return batch.form.dtype == UINT8 and not batch.alpha and batch.nodata is None


def widened(line: Array, length: int) -> Array:
    """With zeros around it, and its middle in the middle."""
    before = length // 2 - len(line) // 2
    return np.pad(line, (before, length - len(line) - before))


def drawn_stencil(
    batch: Batch, values: Array, make: Callable[[Any], Kernel], border: Border, fill: Numbers
) -> Stencil:
    """A kernel for each row of `values`. All have the extent of the largest, so that they share a launch."""
    distinct, choice = np.unique(values, axis=0, return_inverse=True)
    kernels = tuple(make(tuple(each)) for each in distinct.tolist())
    return replace(
        stencil(batch, kernels[0], (-1,), border, fill), kernels=kernels, choice=choice.ravel(), is_drawn=True
    )


def stencil(batch: Batch, kernel: Kernel, anchor: Sequence[int], border: Border, fill: Numbers) -> Stencil:
    """One kernel over every sample, keeping their sizes."""
    return Stencil(
        kernels=(kernel,),
        choice=np.zeros(len(batch), np.int64),
        anchor=batch.each(resolve_anchor(anchor, kernel.extent)),
        size=batch.sizes,
        shift=batch.each(0),
        border=border,
        fill=fill_for(batch, fill),
        dtype=batch.form.dtype,
    )
