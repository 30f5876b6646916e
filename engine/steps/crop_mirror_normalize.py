from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import store
from ..batch import Batch
from .base import Step, argument, by_row, for_channels
from .crop import Crop, Cropping
from .normalize import Normalize
from .values import SWITCH, PerSample, or_per_sample, or_word


@dataclass(frozen=True, eq=False)
class CropMirrorNormalize(Normalize, Cropping):
    """Crop, mirror and normalize in one step, as DALI does.

    The mirror reverses the finished window, padding included. `fill` is an output value and is not
    normalized. With `outside=pad`, one fill value, or a list that long, also covers added channels.
    """

    name = "crop-mirror-normalize"
    aliases = ("cmn",)
    example = "cmn:224:preset=imagenet:dtype=float16"

    mirror: bool | PerSample[bool] | Literal["random"] = argument(
        or_word("random", or_per_sample(SWITCH)), "Reverse the columns.", default=False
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

    def unaugmented(self) -> list[Step]:
        return Cropping.unaugmented(replace(self, mirror=False) if self.mirror == "random" else self)

    def prelude(self) -> list[Step]:
        """Padding is no part of the data, and a mirror changes no count."""
        outside: Literal["error", "trim"] = "error" if self.outside == "error" else "trim"
        return [Crop(self.size, self.pos, self.at, self.rounding, outside)] if self.size else []

    def apply(self, batch: Batch) -> Batch:
        mirror = batch.uniform(3) < 0.5 if self.mirror == "random" else by_row(batch, self.mirror)
        if self.mirror == "random":
            batch = batch.noting({"mirror": mirror})
        if self.outside != "pad":
            return self.cut(self.normalized(batch), self.window(batch, None, mirror))
        fill = by_row(batch, self.fill or (0,), lambda values: self._fill(values, batch.bands))
        window = self.window(batch, np.tile(fill, batch.times), mirror)
        return self.cut(self.normalized(batch, added=fill[..., batch.bands :]), window)

    def _fill(self, values: tuple[float, ...], channels: int) -> Array:
        padded = self.channels_out(channels)
        given = for_channels("fill", values, padded if len(values) in (1, padded) else channels)
        return store(np.pad(given, (0, padded - len(given))), np.dtype(self.dtype))
