from dataclasses import dataclass

import numpy as np

from ...kernels import ops
from ..batch import Batch, mix
from .base import Unmoving, argument
from .ranges import Varying, varying
from .values import number


@dataclass(frozen=True, eq=False)
class Noise(Unmoving):
    """Add normal noise. Each channel of each pixel has its own, in every frame."""

    name = "noise"
    example = "noise:2..10"

    sigma: Varying = argument(
        varying(number(0, 1e9)), "The standard deviation in the pixels' own levels: of 255 for uint8."
    )

    @property
    def is_random(self) -> bool:
        return True

    def apply(self, batch: Batch) -> Batch:
        keys = (batch.uniform("key") * 2**53).astype(np.uint64)
        keys = mix(keys + batch.rows.frames.astype(np.uint64), 0)  # a sequence's volumes share their seed
        return batch.then(ops.Noise.of(batch.pixel_format, self.drawn(batch, "sigma"), keys))
