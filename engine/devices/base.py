"""What every device does: run a plan on samples, and bring back what was asked for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ...kernels.cuda.jpeg.coding import Coding
from ...kernels.geometry import Array, Triples
from ...kernels.ops import Mixing
from ...kernels.plan import Plan
from ..codecs.picture import Subsampling


class StagedJpeg(NamedTuple):
    """A file that a GPU will decode."""

    offset: int
    length: int
    coding: Coding


class Yuv420(NamedTuple):
    """Frames as a video codec holds them: `[F, H * 3 / 2, W]`."""

    frames: Array
    mixing: Mixing


class JpegSettings(NamedTuple):
    quality: int
    subsampling: Subsampling


Sample: TypeAlias = Array | StagedJpeg | Yuv420
"""An array is `[D, H, W, C]`. The others are for a device whose `abilities` are not None."""
Wanted: TypeAlias = Literal["pixels", "histogram"] | JpegSettings | Mixing
"""Pixels lie as `plan[-1].shapes`, and a histogram of uint8 is int64 `[C, 256]`.

JpegSettings ask for a file, though a device may give pixels all the same. A Mixing asks for 4:2:0 frames.
"""
Computed: TypeAlias = Array | memoryview | None
"""None for a StagedJpeg that the GPU has doubts about."""


@dataclass(frozen=True)
class Abilities:
    """Of a GPU that workers share."""

    request_bytes: int
    """The most decoded pixels that one request should bring."""


class Device(ABC):
    abilities: Abilities | None = None
    host_bytes = 8 << 20
    """How many bytes of pixels are worth gathering for one call."""

    @abstractmethod
    def run(
        self, plan: Plan, samples: Sequence[Any], wanted: Wanted = "pixels", origins: Triples | None = None
    ) -> Sequence[Computed]:
        """Results last until the next call. Raises MemoryError if the batch does not fit.

        A sample that is given twice is moved and decoded once. With `origins`, each is a part of its source.
        """

    def room(self, shape: tuple[int, ...]) -> Array:
        """Memory to fill, and then to pass to `run` as its only sample without a copy."""
        return np.empty(shape, np.uint8)

    def stage(self, file: bytes) -> int:
        """Hold a file for a StagedJpeg until `unstage`, and return its offset."""
        raise NotImplementedError

    def unstage(self) -> None:  # noqa: B027
        """Forget the staged files."""
