"""Decoded inputs that go through the steps as one batch."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import DType
from ...kernels.ops import Bands, ColorTable, Form, Recolor, done_to
from ..batch import Batch, Pixels, Rows, sample_seeds
from ..codecs.formats import GATHERING, NPY, format_of
from ..codecs.picture import Picture
from ..devices.base import Device
from ..devices.cpu import Cpu
from ..errors import PixmillError
from ..labels.mask_names import first_channel
from ..sinks.base import Content, Item
from .context import Context

NO_PIXELS = np.empty((0, 0, 0, 0), np.uint8)


@dataclass(slots=True, eq=False)
class Decoded:
    item: Item
    picture: Picture[Any]
    """For what travels beside the pixels, which it may lack."""
    shape: tuple[int, ...]
    sample: Any
    """The pixels, or what its kind of group makes them from."""
    table: ColorTable | None = None
    """What takes them to sRGB before the steps."""
    coded: bytes | None = None
    """The file of each of its results, less profile and metadata, where that needs no encoding."""

    @property
    def size(self) -> tuple[int, ...]:
        """Its `(z, y, x)` in the file, which a draft does not have."""
        full = self.picture.full_size
        return (1, *full[::-1]) if full else self.shape[:3]

    @property
    def dtype(self) -> DType:
        dtype: DType = self.picture.pixels.dtype
        return dtype

    @property
    def is_array(self) -> bool:
        return format_of(self.item.name) == NPY

    @property
    def likeness(self) -> tuple[object, ...]:
        """What all the inputs of a group have in common."""
        picture = self.picture
        levels = self.dtype, picture.alpha, picture.white, repr(picture.nodata), picture.times
        return (
            picture.kind,
            self.is_array,
            self.shape[3],
            self.item.format.name,
            self.item.is_held_out,
            levels,
            self.coded is None,
            picture.masked is None,
        )

    def picture_of(self, batch: Batch, row: int) -> Picture[Any]:
        """With what travels beside the pixels of that result."""
        picture = self.picture
        if picture.space:
            picture = replace(picture, space=picture.space.moved(batch.motions[row]))
        if not batch.has_own_bands:
            picture = replace(picture, icc=None, hdr=None)
        if picture.band_names:
            for op in done_to(batch.ops, row):
                if isinstance(op, Bands):
                    picture = picture.with_bands_picked(op.channels)
        if (batch.alpha, batch.white, batch.nodata) != (picture.alpha, picture.white, picture.nodata):
            picture = replace(picture, alpha=batch.alpha, white=batch.white, nodata=batch.nodata)
        return picture

    @property
    def nbytes(self) -> int:
        depth, height, width, channels = self.shape
        return depth * height * width * channels * self.dtype.itemsize


class Refused(Exception):
    """The GPU has doubts about the inputs that are its arguments."""


class Miscounted(PixmillError):
    """A clip's frames are not those that the batch was planned for."""


class Group(ABC):
    """The inputs are of one `likeness`."""

    is_streamed: ClassVar[bool] = False

    def __init__(self, context: Context, inputs: list[Decoded], device: Device | None = None) -> None:
        self.context, self.inputs, self.device = context, inputs, device or context.device
        self.settings = context.settings_of(inputs[0].item)

    def batch(self) -> Batch:
        """With a row for each copy of each input."""
        options, chain, first = self.context.options, self.settings.chain, self.inputs[0]
        copies = self.settings.copies
        names = [first_channel(each.item.leader or each.item.name) for each in self.inputs]
        rows = Rows.of(sample_seeds(options.seed, names, range(copies)), copies)
        held = Form(
            np.array([each.shape[:3] for each in self.inputs])[rows.inputs], first.shape[3], first.dtype
        )
        batch = Batch(
            first.picture.kind,
            rows,
            Pixels([each.sample for each in self.inputs for _ in range(copies)], held),
            forms=(held._replace(sizes=np.array([each.size for each in self.inputs])[rows.inputs]),),
            alpha=first.picture.alpha,
            white=first.picture.white,
            nodata=first.picture.nodata,
            times=first.picture.times,
            layout=self._layout(),
            compute=self.pixels if self.context.sink.wants != "sizes" or chain.needs_pixels else None,
            is_streamed=self.is_streamed,
            is_for_video=first.item.format.video,
            find_objects=self._find_objects,
        )
        tables = tuple(each.table for each in self.inputs)
        return batch.then(Recolor(tables).take(rows.inputs)) if any(tables) else batch

    def results(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        """For each row: the part of the batch that it is in, its row there, and what the sink wants."""
        if not len(batch) or self.context.sink.wants in ("plan", "sizes"):
            return ((batch, row, None) for row in range(len(batch)))
        return self.contents(batch)

    @abstractmethod
    def contents(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        """Each lasts until the next is asked for."""

    @abstractmethod
    def pixels(self, batch: Batch) -> Iterator[Array]:
        """For a step that looks at them."""

    def check(self, numbers: list[int]) -> None:  # noqa: B027
        """Those inputs need no computing, but shall fail on every device if they are damaged."""

    def reopen(self) -> None:
        """After an error, keep the inputs that are still open, as if nothing of them had been written."""
        self.inputs = [each for each in self.inputs if not each.item.is_done and not each.item.error]
        for each in self.inputs:
            each.item.tally, each.item.draws = None, []
            self.context.sink.discard(each.item)

    def retries(self, error: Exception) -> Iterable["Group"] | None:
        """Groups of the same inputs that may get past the error."""
        return None

    def _spare_device(self) -> Device | None:
        """For what does not fit on the GPU, unless that was asked for by name."""
        may_leave_gpu = self.device.abilities and self.context.options.device.lower() == "auto"
        return Cpu(self.context.timers) if may_leave_gpu else None

    def _layout(self) -> str | None:
        """An array that is written as one keeps the axes that it came in."""
        first = self.inputs[0]
        is_written = first.item.format == NPY and self.context.sink.wants in ("files", "plan")
        return self.context.options.layout if first.is_array and is_written else None

    def _gathered_bytes(self, batch: Batch, frames: int) -> int:
        """What the encoder of a streamed result holds of so many frames."""
        if self.context.sink.wants != "files" or self.inputs[0].item.format not in GATHERING:
            return 0
        pixels = frames * int(batch.sizes[:, 1:].prod(axis=1).max())
        return 4 * min(pixels, self.context.options.max_pixels)

    def _find_objects(self, batch: Batch) -> list[bool]:
        found = []
        for number, motion in zip(batch.rows.inputs.tolist(), batch.motions, strict=True):
            decoded = self.inputs[number]
            if not any(ticket.is_positional for ticket in decoded.item.tickets):
                raise PixmillError("has no labels or mask for `empty` to go by; add --exclude for it")
            motion = motion._replace(turn=decoded.item.turn)
            found.append(any(label.moved(motion, Counter()).has_objects for label in decoded.item.labels))
        return found


def single_rows(batch: Batch) -> Iterator[Batch]:
    return (batch.take(np.array([row])) for row in range(len(batch)))
