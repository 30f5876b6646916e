"""An input's labels, read with it and written beside each of its results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...errors import PixmillError
from ...labels.base import Label
from ...motion import Motion
from ..naming import numbered
from .base import Context, Item


def load_labels(context: Context, item: Item) -> list[Label]:
    with context.timers("read"):
        return [ticket.load(context.source) for ticket in item.tickets]


@contextmanager
def following(
    context: Context, item: Item, labels: Sequence[Label], motion: Motion, copy: int
) -> Iterator[None]:
    """Around the writing of an image. Its labels move first, so that a fault in them leaves no output."""
    if motion.before[0] > 1 and item.folder and any(ticket.is_positional for ticket in item.tickets):
        raise PixmillError(f"has {motion.before[0]} frames, and its labels do not say which they belong to")
    item.tally = item.tally or Counter()
    with context.timers("compute"):
        contents = [label.moved(motion, item.tally).encoded() for label in labels]
    yield
    image = numbered(item.target, copy, context.options.copies)
    with context.timers("write"):
        for ticket, content in zip(item.tickets, contents, strict=True):
            if context.sink:
                context.sink.put(item, copy, [content], ticket.member)
            elif name := ticket.output(image):
                item.outputs.append(context.destination.write(name, context.stamp, content))
            else:
                item.pieces += (content,)
