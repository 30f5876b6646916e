"""Photographs, and the animations, stacks and arrays that fit in memory: many at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...kernels.geometry import Array, Z
from ...kernels.levels import UINT8
from ...kernels.ops import ColorTable, Window
from ..batch import Batch
from ..codecs import jpeg
from ..codecs.colors import CHANNELS, fitting_icc
from ..codecs.formats import JPG
from ..codecs.metadata import carried
from ..codecs.picture import Picture, ReadOptions
from ..codecs.profiles import holds_colors, with_table
from ..codecs.stills import map_picture, read_picture
from ..devices.base import JpegSettings, StagedJpeg, Wanted
from ..motion import Turn
from ..sinks.base import Content, Item
from .context import LARGE_BYTES, Context
from .group import NO_PIXELS, Decoded, Group, Refused
from .stacks import Stack

RESULT_BYTES = 24 << 20
"""About the most pixels that one call of the device brings into this process."""
_ONE_INPUT = 14
"""One input's results may take so many times as much, so that a GPU need not decode it twice."""
_MOST_ROWS = 16_384
"""Of a batch, with its copies."""


def decode_still(context: Context, item: Item, may_defer: bool) -> Decoded:
    options, is_large = context.reading(item), item.size > LARGE_BYTES
    keeps_coding = context.keeps_coding(item) and context.sink.wants == "files"
    if is_large and not keeps_coding:
        with context.timers("decode"):
            return _held(context, item, map_picture(context.source.file(item.name), options, item.name))
    with context.timers("read"):
        data = context.source.read(item.name)
        still = _defer(context, item, data, options) if may_defer and not is_large else None
    if not still:
        with context.timers("decode"):
            still = _held(context, item, read_picture(data, options, item.name))
    if keeps_coding and not still.table:
        with context.timers("encode"):
            still.coded = jpeg.bare_jpeg(data, options, still.shape[3])
    return still


def _held(context: Context, item: Item, picture: Picture[Any]) -> Decoded:
    picture, table = described(context, item, picture, picture.pixels.shape[3])
    return Decoded(item, picture, picture.pixels.shape, picture.pixels, table)


def _defer(context: Context, item: Item, data: bytes, options: ReadOptions) -> Decoded | None:
    """Leave a JPEG encoded: for the GPU, or where its size is all that counts."""
    is_unseen = context.sink.wants == "sizes" and not context.settings.chain.needs_pixels
    if is_unseen:
        is_wanted = data.endswith(jpeg.END)  # one that is cut short shall fail here too
    else:
        is_wanted = bool(context.device.abilities) and not context.options.exact
    if not is_wanted or options.volume or not data.startswith(jpeg.SIGNATURE):
        return None
    header = jpeg.read_header(data)
    options.check_size(header.width, header.height)
    coding, channels = header.gpu_coding(len(data), options), CHANNELS.get(options.color, header.components)
    if not coding or channels not in (header.components, 3):
        return None
    picture = Picture(
        NO_PIXELS,
        icc=fitting_icc(header.icc, header.components),
        full_size=header.size(options) if coding.shrink > 1 else None,
        orientation=header.orientation,
        metadata=carried(options, header.exif, header.xmp),
    )
    picture, table = described(context, item, picture, channels)
    staged = StagedJpeg(0 if is_unseen else context.device.stage(data), len(data), coding)
    return Decoded(item, picture, (1, *coding.size, channels), staged, table)


def described(
    context: Context, item: Item, picture: Picture[Any], channels: int
) -> tuple[Picture[Any], ColorTable | None]:
    """The picture as the steps will see it, and the table that makes it so. The item learns of both."""
    options, table = context.options, None
    is_described = context.carries_colors and (context.carries_hdr or not picture.hdr)
    is_carried = is_described and holds_colors(item.format, picture, channels)
    if not is_carried and not options.as_stored:
        picture, table = with_table(picture)
    item.notes.update(picture.notes)
    item.turn = Turn(picture.orientation, not options.as_stored, options.drawn_on)
    return picture, table


