from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import UINT8, UINT16, store
from ...kernels.ops import Linear, Lookup
from ..batch import CHANNELS_LAST, Batch
from ..errors import PixmillError
from .bands import picked
from .base import Step, Yield, argument, by_row, for_channels
from .values import NUMBERS, PIXEL_TYPE, SWITCH, Numbers, Value, all_values, choice, number, or_word, whole

PRESETS = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}
"""Mean and standard deviation, for pixels from 0 to 1."""


def _read_layout(value: Any) -> str:
    letters = str(value).lower()
    if sorted(letters) not in map(sorted, CHANNELS_LAST):
        raise ValueError(value)
    return letters


LAYOUT = Value(
    "an order of the letters hwc, fhwc (frames), dhwc (a volume) or fdhwc (several)",
    _read_layout,
    words=("chw", "hwc"),
)
UNIT = Value(
    "1 | 255 | 65535 | own", or_word("own", whole(1, 65535)).read, words=("1", "255", "65535", "own")
)
_CHANNELS_FIRST = {"image": "chw", "frames": "fchw", "volume": "cdhw"}


@dataclass(frozen=True, eq=False)
class Normalize(Step):
    """Turn pixels into a tensor: scale * (v - mean) / std + shift.

    The formula is evaluated in float64 and rounded once to the type. Integers take ties to even and saturate.
    Unsigned pixels are first scaled so that white is `unit`; signed and float ones are taken as they are.
    No-data becomes the mean.
    """

    name = "normalize"
    example = "normalize:preset=imagenet:dtype=float16"

    mean: Numbers | Literal["auto"] = argument(
        or_word("auto", NUMBERS), "Subtracted. `auto` measures mean and std over the dataset.", default=(0,)
    )
    std: Numbers = argument(NUMBERS, "Divided by.", default=(1,))
    unit: int | Literal["own"] | None = argument(
        UNIT,
        "White, in mean and std: 1 for torchvision's numbers, `own` for the pixels' own levels. "
        "It is 255 for uint8, and must be given for uint16.",
        default=None,
    )
    preset: str | None = argument(choice(*PRESETS), "A well-known mean and std.", default=None)
    scale: float = argument(number(), "Multiplied by.", default=1)
    shift: float = argument(number(), "Added.", default=0)
    dtype: str = argument(PIXEL_TYPE, "The result's type.", default="float32")
    layout: str | None = argument(
        LAYOUT, "The order of the axes; chw, fchw or cdhw by default.", default=None
    )
    pad_channels: bool = argument(SWITCH, "Add channels of 0 up to a power of two.", default=False)

    def check(self) -> None:
        if self.unit not in (None, 1, 255, 65535, "own"):
            raise PixmillError(f"unit must be 1, 255, 65535 or own; got {self.unit}")
        if any(0 in std for std in all_values(self.std)):
            raise PixmillError("std must not be 0")
        if self.preset and self._has_numbers:
            raise PixmillError("give preset, or mean and std, not both")
        if self.mean == "auto" and self.std != (1,):
            raise PixmillError("mean=auto measures std too; leave std out")
        mean, std = self.mean, self.std
        if isinstance(mean, tuple) and isinstance(std, tuple) and len({len(mean), len(std)} - {1}) > 1:
            raise PixmillError(f"mean has {len(mean)} values and std has {len(std)}")

    def check_for_volumes(self) -> None:
        if self.layout and not self.needs_volume:
            raise PixmillError(f"layout={self.layout} does not fit a volume, whose axes are dhwc")

    @property
    def yields(self) -> Yield:
        return "tensor" if self.dtype != "uint8" or self.must_be_last else "picture"

    @property
    def must_be_last(self) -> bool:
        return self.layout not in CHANNELS_LAST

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
        if not isinstance(self.mean, tuple) or not isinstance(self.std, tuple) or not self._has_numbers:
            return None
        largest = max(map(abs, self.mean + self.std))
        if self.unit in (None, 255, 65535) and largest <= 1:
            white = self.unit or 255
            return f"{self.name}: mean and std look like shares of 1, but white is {white}; add unit=1"
        if self.unit == 1 and largest > 2:
            return f"{self.name}: mean and std look like levels up to 255, but unit=1; leave unit out"
        return None

    @property
    def may_move(self) -> bool:
        return self.may_cut or self.may_mirror

    @property
    def _has_numbers(self) -> bool:
        return (self.mean, self.std) != ((0,), (1,))

    def apply(self, batch: Batch) -> Batch:
        return self.normalized(batch)

    def normalized(self, batch: Batch, added: Any = 0) -> Batch:
        """The channels that `pad_channels` adds hold `added`."""
        if self.mean == "auto":
            raise PixmillError("mean=auto needs a dataset to measure: use it with run, or give the numbers")
        means, stds = PRESETS[self.preset] if self.preset else (self.mean, self.std)
        bands, padded = batch.bands, self.channels_out(batch.bands)
        key = "preset" if self.preset else "mean"
        mean = by_row(batch, means, partial(for_channels, key, channels=bands))
        std = by_row(batch, stds, partial(for_channels, "std", channels=bands))
        added = np.broadcast_to(added, (*np.shape(added)[:-1], padded - bands))
        make = self._lookup if batch.form.dtype == UINT8 else self._linear
        op = make(batch, mean, std, added)
        if batch.times > 1 and padded > bands:  # an operation adds channels only after all the sets
            batch = picked(batch, tuple(min(band, bands - 1) for band in range(padded)))
        alpha = batch.alpha and padded == bands and self.yields == "picture"
        return replace(batch.then(op), layout=self._layout(batch), alpha=alpha, white=None, nodata=None)

    def channels_out(self, channels: int) -> int:
        return 1 << (channels - 1).bit_length() if self.pad_channels else channels

    def _lookup(self, batch: Batch, mean: Array, std: Array, added: Array) -> Lookup:
        levels = np.arange(256)
        values = levels / self._levels_per_unit(batch)
        table = self.scale * (values - mean[..., None]) / std[..., None] + self.shift
        table[..., : batch.bands - batch.alpha, levels == batch.nodata] = self.shift
        table = _for_all_channels(batch, table, np.multiply.outer(added, np.ones(256)))
        return Lookup(store(table, np.dtype(self.dtype)))

    def _linear(self, batch: Batch, mean: Array, std: Array, added: Array) -> Linear:
        dtype, levels = np.dtype(self.dtype), self._levels_per_unit(batch)
        terms = np.stack(np.broadcast_arrays(mean * levels, self.scale / (std * levels), self.shift), axis=-1)
        terms = _for_all_channels(batch, terms, np.stack(np.broadcast_arrays(0, 0, added), axis=-1))
        blank = store(np.array([self.shift]), dtype).item()
        return Linear(terms, dtype, nodata=batch.nodata, blank=blank, has_alpha=batch.alpha)

    def _levels_per_unit(self, batch: Batch) -> float:
        """How many of the pixels' levels make 1 in mean and std."""
        unit, dtype = 1 if self.preset else self.unit, batch.form.dtype
        depends_on_unit = self._has_numbers or self.scale != 1 or np.dtype(self.dtype).itemsize == 1
        if unit is None and dtype == UINT16 and depends_on_unit:
            raise PixmillError(
                "the pixels are uint16, so add unit=255 or unit=65535 to say which level is white in its "
                "numbers, or unit=own if they are in the pixels' own levels"
            )
        if unit is None or unit == "own" or (dtype.kind != "u" and not batch.white):
            return 1
        return batch.full_white / unit

    def _layout(self, batch: Batch) -> str:
        letters, layout = batch.axis_letters, self.layout or _CHANNELS_FIRST[batch.kind]
        if batch.is_sequence and "f" not in layout:
            layout = "f" + layout
        if sorted(layout) != sorted(letters):
            raise PixmillError(f"layout={layout} does not fit this input, whose axes are {letters}")
        return layout


def _for_all_channels(batch: Batch, own: Array, added: Array) -> Array:
    """Rows for the channels of one set and for those added to it, repeated for each set."""
    if batch.times == 1 and not added.size:
        return own
    samples = np.broadcast_shapes(own.shape[:-2], added.shape[:-2])
    parts = [np.broadcast_to(part, (*samples, *part.shape[-2:])) for part in (own, added)]
    return np.tile(np.concatenate(parts, axis=-2), (batch.times, 1))
