from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...geometry import Array, Integers, Part, Region, Triples
from ...pixel_format import PixelFormat
from ..base import Form, Pointwise

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True, eq=False)
class Retouch(Pointwise):
    """Changes each pixel by its own values and its place. A pass on bytes does that as it loads or stores.

    On a GPU it is a struct of the same name, listed in retouch.cuh, whose `Terms` are a record of `terms`.
    """

    format: PixelFormat
    terms: Array
    """A record for each sample, made by `records`."""

    @abstractmethod
    def changed(self, sample: Array, terms: Any) -> Array:
        """The formula, for a sample that it applies to."""

    @abstractmethod
    def changed_on_cpu(self, pixels: Array, corner: Triples, terms: Array) -> Array:
        """The same for the contiguous part of a sample that begins at `corner`. `terms` has one record."""

    @property
    def depends_on(self) -> Literal["value", "pixel", "place"]:
        """What decides a result: the one value before it, its whole pixel, or also where that lies."""
        return "place"

    @property
    def variant(self) -> tuple[bool, ...]:
        """What its struct is compiled for, beside the format."""
        return ()

    def formula(self, sample: Array, row: int) -> Array:
        return self.changed(sample, self.terms[row]) if self.terms["applies"][row] else sample

    def result(self, given: Form) -> Form:
        return given

    def take(self, rows: Integers) -> Self:
        return replace(self, terms=self.terms[rows])

    def only_for(self, chosen: NDArray[np.bool_], given: Form) -> Self:
        terms = self.terms.copy()
        terms["applies"] &= chosen
        return replace(self, terms=terms)

    def on_cpu(self, source: Part, size: Triples, region: Region, row: int) -> Array:
        if not self.terms["applies"][row]:
            return source[region]
        return self.changed_on_cpu(
            np.ascontiguousarray(source[region]), region.start, self.terms[row : row + 1]
        )

    def on_gpu(self, work: "Work", share: "Share") -> None:
        from .cuda import retouch, with_terms

        retouch(self, with_terms(self, work, share.rows))


def records(format: PixelFormat, count: int, **columns: Array) -> Array:
    """Terms that apply to all samples. Eight bytes for that keep one record aligned after another."""
    return format.records(count, applies=np.ones(1, np.int64), **columns)
