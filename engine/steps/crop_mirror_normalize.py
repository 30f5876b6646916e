from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import Op, store
from ..samples import Samples
from .base import PixelStep, argument, for_channels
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
    def may_mirror(self) -> bool:
        return bool(self.mirror)

    def prelude(self) -> list[PixelStep]:
        """Padding is no part of the data, and a mirror changes no count."""
        outside: Literal["error", "trim"] = "error" if self.outside == "error" else "trim"
        return [Crop(self.size, self.pos, self.at, self.rounding, outside)] if self.size else []

    def lower(self, samples: Samples) -> Iterator[Op]:
        fill = self._fill(samples.channels) if self.outside == "pad" else None
        mirror = samples.uniform(3) < 0.5 if self.mirror == "random" else self.mirror
        yield self.lookup(samples.channels, 0 if fill is None else fill[samples.channels :])
        yield self.window(samples, fill, mirror)
        yield from self.arrange(samples)

    def _fill(self, channels: int) -> Array:
        padded = self.channels_out(channels)
        given = for_channels("fill", self.fill, padded if len(self.fill) in (1, padded) else channels)
        return store(np.pad(given, (0, padded - len(given))), np.dtype(self.dtype))
