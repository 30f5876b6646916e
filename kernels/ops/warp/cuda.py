"""Warping a ragged batch in one launch, in which each job points to its own matrix."""

from ...cuda.runtime import upload_rows
from ...cuda.work import Share, Work
from ...levels import UINT8
from ..base import of_rows
from . import Warp

ROWS, RESIDENT = 64, 4
PATCH_COLUMNS = 32
"""Of the pixels that 32 threads take at once. Fewer would touch fewer rows of the source at steep angles."""
IN_FLIGHT = 4
"""The pixels that a thread fetches before it mixes any."""


def warp(op: Warp, work: Work, share: Share) -> None:
    terms, fill = op.terms(share.rows, work.dtype), of_rows(op.fill, share.rows, axes=1)
    memory, addresses = upload_rows(terms)
    work, bits = work.setting(memory, weights=addresses), op.fraction_bits(work.dtype)
    if work.dtype == UINT8:
        work.setting(fill=share.of_channels(fill)).launch(
            "ops/warp/warp.cu", ROWS, RESIDENT, BITS=bits, PATCH_COLUMNS=PATCH_COLUMNS, IN_FLIGHT=IN_FLIGHT
        )
    else:
        work = work.with_table(fill, axes=1)
        work.launch_values("ops/warp/warp_values.cu", BITS=bits, SKIPS_NAN=op.skips_nan)
