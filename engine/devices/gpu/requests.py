"""What a worker asks of the GPU, which its parent alone holds. Bulk data lies in the worker's arena."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ....kernels.cuda.jpeg.coding import CODING, Coding
from ....kernels.geometry import Array, Integers, Triples
from ....kernels.ops import Mixing
from ....kernels.plan import Plan
from ..base import Abilities, JpegSettings, Wanted
from .arena import Arena

SOURCE = np.dtype([("offset", "i8"), ("length", "i8"), ("size", "i8", 3), ("coding", CODING)])
"""Where a sample lies, and its `(z, y, x)` as the plan takes it."""
PIXELS = Coding(0, 0, 0, False)
"""The coding of a source that is no file."""

RESULT = np.dtype([("offset", "i8"), ("length", "i8"), ("is_decoded", "?")])

_USUAL_COMPRESSION = 10


@dataclass(frozen=True, eq=False)
class Request:
    plan: Plan
    sources: Array
    """A SOURCE each. JPEG files are decoded to `plan[0].load.channels`, 1 or 3."""
    rows: Integers
    """For each row of the plan, its source."""
    origins: Triples | None
    from_yuv: Mixing | None
    """The one source is 4:2:0 frames, to be converted to RGB first."""
    wanted: Wanted
    free_offset: int
    """The arena is the service's from here on, for the results."""

    @property
    def is_file(self) -> Array:
        return np.asarray(self.sources["coding"]["sampling"] != PIXELS.sampling)

    @property
    def source_bytes(self) -> int:
        """Once decoded. A draft counts at its full size, as it has all the coefficients."""
        load, pixels = self.plan[0].load, self.sources["size"].prod(axis=1)
        return int(pixels @ self.sources["coding"]["shrink"] ** 2) * load.channels * load.dtype.itemsize

    @property
    def result_bytes(self) -> int:
        """As pixels."""
        return int(self.plan[-1].shapes.prod(axis=1).sum()) * self.plan[-1].dtype.itemsize

    @property
    def likely_reply_bytes(self) -> int:
        match self.wanted:
            case JpegSettings():
                return self.result_bytes // _USUAL_COMPRESSION
            case Mixing():
                return self.result_bytes // 2
            case "pixels":
                return self.result_bytes
        return 0


@dataclass(frozen=True, eq=False)
class Reply:
    results: Array | None
    """A RESULT for each row, or None if the device ran out of memory."""
    seconds: dict[str, float] = field(default_factory=dict)
    """The time spent to "decode", "compute" and "encode"."""


class Service(Protocol):
    """Called from each worker's thread at once, each with its own arena. An exception ends the run."""

    abilities: Abilities

    def serve(self, request: Request, arena: Arena) -> Reply: ...
