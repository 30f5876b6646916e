from collections.abc import Iterator
from dataclasses import dataclass

from ...kernels import ops
from ..samples import Samples
from .base import PixelStep


@dataclass(frozen=True, eq=False)
class Equalize(PixelStep):
    """Spread each channel's levels evenly from 0 to 255, with the bytes of OpenCV's equalizeHist.

    Each frame has its own tables; a volume has one per channel. A constant channel and an image file's
    alpha are left alone.
    """

    name = "equalize"
    example = "equalize"

    def lower(self, samples: Samples) -> Iterator[ops.Op]:
        yield ops.Equalize(per_plane=samples.kind != "volume", keep_alpha=samples.alpha)
