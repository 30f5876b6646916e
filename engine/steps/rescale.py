from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...kernels.levels import UINT16, full_white
from ...kernels.ops import Linear, Stretch
from ..batch import Batch
from .base import Unmoving, Yield, argument, black_level
from .values import PIXEL_TYPE, Value, number


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    in_percentiles: bool

    def __str__(self) -> str:
        mark = "p" if self.in_percentiles else ""
        return ",".join(mark + repr(end).removesuffix(".0") for end in (self.low, self.high))


def _read_span(value: Any) -> Span:
    parts = str(value).split(",") if isinstance(value, str | Span) else value
    ends = [str(part).strip().lower() for part in parts]
    if in_percentiles := all(end.startswith("p") for end in ends):
        low, high = (number(0, 100).read(end[1:]) for end in ends)
    else:
        low, high = map(number().read, ends)
    if high - low < 1e-38:
        raise ValueError(value)
    return Span(low, high, in_percentiles)


SPAN = Value("LOW,HIGH, rising: two levels as in 0,4095, or two percentiles as in p1,p99.8", _read_span)


@dataclass(frozen=True, eq=False)
class Rescale(Unmoving):
    """Map a range of levels to all of a type's, or to 0..1 for floats, and clamp what lies outside.

    Percentiles are of all the sample's channels and frames together, without NaN and no-data; in a video
    clip, of each frame. Alpha keeps its opacity. No-data becomes the type's lowest level, or NaN.
    """

    name = "rescale"
    example = "rescale:p1,p99.8"

    range: Span = argument(SPAN, "The levels that become black and white.")
    dtype: str = argument(PIXEL_TYPE, "The result's type.", default="uint8")

    @property
    def yields(self) -> Yield:
        return "picture"

    def apply(self, batch: Batch) -> Batch:
        span, dtype = self.range, np.dtype(self.dtype)
        black, white, nodata = black_level(dtype), full_white(dtype), batch.nodata_in(dtype)
        low, high = (0, 1) if span.in_percentiles else (span.low, span.high)
        terms = np.tile([low, (white - black) / (high - low), black], (batch.channels, 1))
        if batch.alpha:
            terms[-1] = 0, white / batch.full_white, 0
        line = Linear(terms, dtype, (black, white), has_alpha=batch.alpha)
        if nodata is not None:
            line = replace(line, nodata=batch.nodata, blank=nodata, reserves_blank=True)
        per_plane = batch.is_clip and batch.kind == "frames"
        op = Stretch(per_plane, (span.low, span.high), line) if span.in_percentiles else line
        # The range is stated, so that even a dark result may go into an 8-bit format.
        return replace(batch.then(op), white=white if dtype == UINT16 else None, nodata=nodata)
