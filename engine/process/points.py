"""Point files, for coord-flip. They are too small for a GPU to help."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from ...kernels.geometry import Array
from ..batch import Batch
from ..codecs.picture import Picture
from ..codecs.points import encode_points, read_points
from ..sinks.base import Content, Item
from .context import Context
from .group import NO_PIXELS, Decoded, Group


class Points(Group):
    @classmethod
    def read(cls, context: Context, item: Item) -> Self:
        with context.timers("read"):
            data = context.source.read(item.name)
        with context.timers("decode"):
            file = read_points(data, item.format)
        shape = 1, 1, 1, file.points.shape[1]
        return cls(context, [Decoded(item, Picture(NO_PIXELS, "points"), shape, file)])

    def batch(self) -> Batch:
        return replace(super().batch(), has_named_axes=self.inputs[0].sample.named)

    def contents(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        (decoded,) = self.inputs
        for row, points in enumerate(self.pixels(batch)):
            with self.context.timers("encode"):
                data = encode_points(decoded.sample, points, decoded.item.format)
            yield batch, row, memoryview(data)

    def pixels(self, batch: Batch) -> Iterator[Array]:
        for row in range(len(batch)):
            points = self.inputs[0].sample.points
            with self.context.timers("compute"):
                for op in batch.ops:
                    points = op.formula(points, row)
            yield points
