"""The inputs of a command that writes no dataset."""

from collections.abc import Generator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from ...kernels.geometry import Array
from ..chain import Chain
from ..codecs.picture import ReadOptions
from ..errors import PixmillError
from ..sinks.base import Frames, Result
from ..sources import Listing, Source
from ..storage.places import relative


def pixel_chain(steps: list[str], volume: bool) -> Chain:
    if (chain := Chain(steps, volume)).is_on_points:
        raise PixmillError("coord-flip works on point files, which have no pixels to look at")
    return chain


def spare_drawing(path: str, source: Source, listing: Listing) -> None:
    """An earlier drawing inside SRC is no input."""
    if name := relative(path, source.root):
        listing.take(name.__eq__)


def shown_plane(result: Result) -> Array:
    """The one that stands for it in a drawing: a first frame, or a volume's middle slice."""
    number = result.depth // 2 if result.batch.kind == "volume" else 0
    if isinstance(result.content, Frames):
        with closing(result.content.each(np.copy)) as frames:
            return np.asarray(next(islice(frames, number, None)).content)
    plane: Array = np.asarray(result.content)[number]
    return plane


def clip_frames(path: str, options: ReadOptions) -> Generator[Array]:
    """Each as `[H, W, C]`."""
    from ..codecs.video.reading import Clip

    with closing(Clip(Path(path), options).shown_frames()) as frames:
        yield from (frame.content for frame in frames)
