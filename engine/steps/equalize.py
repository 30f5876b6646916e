from dataclasses import dataclass

from ...kernels import ops
from ..batch import Batch
from ..errors import PixmillError
from .base import Unmoving


@dataclass(frozen=True, eq=False)
class Equalize(Unmoving):
    """Spread each channel's levels evenly from black to white; on uint8, as OpenCV's equalizeHist does.

    It takes integers of up to 16 bits. Each frame has its own tables; a volume has one per channel. A
    constant channel, no-data and an image file's alpha are left alone.
    """

    name = "equalize"
    example = "equalize"

    def apply(self, batch: Batch) -> Batch:
        check_countable(batch)
        return batch.then(ops.Equalize(batch.kind != "volume", batch.alpha, batch.white, batch.nodata))


def check_countable(batch: Batch) -> None:
    if (dtype := batch.form.dtype).kind == "f" or dtype.itemsize > 2:
        raise PixmillError(f"{dtype} has too many levels to count; put rescale:p0,p100:dtype=uint16 first")
