"""Around an operation that mixes pixels, to keep transparency and no-data out of their neighbours."""

import math
from dataclasses import replace

from ...kernels.geometry import Array
from ...kernels.levels import UINT8, DType, real_type
from ...kernels.ops import Alpha, Linear, Pointwise, Resample, Stencil, Warp
from ..batch import Batch


def mixed(batch: Batch, op: Stencil | Resample | Warp) -> Batch:
    """The batch after `op`. With either of the two, it runs on floats, in which NaN marks what is missing."""
    given, wanted = batch.form.dtype, op.result(batch.form).dtype
    if (batch.nodata is None and not batch.alpha) or (not isinstance(op, Stencil) and op.method == "nearest"):
        return batch.then(op)
    if batch.nodata is None and isinstance(op, Resample) and given == UINT8 and op.has_byte_kernel:
        return batch.then(replace(op, premultiply=True))
    real, keeps_alpha = real_type(given), isinstance(op, Stencil) and op.keep_alpha
    before: list[Pointwise] = []
    after: list[Pointwise] = []
    if batch.nodata is not None:
        before.append(_marking(batch, real, batch.nodata, math.nan))
    if batch.alpha:
        before.append(Alpha("hide" if keeps_alpha else "multiply", batch.full_white, real))
    if batch.alpha and not keeps_alpha:
        after.append(Alpha("divide", batch.full_white, wanted if batch.nodata is None else real))
    nodata = batch.nodata if wanted == given else batch.nodata_in(wanted)
    if nodata is not None or keeps_alpha:
        after.append(
            replace(_marking(batch, wanted, math.nan, nodata or 0), reserves_blank=nodata is not None)
        )
    op = replace(op, skips_nan=nodata is not None or keeps_alpha)
    if isinstance(op, Stencil):
        op = replace(op, dtype=real, fill=_through(before, op.fill))
    elif isinstance(op, Warp):
        op = replace(op, fill=_through(before, op.fill))
    return replace(batch, nodata=nodata).then(*before, op, *after)


def _marking(batch: Batch, dtype: DType, nodata: float, blank: float) -> Linear:
    return replace(
        Linear.conversion(batch.channels, dtype), nodata=nodata, blank=blank, has_alpha=batch.alpha
    )


def _through(ops: list[Pointwise], pixels: Array) -> Array:
    for op in ops:
        pixels = op.formula(pixels, 0)
    return pixels
