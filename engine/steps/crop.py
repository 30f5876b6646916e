from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from ...kernels.geometry import Array, Region, Triples, Y, Z
from ...kernels.ops import UINT8, Window
from ..batch import MAX_LENGTH, Batch, describe_size
from ..errors import PixmillError
from .base import Step, argument, by_row, fill_for, margin_fill, zyx
from .values import NUMBERS, SIZE, Numbers, PerSample, choice, number, or_per_sample, or_word, several, whole

Position: TypeAlias = tuple[float, ...] | PerSample[tuple[float, ...]] | Literal["random"]

SIZE_MEANING = "The window. A depth crops slices or time."
POSITION = or_word("random", or_per_sample(several(number(0, 1), "X,Y[,Z]")))
CORNER = or_per_sample(several(whole(-MAX_LENGTH, MAX_LENGTH), "X,Y[,Z]"))


@dataclass(frozen=True, eq=False)
class Cropping(Step):
    """The window that crop and crop-mirror-normalize take."""

    size: tuple[int, ...] | None = argument(SIZE, SIZE_MEANING, default=None)
    pos: Position = argument(POSITION, "Where it lies: 0 is the first edge and 1 the last.", default=(0.5,))
    at: tuple[int, ...] | PerSample[tuple[int, ...]] | None = argument(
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
    fill: Numbers | None = argument(NUMBERS, "The output value of padding.", default=(0,))

    def check(self) -> None:
        if self.at and self.pos != (0.5,):
            raise PixmillError("give pos or at, not both")

    @property
    def is_random(self) -> bool:
        return self.pos == "random"

    @property
    def may_cut(self) -> bool:
        return bool(self.size or self.at)

    def unaugmented(self) -> list[Step]:
        return [replace(self, pos=(0.5,)) if self.pos == "random" else self]

    def window(self, batch: Batch, fill: Array | None, mirror: Array | bool = False) -> Window:
        size = batch.sizes.copy()
        if self.size:
            first = Z if len(self.size) == 3 and batch.kind != "image" else Y
            size[:, first:] = zyx(self.size, 1)[first:]
        start = self._start(batch, batch.sizes - size)
        asked = Region(start, start + size)
        overlap = asked & Region.whole(batch.sizes)
        if self.outside == "error":
            _refuse(
                (overlap.size != size).any(axis=1),
                size,
                batch,
                "outside=pad or outside=trim, or resize first",
            )
        elif self.outside == "trim":
            _refuse(overlap.is_empty, size, batch, "outside=pad")
        taken = asked if self.outside == "pad" else overlap
        flip = batch.each(np.multiply.outer(mirror, [False, False, True]))
        return Window(taken.start, taken.size, flip, fill)

    def cut(self, batch: Batch, window: Window) -> Batch:
        if self.pos == "random":
            batch = batch.noting({"at": window.start[:, ::-1][:, : max(len(self.size or ()), 2)]})
        return batch.then(window)

    def _start(self, batch: Batch, spare: Triples) -> Triples:
        if self.at:
            start = batch.each(by_row(batch, self.at, lambda at: zyx(at, 0))).copy()
            if batch.kind == "image":
                start[:, Z] = 0
            return start
        if self.pos == "random":
            draws = np.column_stack([batch.uniform(axis) for axis in range(3)])
            return np.asarray(np.sign(spare) * (draws * (abs(spare) + 1)).astype(np.int64))
        shares = by_row(batch, self.pos, lambda pos: zyx(pos, 0.5))
        exact = shares.astype(np.float32).astype(np.float64) * spare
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
    fill: Numbers | None = argument(
        NUMBERS, "The level of the padding: by default no-data, or 0.", default=None
    )

    def apply(self, batch: Batch) -> Batch:
        return self.cut(batch, self.window(batch, self._fill(batch) if self.outside == "pad" else None))

    def _fill(self, batch: Batch) -> Array:
        if self.fill is None:
            return margin_fill(batch, None)
        return fill_for(batch, self.fill, saturates=batch.form.dtype == UINT8)


def _refuse(misfits: Array, size: Triples, batch: Batch, mend: str) -> None:
    if misfits.any():
        window, image = (describe_size(sizes[misfits.argmax()], batch.kind) for sizes in (size, batch.sizes))
        raise PixmillError(f"the {window} window leaves the {image} input; add {mend}")
