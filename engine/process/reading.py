"""Reading a chunk's inputs into groups. What is held in memory is gathered; a stream goes alone."""

from collections.abc import Iterator
from contextlib import suppress

from ..codecs.contents import is_clip
from ..codecs.formats import Format
from ..codecs.picture import Planes
from ..codecs.stills import codec_of
from ..errors import PixmillError
from ..sinks.base import Item
from .context import LARGE_BYTES, Context
from .group import Decoded, Group
from .stacks import Stack
from .stills import Gathered, decode_still


def warm_up(format: Format) -> None:
    """Load the code that such inputs need."""
    if format.video:
        from . import clips

        clips.warm_up()
    elif format.codec:
        with suppress(PixmillError):  # each input will say which extra it lacks
            codec_of(format)


def read_groups(context: Context, items: list[Item]) -> Iterator[Group]:
    gathered = Gathered(context)
    for item in items:
        found: Decoded | Group | None = None
        with context.attempt(item):
            found = _read(context, item)
        if isinstance(found, Decoded):
            gathered.add(found)
        elif found:
            yield found
        del found
        if gathered.is_full or context.reserved or item is items[-1]:
            yield from gathered.groups()
            gathered = Gathered(context)
            context.device.unstage()
            context.release()


def _read(context: Context, item: Item) -> Decoded | Group:
    if item.tickets:
        with context.timers("read"):
            item.labels = [ticket.load(context.source) for ticket in item.tickets]
    if context.settings.chain.is_on_points:
        from .points import Points

        return Points.read(context, item)
    if item.is_clip and is_clip(context.source.file(item.name)):
        from .clips import ClipGroup

        return ClipGroup(context, item)
    still = decode_still(context, item, may_defer=True)
    if isinstance(still.sample, Planes) or (still.shape[0] > 1 and still.nbytes > LARGE_BYTES):
        return Stack(context, still, context.slab_bytes)
    return still
