from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...kernels.geometry import Array, Region, Triples, Z
from ...kernels.ops import UINT8, Op, Window, store
from ..errors import PixmillError
from ..samples import Samples, describe_size
from .base import PixelStep, argument, for_channels, zyx
from .values import MAX_LENGTH, NUMBERS, SIZE, choice, number, or_word, several, whole

SIZE_MEANING = "The window. A depth crops slices or time."
POSITION = or_word("random", several(number(0, 1), "X,Y[,Z]"))
CORNER = several(whole(-MAX_LENGTH, MAX_LENGTH), "X,Y[,Z]")


@dataclass(frozen=True, eq=False)
class Cropping(PixelStep):
    """The window that crop and crop-mirror-normalize take."""

    size: tuple[int, ...] | None = argument(SIZE, SIZE_MEANING, default=None)
    pos: tuple[float, ...] | Literal["random"] = argument(
        POSITION, "Where it lies: 0 is the first edge and 1 the last.", default=(0.5,)
    )
    at: tuple[int, ...] | None = argument(
        CORNER, "Its first corner in pixels, in place of `pos`.", default=None
    )
    rounding: Literal["round", "truncate", "even"] = argument(
        choice("round", "truncate", "even"),
        "How `pos` becomes a pixel: ties away from zero, toward zero, or as torchvision's CenterCrop.",
        default="round",
    )
    outside: Literal["error", "pad", "trim"] = argument(
        choice("error", "pad", "trim"), "What to do where the window leaves the input.", default="error"
    )
    fill: tuple[float, ...] = argument(NUMBERS, "The output value of padding.", default=(0,))

    def check(self) -> None:
        if self.at and self.pos != (0.5,):
            raise PixmillError("give pos or at, not both")

    @property
    def may_cut(self) -> bool:
        return bool(self.size or self.at)

    def window(self, samples: Samples, fill: Array | None, mirror: Array | bool = False) -> Window:
        size = samples.sizes.copy()
        if self.size:
            crops_depth = len(self.size) == 3 and samples.kind != "image"
            size[:, not crops_depth :] = zyx(self.size, 1)[not crops_depth :]
        start = self._start(samples, samples.sizes - size)
        asked = Region(start, start + size)
        overlap = asked & Region.whole(samples.sizes)
        misfits = {"error": (overlap.size != size).any(axis=1), "trim": overlap.is_empty, "pad": []}
        for index in np.flatnonzero(misfits[self.outside])[:1]:
            window, image = (describe_size(sizes[index], samples.kind) for sizes in (size, samples.sizes))
            mend = "add outside=pad" + " or outside=trim, or resize first" * (self.outside == "error")
            raise PixmillError(f"the {window} window leaves the {image} input; {mend}")
        taken = asked if self.outside == "pad" else overlap
        flip = samples.each(np.multiply.outer(mirror, [False, False, True]))
        return Window(taken.start, taken.size, flip, fill)

    def _start(self, samples: Samples, spare: Triples) -> Triples:
        if self.at:
            start = samples.each(zyx(self.at, 0)).copy()
            start[:, Z] *= samples.kind != "image"
            return start
        if self.pos == "random":
            draws = np.column_stack([samples.uniform(axis) for axis in range(3)])
            return np.asarray(np.sign(spare) * (draws * (abs(spare) + 1)).astype(np.int64))
        exact = np.array(zyx(self.pos, 0.5), np.float32).astype(np.float64) * spare
        match self.rounding:
            case "round":
                exact += np.copysign(0.5, exact)
            case "even":
                exact = np.where(spare > 0, np.rint(exact), exact)
        return np.asarray(exact.astype(np.int64))


@dataclass(frozen=True, eq=False)
class Crop(Cropping):
    """Keep a window of each input, padded or trimmed where it leaves the input."""

    name = "crop"
    example = "crop:224:pos=random"

    size: tuple[int, ...] = argument(SIZE, SIZE_MEANING)

    def lower(self, samples: Samples) -> Iterator[Op]:
        is_padded = self.outside == "pad"
        yield self.window(
            samples, store(for_channels("fill", self.fill, samples.channels), UINT8) if is_padded else None
        )
