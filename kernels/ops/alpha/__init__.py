from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from ...geometry import Array
from ...levels import DType, real_type, store
from ..base import Form, Pointwise

if TYPE_CHECKING:
    from ...cuda.work import Share, Work


@dataclass(frozen=True)
class Alpha(Pointwise):
    """Weigh the colours by the last channel before pixels are mixed, or undo that afterwards.

    `hide` makes the colour of a wholly transparent pixel NaN, for an operation that skips those.
    """

    way: Literal["multiply", "divide", "hide"]
    opaque: float
    dtype: DType

    @property
    def keeps_levels(self) -> bool:
        return True

    def formula(self, sample: Array, row: int) -> Array:
        values = sample.astype(real_type(sample.dtype))
        colours, share = values[..., :-1], values[..., -1:] / values.dtype.type(self.opaque)
        with np.errstate(all="ignore"):
            match self.way:
                case "multiply":
                    colours *= share
                case "divide":
                    colours[...] = np.where(share > 0, colours / share, 0)
                case "hide":
                    colours[...] = np.where(share > 0, colours, np.nan)
        return store(values, self.dtype)

    def result(self, given: Form) -> Form:
        return given._replace(dtype=self.dtype)

    def on_gpu(self, work: "Work", share: "Share") -> None:
        work.launch_values("ops/alpha/alpha.cu", np.float64(self.opaque), WAY=self.way.upper())
