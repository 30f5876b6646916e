from dataclasses import dataclass

from ...kernels import ops
from ..batch import Batch
from .base import Step


@dataclass(frozen=True, eq=False)
class Equalize(Step):
    """Spread each channel's levels evenly from 0 to 255, with the bytes of OpenCV's equalizeHist.

    Each frame has its own tables; a volume has one per channel. A constant channel and an image file's
    alpha are left alone.
    """

    name = "equalize"
    example = "equalize"

    @property
    def may_move(self) -> bool:
        return False

    def apply(self, batch: Batch) -> Batch:
        return batch.then(ops.Equalize(per_plane=batch.kind != "volume", keep_alpha=batch.alpha))
