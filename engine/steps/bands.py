from dataclasses import dataclass, replace

from ...kernels import ops
from ..batch import Batch
from ..errors import PixmillError
from .base import Unmoving, argument
from .values import MAX_CHANNELS, several, whole

NUMBERS = several(whole(0, 65535), "a list", most=MAX_CHANNELS)


@dataclass(frozen=True, eq=False)
class Bands(Unmoving):
    """Pick and order the channels. One may be picked more than once.

    An image file's alpha stays alpha if it is picked last, after others.
    """

    name = "bands"
    example = "bands:3,2,1"

    bands: tuple[int, ...] = argument(NUMBERS, "The channels, counted from 0.")

    def apply(self, batch: Batch) -> Batch:
        last = batch.bands - 1
        if max(self.bands) > last:
            present = f"0 to {last}" if last else "only 0"
            raise PixmillError(f"there is no band {max(self.bands)}: the input has {present}")
        alpha = batch.alpha and len(self.bands) > 1 and self.bands[-1] == last
        keeps_colours = self.bands[: len(self.bands) - alpha] == tuple(range(batch.bands - batch.alpha))
        return replace(
            picked(batch, self.bands), alpha=alpha, has_own_bands=batch.has_own_bands and keeps_colours
        )


def picked(batch: Batch, bands: tuple[int, ...]) -> Batch:
    """Those of each set of channels."""
    starts = range(0, batch.channels, batch.bands)
    return batch.then(ops.Bands(tuple(start + band for start in starts for band in bands)))
