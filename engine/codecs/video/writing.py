"""Encode frames into a clip as they come."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av import VideoFrame
from av.codec.context import Flags
from av.video.stream import VideoStream

from ....kernels.geometry import Array
from ....kernels.ops import Mixing
from ...errors import PixmillError
from ..picture import Picture
from . import packed
from .colour import Colour, untagged_matrix
from .containers import FFV1, Container, Encoder
from .reading import Clip
from .sound import SoundReader, Soundtrack
from .timing import Timed, ticks

_MAX_SIDE = 16384


@dataclass(frozen=True)
class Timeline:
    """How frames' times are stored."""

    time_base: Fraction
    rate: Fraction
    """Nominal: each frame has its own time."""
    excerpt_start: Fraction | None = None
    """Where a segment or a crop in time begins. That time becomes 0, and the audio is cut to the frames."""


class VideoWriter:
    """`prepare` may be called from several threads. The file is whole once `finish` has returned."""

    def __init__(
        self,
        path: Path,
        container: Container,
        like: Picture[Any],
        timeline: Timeline,
        quality: int | None,
        source: Clip | None = None,
        sound: SoundReader | None = None,
    ) -> None:
        """`like` describes the frames that will come. `source` gives the colour tags."""
        _, height, width, _ = like.pixels.shape
        size = height, width
        if like.pixels.dtype == np.uint16:
            container = replace(container, encoder=FFV1)
        if max(size) > _MAX_SIDE:
            raise PixmillError(f"a clip's side is limited to {_MAX_SIDE:,}; resize, or use --format npy")
        self.notes: set[str] = set()
        self._timeline, self._colour = timeline, source.colour if source else Colour()
        if not container.encoder.has_colour_tags:
            self._colour = Colour(untagged_matrix(*size))
        self._time_base = _time_base(timeline, container)
        self._pixel_format = self._choose_pixel_format(container.encoder, like)
        self._last_pts: int | None = None
        self._shift = _shift(timeline, container, source)
        self._sound = None
        with ExitStack() as files:
            options = {"fflags": "+bitexact", **container.options}
            self._file = av.open(f"file:{path}", "w", container.muxer, container_options=options)
            files.callback(self._abandon)
            self._stream = self._add_video(container, size, quality)
            if sound:
                self._sound = Soundtrack(sound, self._file, container, self._shift)
                self.notes |= self._sound.notes
            self._file.start_encoding()
            self._files = files.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._files.close()
        if isinstance(error, av.FFmpegError) and not isinstance(error, OSError):
            raise PixmillError(
                f"its streams do not go in this container ({error.strerror}); try --format mkv"
            )

    def prepare(self, pixels: Array) -> VideoFrame:
        """`[H, W, C]` pixels as the encoder takes them."""
        return self._colour.frame_of(pixels, self._pixel_format)

    @property
    def mixing(self) -> Mixing:
        return self._colour.mixing

    def prepare_packed(self, planes: Array) -> VideoFrame:
        """A frame that the GPU has converted by `mixing`, as the encoder takes it."""
        self._colour.tag(frame := packed.unpack(planes))
        return frame

    def write(self, timed: Timed[VideoFrame]) -> None:
        frame, shift = timed.content, self._shift
        pts = ticks(timed.start - shift, self._time_base)
        frame.pts = self._last_pts = pts if self._last_pts is None else max(pts, self._last_pts + 1)
        frame.duration = max(ticks(timed.stop - shift, self._time_base) - frame.pts, 1)
        frame.time_base = self._time_base
        self._file.mux(self._stream.encode(frame))
        if self._sound:
            self._sound.write(self._timeline.excerpt_start, timed.stop)

    def finish(self) -> None:
        self._file.mux(self._stream.encode(None))
        if self._sound:
            if self._timeline.excerpt_start is None:
                self._sound.write(None, None)
            self._sound.finish()
        self._file.close()

    def _abandon(self) -> None:
        """After a failure, a second one on closing would only hide the first."""
        with suppress(av.FFmpegError):
            self._file.close()

    def _choose_pixel_format(self, encoder: Encoder, like: Picture[Any]) -> str:
        if encoder is FFV1:
            return "gray16le"
        if like.alpha:
            return "yuva420p"
        if encoder.takes_odd_sizes or not any(side % 2 for side in like.pixels.shape[1:3]):
            return "yuv420p"
        self.notes.add("odd size kept in H.264 4:4:4, which not every browser plays")
        return "yuv444p"

    def _add_video(self, container: Container, size: tuple[int, int], quality: int | None) -> VideoStream:
        encoder = container.encoder
        stream = self._file.add_stream(
            encoder.codec, self._timeline.rate, encoder.options(quality), time_base=self._time_base
        )
        assert isinstance(stream, VideoStream)
        codec = stream.codec_context
        codec.height, codec.width = size
        codec.pix_fmt = self._pixel_format
        codec.flags |= Flags.frame_duration  # else the last frame lasts one nominal period
        if encoder is not FFV1:  # its levels are measurements, in no limited range
            self._colour.tag(codec)
        return stream


def _shift(timeline: Timeline, container: Container, source: Clip | None) -> Fraction:
    """The source's time that becomes 0. A broadcast's clock, hours in, means nothing in another container."""
    if timeline.excerpt_start is not None:
        return timeline.excerpt_start
    if source and container.encoder.has_fixed_rate:  # else rounding would move the frames against the sound
        return source.first_time
    return source.start if source and source.demuxer != container.demuxer else Fraction(0)


def _time_base(timeline: Timeline, container: Container) -> Fraction:
    """AVI has a slot for each tick, empty where no frame begins: ticks must be few, yet fit the frames."""
    has_too_many_slots = not container.has_timestamps and timeline.time_base <= Fraction(1, 200)
    return 1 / timeline.rate if container.encoder.has_fixed_rate or has_too_many_slots else timeline.time_base
