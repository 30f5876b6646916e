"""What a worker asks of the GPU, which the parent alone holds. Bulk data lies in the lane's arena."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from ....kernels.geometry import Array, Triples
from ....kernels.ops import Mixing
from ....kernels.plan import Plan
from ...codecs.jpeg import Subsampling
from .arena import Arena

SOURCE = np.dtype([("offset", "i8"), ("length", "i8"), ("size", "i8", 3), ("orientation", "i8")])
"""Where a sample lies, and its upright `(z, y, x)`. A JPEG file has its EXIF orientation, 1 to 8."""
PIXELS = 0
"""The orientation of a source that is packed uint8 `[D, H, W, C]` already."""

RESULT = np.dtype([("offset", "i8"), ("length", "i8"), ("form", "i8")])
RAW, JPEG, REFUSED = range(3)
"""A result's form: packed as `plan[-1].shapes`, a whole JPEG file, or none as its source was not decoded."""

_USUAL_COMPRESSION = 10


class JpegSettings(NamedTuple):
    quality: int
    subsampling: Subsampling


@dataclass(frozen=True, eq=False)
class Request:
    plan: Plan
    sources: Array
    """One SOURCE for each sample. JPEG files are decoded to `plan[0].load.channels`, 1 or 3."""
    origins: Triples | None
    """Where each source begins in its sample, if it is only a part."""
    jpeg: JpegSettings | None
    """Encode the results, which are single images of 1 or 3 channels. Any may still come back RAW."""
    free_offset: int
    """The arena is the service's from here on, for the results."""
    counts_only: bool = False
    """Bring back each result's histogram in its place: RAW, and 64-bit `[C, 256]`."""
    from_yuv: Mixing | None = None
    """The one source is packed 4:2:0 frames, to be converted to RGB first."""
    to_yuv: Mixing | None = None
    """Bring back the one result as packed 4:2:0 frames."""

    @property
    def likely_result_bytes(self) -> int:
        last = self.plan[-1]
        raw = 0 if self.counts_only else int(last.shapes.prod(axis=1).sum()) * last.dtype.itemsize
        return raw // (_USUAL_COMPRESSION if self.jpeg else 2 if self.to_yuv else 1)


@dataclass(frozen=True, eq=False)
class Reply:
    results: Array | None
    """One RESULT for each sample, or None if the device ran out of memory."""
    seconds: dict[str, float] = field(default_factory=dict)
    """The time spent to "decode", "compute" and "encode"."""


@dataclass(frozen=True)
class Abilities:
    decodes_jpeg: bool
    request_bytes: int
    """The most decoded pixels that one request should bring."""
    jpeg_engines: int = 1
    """How many files the decoder takes at a time."""

    def is_full(self, files: int, pixel_bytes: int) -> bool:
        """Also after a whole round of the decoder, if another like it would not fit."""
        rounds, rest = divmod(files, self.jpeg_engines)
        return pixel_bytes + (pixel_bytes // rounds if rounds and not rest else 0) >= self.request_bytes


class Service(Protocol):
    """Called from every lane's thread at once, each with its own arena. An exception ends the run."""

    abilities: Abilities

    def expect_jpeg(self) -> None:
        """Begin to open the decoder, without waiting for it."""

    def serve(self, request: Request, arena: Arena) -> Reply: ...
