from dataclasses import dataclass

from ..batch import Batch
from .base import Unmoving
from .color import Color


@dataclass(frozen=True, eq=False)
class Gray(Unmoving):
    """Replace red, green and blue by their luma: 0.299 R + 0.587 G + 0.114 B.

    It keeps the number of channels. For one channel, follow it with bands:0.
    """

    name = "gray"
    aliases = ("grey",)
    example = "gray:p=0.2"

    def apply(self, batch: Batch) -> Batch:
        return Color(saturation=0).apply(batch)
