from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...geometry import Array
from ..base import Form, Measuring, Parts
from ..linear import Linear
from .ranks import values_at

if TYPE_CHECKING:
    from ...cuda.work import Share, Work

STEEPEST = 1e300
"""The gain where both percentiles are one level: all that lies above it is white."""


@dataclass(frozen=True, eq=False)
class Stretch(Measuring):
    """`line`, with the colours' offset at a low percentile and their gain divided by the way to a high one.

    The percentiles are NumPy's, over all colours together, of the finite values that are not missing.
    """

    per_plane: bool
    percentiles: tuple[float, float]
    line: Linear
    """The same for every sample."""

    def measured(self, pixels: Array) -> Linear:
        values = np.sort(self._counted(pixels))
        return self._line_for(len(values), values.take)

    def measured_in(self, parts: Parts) -> Linear:
        def counted() -> "map[Array]":
            return map(self._counted, parts())

        return self._line_for(sum(map(len, counted())), lambda ranks: values_at(ranks, counted))

    def _counted(self, pixels: Array) -> Array:
        values = (pixels[..., :-1] if self.line.has_alpha else pixels).ravel()
        if values.dtype.kind == "f":
            values = values[np.isfinite(values)]
        return values if self.line.nodata is None else values[values != np.float64(self.line.nodata)]

    def _line_for(self, count: int, at_ranks: Callable[[Array], Array]) -> Linear:
        low = high = 0.0
        if count:
            places = np.array(self.percentiles) / 100 * (count - 1)
            ranks = np.concatenate([np.floor(places), np.ceil(places)]).astype(np.int64)
            below, above = at_ranks(ranks).astype(np.float64).reshape(2, 2) + 0.0  # -0 sorts as 0 does
            low, high = below + (above - below) * (places - np.floor(places))
        terms = self.line.terms.copy()
        colours = terms[:-1] if self.line.has_alpha else terms
        colours[:, 0], colours[:, 1] = low, colours[:, 1] / (high - low) if high > low else STEEPEST
        return replace(self.line, terms=terms)

    def result(self, given: Form) -> Form:
        return self.line.result(given)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import stretch

        stretch(self, work)
