from dataclasses import dataclass

from ...kernels import ops
from ..batch import Batch
from .base import Unmoving, argument, zyx
from .equalize import check_countable
from .ranges import Varying, varying
from .values import number, size, whole


@dataclass(frozen=True, eq=False)
class Clahe(Unmoving):
    """Raise local contrast: equalize tiles, with a limit, and blend between them, as OpenCV's CLAHE does.

    It takes integers of up to 16 bits. RGB is changed by its luma, and other channels each alone. So is each
    frame or slice.
    """

    name = "clahe"
    example = "clahe:2"

    clip: Varying = argument(varying(number(0.01, 65536)), "The most that contrast is raised by.", default=2)
    tiles: tuple[int, ...] = argument(size(whole(1, 32), axes=2), "How many, across and down.", default=(8,))

    def apply(self, batch: Batch) -> Batch:
        check_countable(batch)
        _, down, across = zyx(self.tiles, 1)
        return batch.then(ops.Clahe(batch.pixel_format, (down, across), self.drawn(batch, "clip")))
