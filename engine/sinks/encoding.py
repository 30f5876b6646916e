"""From a result to the bytes of its file: at once where it is in memory, and else a frame at a time."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from ...kernels.geometry import Array, Z
from ..codecs import jpeg
from ..codecs.arrays import encode_array, npy_header
from ..codecs.axes import Axes
from ..codecs.colors import fitting_icc
from ..codecs.fitting import conversion, type_held
from ..codecs.formats import NPY
from ..codecs.levels import CURVED, takes_curve
from ..codecs.metadata import put_right
from ..codecs.picture import Frame, Picture, WriteOptions
from ..codecs.stills import encode_picture, write_planes
from ..layouts import with_time_axis
from ..settings import Settings
from ..timers import Timers
from .base import Frames, Result, seconds_shown


class Encoder:
    def __init__(self, settings: Settings, timers: Timers) -> None:
        self._settings, self._options, self._timers = settings, settings.options, timers

    @staticmethod
    def must_stream(result: Result) -> bool:
        return isinstance(result.content, Frames) or result.item.format.video

    def encode(self, result: Result) -> Sequence[Any]:
        """The buffers of the file, for a result that need not stream."""
        content, picture = result.content, result.picture
        if isinstance(content, memoryview):
            icc = fitting_icc(picture.icc, result.batch.channels)
            if not icc and not picture.metadata:
                return [content]
            _, height, width, _ = result.shape
            metadata = picture.metadata and put_right(picture.metadata, width, height)
            return [jpeg.with_metadata(jpeg.with_icc(bytes(content), icc), metadata)]
        assert isinstance(content, np.ndarray)
        if result.item.format == NPY:
            header = npy_header(result.array_shape, content.dtype)
            if result.batch.is_sequence:
                content = with_time_axis(content, result.batch)
            return [header, np.ascontiguousarray(content).reshape(-1).view(np.uint8)]
        return [self._picture(result, replace(picture, pixels=content, delays=result.delays()))]

    def labels(self, result: Result, name: str) -> list[bytes]:
        """For a result of that name."""
        if not result.item.labels:
            return []
        with self._timers("compute"):
            pairs = zip(result.item.tickets, result.labels(), strict=True)
            return [ticket.encoded(label, name, result.item.home) for ticket, label in pairs]

    def stream(self, result: Result, path: Path) -> None:
        frames = _frames(result)
        if result.item.format.video:
            self._write_video(result, frames, path)
            return
        with closing(frames.each(np.ndarray.copy)) as each:
            if result.item.format == NPY:
                _write_array(path, (frame.content for frame in each), result)
                return
            planes: Iterator[Frame] = ((frame.content, frame.delay) for frame in each)
            if not frames.timeline:  # the file's own delays, of which 0 is one
                planes = zip((frame.content for frame in each), result.delays() or repeat(None), strict=False)
            options = WriteOptions(
                result.item.format,
                self._options.quality,
                self._settings.subsampling,
                self._options.max_pixels,
            )
            write_planes(path, planes, result.depth, result.picture, options)

    def stills(self, result: Result) -> Iterator[tuple[int, bytes]]:
        """The number and the bytes of a file for each frame."""

        def prepare(plane: Array) -> bytes:
            if result.item.format == NPY:
                return encode_array(plane)
            return self._picture(result, replace(result.picture, pixels=plane[None], delays=None))

        with closing(_frames(result).each(prepare)) as each:
            for frame in each:
                yield frame.number, frame.content

    def _picture(self, result: Result, picture: Picture) -> bytes:
        dtype = picture.pixels.dtype
        if takes_curve(picture, dtype, type_held(dtype, result.item.format)):
            result.item.notes.add(CURVED)
        with self._timers("encode"):
            return encode_picture(
                picture, result.item.format, self._options.quality, self._settings.subsampling
            )

    def _write_video(self, result: Result, frames: Frames, path: Path) -> None:
        from ..codecs.video.containers import CONTAINERS, DEEP_GREY
        from ..codecs.video.writing import Timeline, VideoWriter

        format, dtype = result.item.format, result.batch.form.dtype
        container, quality = CONTAINERS[format.name], self._options.quality
        if container.holds_ffv1 and dtype == np.uint16 and result.batch.channels == 1:
            format = DEEP_GREY
        fit, held = conversion(result.shape, dtype, result.picture, format)
        shortest = min(map(seconds_shown, result.delays() or [0]))
        timeline = frames.timeline or Timeline(Fraction(1, 1000), rate=1 / shortest)

        def prepare(pixels: Array) -> Any:
            with self._timers("encode"):
                return writer.prepare(fit(pixels))

        def prepare_packed(planes: Array) -> Any:
            with self._timers("encode"):
                return writer.prepare_packed(planes)

        sound = frames.sound() if frames.sound else None
        with VideoWriter(path, container, held, timeline, quality, frames.clip, sound) as writer:
            each = frames.packed(prepare_packed, writer.mixing) if frames.packed else frames.each(prepare)
            with closing(each):
                for frame in each:
                    with self._timers("encode"):
                        writer.write(frame)
            with self._timers("encode"):
                writer.finish()
        result.item.notes |= writer.notes
        if self._options.keep_metadata:
            result.item.notes.add("metadata left out, as --keep-metadata is for pictures")


def position_notes(result: Result) -> list[str]:
    space, format = result.picture.space, result.item.format
    if isinstance(space, Axes) and space.world and not space.world.is_held_by(format):
        return [f"position in the world left out, as {format.name} cannot hold it"]
    return []


def _write_array(path: Path, planes: Iterator[Array], result: Result) -> None:
    from ..codecs.video.frame_arrays import write_frames

    batch, shape = result.batch, result.array_shape
    axis = stored = batch.form.axes.index(Z)
    if batch.is_sequence:
        axis = batch.axis_letters.index("d")
        planes = (with_time_axis(np.expand_dims(plane, stored), batch).copy() for plane in planes)
    write_frames(path, planes, shape[:axis] + shape[axis + 1 :], batch.form.dtype, axis)


def _frames(result: Result) -> Frames:
    if isinstance(result.content, Frames):
        return result.content
    return Frames.of(np.asarray(result.content), result.delays())
