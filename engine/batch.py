"""The one value that flows through the steps: samples, and the operations that have been asked of them.

Nothing is computed here. A device runs the batch's plan when a sink, or a step, needs the pixels.
"""

import hashlib
import math
import os
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..kernels.geometry import Array, Integers, Region, Triples, Z
from ..kernels.levels import DType, full_white
from ..kernels.ops import Form, Layout, Op
from ..kernels.pixel_format import PixelFormat
from ..kernels.plan import Plan, plan
from .errors import PixmillError
from .motion import Motion, motions

Kind: TypeAlias = Literal["image", "frames", "volume", "points"]
Seeds: TypeAlias = NDArray[np.uint64]

AXIS_LETTERS: dict[Kind, str] = {"image": "hwc", "frames": "fhwc", "volume": "dhwc"}
SEQUENCE_LETTERS = "fdhwc"
CHANNELS_LAST = (*AXIS_LETTERS.values(), SEQUENCE_LETTERS)
MAX_LENGTH = 2**24
"""The longest side of any sample, in pixels."""


class Rows(NamedTuple):
    """A column each. An input has a row for each of its copies and tiles, and none once it is dropped."""

    inputs: Integers
    """Which input it comes from. In a Pipeline, that is its place in the caller's list."""
    seeds: Seeds
    copies: Integers
    tiles: Array
    """What a tile adds to its input's name."""
    frames: Integers
    """In a Pipeline, a sequence of volumes has a row for each, side by side: which one this is."""
    segments: Integers
    """Which part of its clip, under --segment."""

    @classmethod
    def of(cls, seeds: Seeds, copies: int = 1) -> "Rows":
        """`seeds` has each input's copies side by side."""
        inputs, numbers = np.divmod(np.arange(len(seeds)), copies)
        zeros = np.zeros_like(inputs)
        return cls(inputs, seeds, numbers, np.full(len(seeds), "", object), zeros, zeros)

    def take(self, rows: Integers) -> "Rows":
        return Rows._make(column[rows] for column in self)


class Pixels(NamedTuple):
    """What the operations that are still to do start from."""

    samples: Sequence[Any]
    """For each row, in a form that its device takes. Copies and tiles share their input's."""
    form: Form
    """As they are held, which after `--draft` is smaller than the file says."""
    done: int = 0
    """How many of the batch's operations they have been through."""


