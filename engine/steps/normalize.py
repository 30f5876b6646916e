import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...kernels.ops import Layout, Lookup, store
from ..batch import AXIS_LETTERS, Batch
from ..errors import PixmillError
from .base import Step, argument, for_channels
from .values import NUMBERS, SWITCH, Value, choice, number, or_word, whole

PRESETS = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}
"""Mean and standard deviation, for pixels from 0 to 1."""


def _read_layout(value: Any) -> str:
    letters = str(value).lower()
    if sorted(letters) not in map(sorted, AXIS_LETTERS.values()):
        raise ValueError(value)
    return letters


LAYOUT = Value("an order of the letters hwc, fhwc (frames) or dhwc (volumes)", _read_layout)


@dataclass(frozen=True, eq=False)
class Normalize(Step):
    """Turn pixels into a tensor: scale * (v - mean) / std + shift.

    The formula is evaluated in float64 and rounded once to the type. Integers take ties to even and saturate.
    """

    name = "normalize"
    example = "normalize:preset=imagenet:dtype=float16"

    mean: tuple[float, ...] | Literal["auto"] = argument(
        or_word("auto", NUMBERS), "Subtracted. `auto` measures mean and std over the dataset.", default=(0,)
    )
    std: tuple[float, ...] = argument(NUMBERS, "Divided by.", default=(1,))
    unit: int = argument(
        Value("255 | 1", whole(1, 255).read),
        "White, in mean and std: 1 for torchvision's numbers.",
        default=255,
    )
    preset: str | None = argument(choice(*PRESETS), "A well-known mean and std.", default=None)
    scale: float = argument(number(), "Multiplied by.", default=1)
    shift: float = argument(number(), "Added.", default=0)
    dtype: str = argument(
        choice("float32", "float16", "uint8", "int8"), "The result's type.", default="float32"
    )
    layout: str | None = argument(
        LAYOUT, "The order of the axes; chw, fchw or cdhw by default.", default=None
    )
    pad_channels: bool = argument(SWITCH, "Add channels of 0 up to a power of two.", default=False)

    def check(self) -> None:
        if self.unit not in (1, 255):
            raise PixmillError(f"unit must be 255 or 1; got {self.unit}")
        if 0 in self.std:
            raise PixmillError("std must not be 0")
        if self.preset and (self.mean, self.std) != ((0,), (1,)):
            raise PixmillError("give preset, or mean and std, not both")
        if self.mean == "auto" and self.std != (1,):
            raise PixmillError("mean=auto measures std too; leave std out")
        if self.mean != "auto" and len({len(self.mean), len(self.std)} - {1}) > 1:
            raise PixmillError(f"mean has {len(self.mean)} values and std has {len(self.std)}")

    def check_for_volumes(self) -> None:
        if self.layout and not self.needs_volume:
            raise PixmillError(f"layout={self.layout} does not fit a volume, whose axes are dhwc")

    @property
    def is_final(self) -> bool:
        return self.dtype != "uint8" or self.layout not in AXIS_LETTERS.values()

    @property
    def needs_volume(self) -> bool:
        return "d" in (self.layout or "")

    def channel_counts(self) -> set[int]:
        return super().channel_counts() | ({3} if self.preset else set())

    def prelude(self) -> list[Step]:
        """The steps that give the pixels which this one normalizes."""
        return []

    def doubt(self) -> str | None:
        """What to tell a user whose numbers look as if they were in the other unit."""
        if self.mean == "auto" or (self.mean, self.std) == ((0,), (1,)):
            return None
        largest = max(map(abs, self.mean + self.std))
        if self.unit == 255 and largest <= 1:
            return f"{self.name}: mean and std look like shares of 1, but white is 255; add unit=1"
        if self.unit == 1 and largest > 2:
            return f"{self.name}: mean and std look like levels up to 255, but unit=1; leave unit out"
        return None

    @property
    def may_move(self) -> bool:
        return self.may_cut or self.may_mirror

    def apply(self, batch: Batch) -> Batch:
        return self.arranged(batch.then(self.lookup(batch.channels)))

    def lookup(self, channels: int, extra: Any = 0) -> Lookup:
        """The formula for all 256 levels. Added channels hold `extra`."""
        if self.mean == "auto":
            raise PixmillError("mean=auto needs a dataset to measure: use it with run, or give the numbers")
        means, stds = PRESETS[self.preset] if self.preset else (self.mean, self.std)
        mean = for_channels("preset" if self.preset else "mean", means, channels)[:, None]
        std = for_channels("std", stds, channels)[:, None]
        levels = np.arange(256) / (255 if self.preset or self.unit == 1 else 1)
        table = np.empty((self.channels_out(channels), 256))
        table[:channels] = self.scale * (levels - mean) / std + self.shift
        table[channels:] = np.reshape(extra, (-1, 1))
        return Lookup(store(table, np.dtype(self.dtype)))

    def channels_out(self, channels: int) -> int:
        return 1 << (channels - 1).bit_length() if self.pad_channels else channels

    def arranged(self, batch: Batch) -> Batch:
        letters = AXIS_LETTERS[batch.kind]
        layout = self.layout or {"image": "chw", "frames": "fchw", "volume": "cdhw"}[batch.kind]
        if sorted(layout) != sorted(letters):
            raise PixmillError(f"layout={layout} does not fit this input, whose axes are {letters}")
        if layout == letters:
            return batch
        axes = tuple("zhwc".index(axis) for axis in re.sub("[fd]", "z", layout).rjust(4, "z"))
        return batch.then(Layout(axes))