class Stills(Group):
    def contents(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        return self._copied(batch) if self.inputs[0].coded else self._compute(batch, self._wanted(batch))

    def pixels(self, batch: Batch) -> Iterator[Array]:
        for _, _, content in self._compute(batch, "pixels"):
            yield np.asarray(content)

    def check(self, numbers: list[int]) -> None:
        staged = [
            self.inputs[number] for number in numbers if isinstance(self.inputs[number].sample, StagedJpeg)
        ]
        if staged and self.context.sink.wants != "sizes":
            group = Stills(self.context, staged)
            batch = group.batch()
            list(group.pixels(batch.then(Window(batch.each(0), batch.each(1), batch.each(False)))))

    def retries(self, error: Exception) -> Iterable[Group] | None:
        context, inputs = self.context, self.inputs
        if isinstance(error, Refused):
            return self._on_the_cpu(set(error.args))
        if half := len(inputs) // 2:
            return [Stills(context, inputs[:half]), Stills(context, inputs[half:])]
        if inputs and isinstance(inputs[0].sample, StagedJpeg):  # damaged, or too large for a GPU to decode
            return self._on_the_cpu(set(inputs))
        if not inputs or not isinstance(error, MemoryError):
            return None
        if inputs[0].shape[Z] > 1:
            return Stack(context, inputs[0], context.slab_bytes).retries(error)
        return [Stills(context, inputs, spare)] if (spare := self._spare_device()) else None

    def _on_the_cpu(self, refused: set[Decoded]) -> Iterator[Group]:
        """The CPU's reader has the last word on a file."""
        context, gathered = self.context, Gathered(self.context)
        for each in self.inputs:
            with context.attempt(each.item):
                gathered.add(decode_still(context, each.item, may_defer=False) if each in refused else each)
            if gathered.is_full or each is self.inputs[-1]:
                yield from gathered.groups()
                gathered = Gathered(context)

    def _copied(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        numbers = batch.rows.inputs.tolist()
        self.check(sorted(set(numbers)))
        for row, number in enumerate(numbers):
            coded = self.inputs[number].coded
            assert coded
            yield batch, row, memoryview(coded)

    def _wanted(self, batch: Batch) -> Wanted:
        context, item = self.context, self.inputs[0].item
        if batch.form.dtype != UINT8:
            return "pixels"
        if context.sink.wants == "histogram":
            return "histogram" if self.inputs[0].picture.masked is None else "pixels"
        is_jpeg = context.sink.wants == "files" and item.format == JPG
        fits = batch.kind == "image" and batch.channels in (1, 3) and batch.sizes.max() <= JPG.max_side
        if self.device.abilities and is_jpeg and fits and all(each.item.target for each in self.inputs):
            return JpegSettings(context.options.quality or jpeg.DEFAULT_QUALITY, context.settings.subsampling)
        return "pixels"

    def _compute(self, batch: Batch, wanted: Wanted) -> Iterator[tuple[Batch, int, Content]]:
        device, refused = self.device, set()
        for part in self._parts(batch, wanted):
            for row, content in enumerate(device.run(part.plan, part.pixels.samples, wanted)):
                if content is None:
                    refused.add(self.inputs[part.rows.inputs[row]])
                else:
                    yield part, row, content
        if refused:
            raise Refused(*refused)

    def _parts(self, batch: Batch, wanted: Wanted) -> Iterator[Batch]:
        """As much as one call of the device should take."""
        gpu = self.device.abilities
        if gpu and wanted != "pixels":  # the pixels stay there
            yield from _cut(batch, 2 * gpu.request_bytes, 2 * gpu.request_bytes)
            return
        for part in _cut(batch, RESULT_BYTES, _ONE_INPUT * RESULT_BYTES if gpu else RESULT_BYTES):
            self.context.admit(int(_result_bytes(part).sum()))
            yield part


class Gathered:
    """Stills that wait until they are enough for the device."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._alike: dict[object, list[Decoded]] = defaultdict(list)
        self._count = self._on_host = self._on_device = 0

    def add(self, still: Decoded) -> None:
        self._alike[still.likeness].append(still)
        self._count += 1
        self._on_host += len(still.coded or b"")
        if isinstance(still.sample, StagedJpeg):
            self._on_device += still.nbytes * still.sample.coding.shrink**2
        else:
            self._on_device += still.nbytes
            self._on_host += still.nbytes

    @property
    def is_full(self) -> bool:
        device = self._context.device
        if self._on_host >= device.host_bytes or self._count * self._context.options.copies >= _MOST_ROWS:
            return True
        return bool(device.abilities and self._on_device >= device.abilities.request_bytes)

    def groups(self) -> list[Group]:
        return [Stills(self._context, inputs) for inputs in self._alike.values()]


def _result_bytes(batch: Batch) -> Array:
    return np.asarray(batch.sizes.prod(axis=1) * batch.channels * batch.form.dtype.itemsize)


def _cut(batch: Batch, room: int, room_for_one: int) -> Iterator[Batch]:
    """Between inputs about every `room` bytes, and among one input's rows every `room_for_one`."""
    sizes = _result_bytes(batch)
    if sizes.sum() <= room:
        yield batch
        return
    starts = sizes.cumsum() - sizes
    input_starts = starts[batch.rows.inputs.searchsorted(batch.rows.inputs)]
    between_inputs = np.diff(input_starts // room) != 0
    within_an_input = np.diff((starts - input_starts) // room_for_one) != 0
    for rows in np.split(np.arange(len(batch)), np.flatnonzero(between_inputs | within_an_input) + 1):
        yield batch.take(rows)
