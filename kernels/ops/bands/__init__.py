from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...geometry import Array
from ..base import Form, Pointwise

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True)
class Bands(Pointwise):
    """These channels, in this order."""

    channels: tuple[int, ...]

    @property
    def keeps_levels(self) -> bool:
        return True

    @property
    def picked_channels(self) -> tuple[int, ...]:
        return self.channels

    def formula(self, sample: Array, row: int) -> Array:
        return sample.take(self.channels, axis=-1)

    def result(self, given: Form) -> Form:
        return given._replace(channels=len(self.channels))

    def on_gpu(self, work: "Work", share: "Share") -> None:
        work.with_table(np.array(self.channels, np.int32), axes=1).launch_values("ops/bands/bands.cu")
