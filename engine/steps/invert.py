from dataclasses import dataclass

from ...kernels import ops
from ..batch import Batch
from .base import Unmoving


@dataclass(frozen=True, eq=False)
class Invert(Unmoving):
    """Make the negative: black and white change places. Alpha and no-data are left alone."""

    name = "invert"
    example = "invert"

    def apply(self, batch: Batch) -> Batch:
        return batch.then(ops.Invert.of(batch.pixel_format, len(batch)))
