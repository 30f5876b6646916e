"""Point files, for coord-flip."""

from dataclasses import replace

from ...backends import CpuBackend
from ...chain import Chain
from ...codecs.points import encode_points, read_points
from ...steps import CoordFlip
from .base import Context, Item


def process(context: Context, items: list[Item]) -> None:
    backend, chain = CpuBackend(), context.settings.chain
    # A header says which column is which, whatever `layout` says.
    by_header = Chain([replace(step, layout=None) for step in chain.steps if isinstance(step, CoordFlip)])
    for item in items:
        with context.attempt(item):
            with context.timers("read"):
                data = context.source.read(item.source)
            with context.timers("decode"):
                file = read_points(data, item.format)
            with context.timers("compute"):
                points = file.points
                for reflection in (by_header if file.named else chain).reflections(points.shape[1]):
                    points = backend.reflect(points, reflection)
            with context.timers("encode"):
                data = encode_points(file, points, item.format)
            for copy in range(context.options.copies):
                context.write(item, copy, data)


def outline(context: Context, item: Item) -> None:
    """Points go through no passes."""
