"""What a stream of frames is written as: a clip, a folder of stills, an array or an animation."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ....kernels.geometry import Array
from ....kernels.ops import UINT8, Mixing
from ...codecs.colors import with_channels
from ...codecs.formats import NPY
from ...codecs.picture import Picture, ReadOptions
from ...codecs.video.containers import CONTAINERS
from ...codecs.video.frame_arrays import write_frames
from ...codecs.video.reading import Clip
from ...codecs.video.timing import Timed
from ...codecs.video.writing import Timeline, VideoWriter
from ...errors import PixmillError
from .base import Context, Item

Prepare: TypeAlias = Callable[[Array], Any]
"""The part of writing a frame that threads can share. What it returns must not be a view of the pixels."""


@dataclass(frozen=True)
class Footage:
    """Frames that are yet to be computed, and what is known of them."""

    frames: Callable[[Prepare], Generator[Timed[Any]]]
    shape: tuple[int, ...]
    timeline: Timeline
    source: Clip | None = None
    dtype: np.dtype[Any] = UINT8
    axis: int = 0
    """Where an array has its frames."""
    packed_frames: Callable[[Prepare, Mixing], Generator[Timed[Any]]] | None = None
    """The same frames as packed 4:2:0, if a GPU can spare the encoder's cores their conversion."""


def write_footage(context: Context, item: Item, copy: int, footage: Footage) -> None:
    if item.format.video:
        _write_video(context, item, copy, footage)
    elif item.format == NPY:
        _write_array(context, item, copy, footage)
    elif item.target:
        _write_animation(context, item, copy, footage)
    else:
        _write_stills(context, item, copy, footage)


def _write_video(context: Context, item: Item, copy: int, footage: Footage) -> None:
    height, width, channels = footage.shape
    if channels > 4:
        raise PixmillError(f"{item.format.name} cannot hold {channels} channels; use --format npy")
    container, quality = CONTAINERS[item.format.name], context.options.quality

    def prepare(pixels: Array) -> Any:
        with context.timers("encode"):
            return writer.prepare(with_channels(pixels, 3))

    def prepare_packed(planes: Array) -> Any:
        with context.timers("encode"):
            return writer.prepare_packed(planes)

    def prepared() -> Generator[Timed[Any]]:
        if footage.packed_frames:
            return footage.packed_frames(prepare_packed, writer.mixing)
        return footage.frames(prepare)

    with (
        context.file(item, copy) as path,
        VideoWriter(
            Path(path), container, (height, width), footage.timeline, quality, footage.source
        ) as writer,
        closing(prepared()) as frames,
    ):
        for frame in frames:
            with context.timers("encode"):
                writer.write(frame)
        with context.timers("encode"):
            writer.finish()
    item.notes |= writer.notes


def _write_array(context: Context, item: Item, copy: int, footage: Footage) -> None:
    with context.file(item, copy) as path, closing(footage.frames(lambda pixels: pixels.copy())) as frames:
        write_frames(
            Path(path), (each.content for each in frames), footage.shape, footage.dtype, footage.axis
        )


def _write_stills(context: Context, item: Item, copy: int, footage: Footage) -> None:
    def prepare(pixels: Array) -> bytes:
        return context.encode(item, _picture(pixels[None]))

    with context.folder(item, copy) as write, closing(footage.frames(prepare)) as frames:
        for frame in frames:
            with context.timers("write"):
                write(f"{frame.number:06}{item.format.suffix}", frame.content)


def _write_animation(context: Context, item: Item, copy: int, footage: Footage) -> None:
    """The one output that is gathered in memory."""
    limits = ReadOptions(max_pixels=context.options.max_pixels)
    planes, delays = [], []
    with closing(footage.frames(lambda pixels: pixels.copy())) as frames:
        for frame in frames:
            planes.append(frame.content)
            limits.check_size(footage.shape[1], footage.shape[0], len(planes))
            delays.append(frame.delay)
    context.write(item, copy, context.encode(item, _picture(np.stack(planes), tuple(delays))))


def _picture(pixels: Array, delays: tuple[int, ...] | None = None) -> Picture:
    return Picture(pixels, "frames" if delays else "image", pixels.shape[-1] == 4, delays=delays)