class Draws(NamedTuple):
    """What one random step has drawn: for each key, a column with a value or several for each row."""

    step: str
    columns: Mapping[str, Array]
    chosen: NDArray[np.bool_] | None = None
    """The rows that it applies to, if it has a chance."""

    def take(self, rows: Integers) -> "Draws":
        columns = {key: column[rows] for key, column in self.columns.items()}
        return Draws(self.step, columns, None if self.chosen is None else self.chosen[rows])

    def of_row(self, row: int) -> dict[str, Any]:
        applied = {} if self.chosen is None else {"applied": bool(self.chosen[row])}
        columns = self.columns if applied.get("applied", True) else {}
        return {"step": self.step, **applied, **{key: each[row].tolist() for key, each in columns.items()}}


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples of one kind and channel count, of any sizes."""

    kind: Kind
    rows: Rows
    pixels: Pixels
    forms: tuple[Form, ...]
    """Before the first operation, and after each."""
    ops: tuple[Op, ...] = ()
    alpha: bool = False
    """Whether the last channel is an image file's transparency."""
    white: int | None = None
    """The level of white, where the file or a step has stated one."""
    nodata: float | None = None
    """The value that stands for no measurement. NaN then does so too."""
    times: int = 1
    """The channels are so many sets, side by side: the volumes of a time series."""
    layout: str | None = None
    """The letters of an array result's axes, if its input or a step has set them."""
    has_own_bands: bool = True
    """False once channels are picked or reordered, when a file's profile no longer describes them."""
    has_named_axes: bool = False
    """Whether a point file's header has put its columns in the order x, y, z."""
    dropped: Mapping[int, str] = field(default_factory=dict)
    """For the inputs that have lost rows, why."""
    salt: int | None = None
    """Sets a random step's draws apart from every other step's."""
    draws: tuple[Draws, ...] = ()
    """Of each random step so far."""
    compute: Callable[["Batch"], Iterable[Array]] | None = None
    """Gives each row's pixels, in order. Of a stream, it gives the first frame."""
    is_streamed: bool = False
    is_clip: bool = False
    """Whether it comes from a video file, whose frames may be endless."""
    is_for_video: bool = False
    """Whether its results go to a video encoder, which wants even sides."""
    find_objects: Callable[["Batch"], Sequence[bool]] | None = None
    """Tells for each row whether its labels mark anything."""

    @classmethod
    def of(cls, kind: Kind, form: Form, rows: Rows | None = None) -> "Batch":
        """Without pixels: it serves to plan."""
        count = len(form.sizes)
        rows = rows or Rows.of(np.zeros(count, np.uint64))
        return cls(kind, rows, Pixels([None] * count, form), (form,))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def form(self) -> Form:
        return self.forms[-1]

    @property
    def sizes(self) -> Triples:
        return self.form.sizes

    @property
    def channels(self) -> int:
        return self.form.channels

    @property
    def bands(self) -> int:
        """The channels of one set."""
        return self.channels // self.times

    @property
    def axis_letters(self) -> str:
        """Of its results as arrays."""
        return self.layout or (SEQUENCE_LETTERS if self.times > 1 else AXIS_LETTERS[self.kind])

    @property
    def is_sequence(self) -> bool:
        """Whether its arrays have an axis of time beside that of depth."""
        return len(self.axis_letters) == len(SEQUENCE_LETTERS)

    @property
    def full_white(self) -> int:
        """The level of white, and of opaque."""
        return self.white or full_white(self.form.dtype)

    @property
    def pixel_format(self) -> PixelFormat:
        if self.alpha and self.times > 1:
            raise PixmillError("takes no time series with alpha; put bands:0,1,2 first")
        is_rgb = self.bands - self.alpha == 3
        return PixelFormat(self.form.dtype, self.channels, self.full_white, self.nodata, self.alpha, is_rgb)

    def nodata_in(self, dtype: DType) -> float | None:
        """What stands for no measurement once the pixels are converted to another type."""
        if self.nodata is None:
            return None
        return math.nan if dtype.kind == "f" else int(np.iinfo(dtype).min)

    def each(self, value: Any) -> Array:
        """One `(z, y, x)` for every row."""
        return np.broadcast_to(value, self.sizes.shape)

    def uniform(self, draw: int | str) -> Array:
        """For each row, the random number in [0, 1) that has this number or name."""
        return _shares(self._bits(draw))

    def uniforms(self, draw: str, count: int) -> Array:
        """`[N, count]` of them."""
        return _shares(mix(np.add.outer(self._bits(draw), np.arange(count, dtype=np.uint64)), 0))

    def _bits(self, draw: int | str) -> Seeds:
        if self.salt is None:
            raise TypeError("a step that draws must say so with `is_random`, or --seed would not redo it")
        return mix(
            mix(self.rows.seeds, self.salt), zlib.crc32(draw.encode()) if isinstance(draw, str) else draw
        )

    def noting(self, columns: Mapping[str, Array]) -> "Batch":
        """With more of what the current step has drawn, for the report."""
        if self.salt is None:
            return self
        *earlier, own = self.draws
        return replace(self, draws=(*earlier, own._replace(columns={**own.columns, **columns})))

    def then(self, *ops: Op) -> "Batch":
        forms = list(self.forms)
        for op in ops:
            forms.append(op.result(forms[-1]))
            if (sizes := forms[-1].sizes).max() > MAX_LENGTH:
                size = describe_size(sizes[sizes.max(axis=1).argmax()], self.kind)
                raise PixmillError(f"the result would be {size}, and a side is limited to {MAX_LENGTH:,}")
        return replace(self, forms=tuple(forms), ops=self.ops + ops)

    def arranged(self) -> "Batch":
        """Stored in its layout, but for a sequence's axis of time. No operation can follow."""
        if not self.layout or self.layout in CHANNELS_LAST:
            return self
        letters = self.layout.replace("f", "") if self.is_sequence else self.layout
        return self.then(Layout(tuple(map("zhwc".index, re.sub("[fd]", "z", letters).rjust(4, "z")))))

    def take(self, rows: Integers) -> "Batch":
        """Those rows, which may repeat."""
        samples, form, done = self.pixels
        return replace(
            self,
            rows=self.rows.take(rows),
            pixels=Pixels([samples[row] for row in rows.tolist()], form.take(rows), done),
            forms=tuple(each.take(rows) for each in self.forms),
            ops=tuple(op.take(rows) for op in self.ops),
            draws=tuple(each.take(rows) for each in self.draws),
        )

    def drop(self, reasons: Mapping[int, str]) -> "Batch":
        """Without the rows that have a reason."""
        if not reasons:
            return self
        dropped = {int(self.rows.inputs[row]): reason for row, reason in reasons.items()}
        kept = self.take(np.delete(np.arange(len(self)), list(reasons)))
        return replace(kept, dropped={**self.dropped, **dropped})

    @property
    def pending(self) -> tuple[Op, ...]:
        return self.ops[self.pixels.done :]

    def computed(self) -> "Batch":
        """With the pending operations done now, if its pixels fit in memory."""
        if self.is_streamed or not self.compute:
            return self
        return replace(self, pixels=Pixels(list(map(np.array, self.compute(self))), self.form, len(self.ops)))

    @cached_property
    def plan(self) -> Plan:
        return self.plan_for(None)

    def plan_for(self, wanted: Region | None) -> Plan:
        """The fused passes that yield a part of each result."""
        return plan(self.pending, self.pixels.form, wanted)

    def source_planes(self, row: int) -> Integers:
        """For each plane of a result, the input's that it shows. Padding counts as the nearest real one."""
        planes: Integers = np.arange(self.forms[0].sizes[row, Z])
        for op in self.ops:
            planes = planes.take(op.picks(row, Z, len(planes)), mode="clip")
        return planes

    @cached_property
    def motions(self) -> list[Motion]:
        """Where each row takes the positions of its input."""
        return motions(self.ops, self.forms, self.rows.copies.tolist(), self.rows.tiles.tolist())


def sample_seeds(seed: int, names: Iterable[str], copies: Iterable[int] = (0,)) -> Seeds:
    """Seeds that depend on nothing but the run's seed, each input's name and each copy's number."""
    prefixes = [f"{seed}/{copy}/".encode() for copy in copies]
    texts = (prefix + name for name in map(os.fsencode, names) for prefix in prefixes)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), "<u8")


def mix(seeds: Seeds, salt: int) -> Seeds:
    """SplitMix64: unrelated bits for each seed and salt, the same in every NumPy version."""
    bits: Seeds = seeds + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def _shares(bits: Seeds) -> Array:
    return np.asarray((bits >> np.uint64(11)) / 2**53)


def describe_size(size: Array, kind: Kind) -> str:
    """A `(z, y, x)` size as users write it: WxH, or WxHxD."""
    return "x".join(map(str, size[::-1][: 2 if kind == "image" else 3]))
