from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import store
from ..batch import Batch
from .base import Step, argument, for_channels
from .crop import Crop, Cropping
from .normalize import Normalize
from .values import SWITCH, or_word


@dataclass(frozen=True, eq=False)
class CropMirrorNormalize(Normalize, Cropping):
    """Crop, mirror and normalize in one step, as DALI does.

    The mirror reverses the finished window, padding included. `fill` is an output value and is not
    normalized. With `outside=pad`, one fill value, or a list that long, also covers added channels.
    """

    name = "crop-mirror-normalize"
    aliases = ("cmn",)
    example = "cmn:224:preset=imagenet:dtype=float16"

    mirror: bool | Literal["random"] = argument(
        or_word("random", SWITCH), "Reverse the columns.", default=False
    )

    def check(self) -> None:
        Cropping.check(self)
        Normalize.check(self)

    @property
    def is_random(self) -> bool:
        return "random" in (self.pos, self.mirror)

    @property
    def may_mirror(self) -> bool:
        return bool(self.mirror)

    def prelude(self) -> list[Step]:
        """Padding is no part of the data, and a mirror changes no count."""
        outside: Literal["error", "trim"] = "error" if self.outside == "error" else "trim"
        return [Crop(self.size, self.pos, self.at, self.rounding, outside)] if self.size else []

    def apply(self, batch: Batch) -> Batch:
        fill = self._fill(batch.channels) if self.outside == "pad" else None
        mirror = batch.uniform(3) < 0.5 if self.mirror == "random" else self.mirror
        lookup = self.lookup(batch.channels, 0 if fill is None else fill[batch.channels :])
        return self.arranged(batch.then(lookup, self.window(batch, fill, mirror)))

    def _fill(self, channels: int) -> Array:
        padded = self.channels_out(channels)
        given = for_channels("fill", self.fill, padded if len(self.fill) in (1, padded) else channels)
        return store(np.pad(given, (0, padded - len(given))), np.dtype(self.dtype))
