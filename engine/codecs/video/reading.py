"""A clip's frames, in order, or the reason why they cannot all be had."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain, compress, dropwhile, islice
from pathlib import Path
from typing import Any, cast

import av
from av import Packet, VideoFrame
from av.codec.context import CodecContext, ThreadType
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ....kernels.geometry import Array
from ...errors import PixmillError
from ..picture import ReadOptions, damaged, truncated
from .colour import SRGB, Colour, View, bits_of
from .endings import is_any_cut_short, is_cut_short
from .fields import deinterlaced, is_interlaced, stated_parity
from .foreign import encrypted, is_encrypted, other_kind
from .iso_boxes import has_whole_index
from .skipping import Listed, Role, has_true_stamps, needed, role_reader
from .timing import Clock, Selection, T, Timed

_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg"
"""Files are read by content, but a playlist must not make us open other files or addresses."""
_ONE_FRAME_A_PACKET = ("h264", "hevc", "vp9", "av1", "prores")
_INDEXED = ("mov", "matroska")
"""These state each frame's time and duration."""
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own are quicker, but pass over the second picture that WebM keeps beside each frame."""
_ALPHA_ADDITION = (1).to_bytes(8)
_MOST_THREADS, _LONG_PIXELS = 4, 10**9
"""Threads cost a third more work. A long clip gets them all the same, as it outlasts the inputs beside it."""
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)
"""Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise."""


class Clip:
    """What a clip's header and first frame tell. Each reading of its frames opens the file anew."""

    def __init__(self, path: Path, options: ReadOptions, keeps_gamut: bool = False, cores: int = 1) -> None:
        """`keeps_gamut` is for an output that carries the clip's primaries along. `cores` are its share."""
        self.path, self._options = path, options
        if not path.stat().st_size:
            raise PixmillError("the file is empty")
        self.notes: set[str] = set()
        """What a user would want to know was done to it."""
        with self._video() as (file, stream):
            self.demuxer = file.format.name.split(",")[0]
            self._check_header(file, stream)
            self.time_base = stream.time_base or Fraction(1, 90000)
            self.rate = stream.guessed_rate or stream.average_rate or Fraction(25)
            self.start = Fraction(max(file.start_time or 0, 0), av.time_base)
            seconds = (file.duration or 0) / av.time_base
            self.stated_count = stream.frames or round(seconds * (stream.average_rate or self.rate))
            """Good enough for a progress bar."""
            codec = stream.codec_context.codec.canonical_name
            self._is_frame_a_packet = codec in _ONE_FRAME_A_PACKET
            self._role_of = role_reader(codec, stream.codec_context.extradata or b"")
            self._parity = stated_parity(stream.codec_context)
            self._alpha_decoder: str | None = None
            timed, has_alpha = self._first_frame(file, stream)
            first, self.first_time = timed.content, timed.start
            self._reorders = stream.codec_context.has_b_frames
            if has_alpha:
                self._alpha_decoder = _ALPHA_DECODERS.get(stream.codec_context.name)
            aspect = float(stream.sample_aspect_ratio or 1)
            self.view = View.of(first, aspect, bool(self._alpha_decoder), keeps_gamut, options)
            options.check_size(*self.view.stretched[::-1])
        self.colour = SRGB if self.view.tones else Colour.like(first)
        self.frame_bytes = bytes_of(first)
        self.stored_size = first.height, first.width
        is_long = self.stated_count * first.height * first.width > _LONG_PIXELS
        self._threads = _MOST_THREADS if is_long else min(cores, _MOST_THREADS)
        self._tags = first.colorspace, first.color_range
        self._is_frame_a_packet &= not first.interlaced_frame
        self._take_notes(first)

    def frames(self, selection: Selection) -> Generator[Timed[VideoFrame]]:
        with closing(self._kept_frames(selection)) as frames:
            for frame in frames:
                if (frame.content.height, frame.content.width) != self.stored_size:
                    self.notes.add("a changing frame size scaled to that of the first frame")
                yield frame

    def shown_frames(self) -> Generator[Timed[Array]]:
        """All of them, each as `[H, W, C]`."""
        with closing(self.frames(Selection())) as frames:
            for frame in frames:
                yield Timed(frame.number, frame.start, frame.stop, self.view.drawn(frame.content))

    def times(self, selection: Selection) -> list[Timed[None]]:
        """The frames that `frames` should give, without decoding them where the packets tell."""
        if listed := self._listed_packets:
            return [Timed(each.number, each.start, each.stop, None) for each in self._kept(listed, selection)]
        return self.decoded_times(selection)

    def decoded_times(self, selection: Selection) -> list[Timed[None]]:
        """Where recordings were joined at an open key frame, some packets give no frame."""
        with closing(self._all_frames()) as frames:
            return [Timed(frame.number, frame.start, frame.stop, None) for frame in selection.apply(frames)]

    def open(self, probes: bool = True) -> InputContainer:
        """To probe is to decode a frame or two, unless they are too large."""
        options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file", **self._decoder_options}
        if not probes and self.demuxer == "mov":  # elsewhere, the packets' times may depend on it
            options["skip_frame"] = "all"
        return cast(InputContainer, av.open(f"file:{self.path}", options=options, **_ANY_TAGS))

    @property
    def _decoder_options(self) -> dict[str, str]:
        """Decoders count their padding as pixels, so this is only a coarse guard."""
        return {"max_pixels": str(min(2 * self._options.max_pixels + 2**16, 2**31 - 1))}

    @contextmanager
    def _video(self, probes: bool = True) -> Iterator[tuple[InputContainer, VideoStream]]:
        with self._explained("not a clip, or its header is damaged"), self.open(probes) as file:
            streams = [each for each in file.streams.video if not each.disposition & Disposition.attached_pic]
            if not streams:
                is_sound = file.streams.audio and not file.streams.data
                raise self._refusal("holds only sound, and no video" if is_sound else "holds no known video")
            stream = max(streams, key=lambda each: each.disposition & Disposition.default)
            if stream.codec_context is None:
                raise self._refusal("its video is in a codec that is not read; convert it to H.264")
            for other in file.streams:
                other.discard = Discard.default if other is stream else Discard.all
            with self._explained("damaged clip: its video cannot be decoded"):
                yield file, stream

    @contextmanager
    def _explained(self, cause: str) -> Iterator[None]:
        try:
            yield
        except (av.error.PatchWelcomeError, av.error.NotImplementedError):
            raise PixmillError("its video uses a feature that is not read; convert it to H.264") from None
        except av.FFmpegError:
            raise self._refusal(cause) from None

    def _refusal(self, cause: str) -> PixmillError:
        """With that cause, unless the file's own bytes show a deeper one."""
        with self.path.open("rb") as raw:
            if kind := other_kind(raw.read(16)):
                return kind
            return truncated("clip") if is_any_cut_short(raw) else PixmillError(cause)

    def _check_header(self, file: InputContainer, stream: VideoStream) -> None:
        self._options.check_size(stream.codec_context.width, stream.codec_context.height)
        with self.path.open("rb") as raw:
            if "enc_key_id" in stream.metadata or is_encrypted(raw, self.demuxer):
                raise encrypted()
            is_cut = is_cut_short(raw, self.demuxer)
            if self.demuxer == "mov":
                if is_cut:
                    is_cut = not (has_whole_index(raw, raw.seek(0, 2)) and self._has_all_samples())
                else:
                    is_cut = self._lacks_last_sample(stream)
        if is_cut:
            raise truncated("clip")

    def _has_all_samples(self) -> bool:
        """Some writers of MP4 overstate the length of their last box."""
        with self.open() as file:
            for stream in file.streams:
                stream.discard = Discard.all
            for _ in file.demux():  # fragments are indexed as they are passed
                pass
            return not any(map(self._lacks_last_sample, file.streams))

    def _lacks_last_sample(self, stream: Stream) -> bool:
        entries = stream.index_entries
        return bool(entries) and entries[-1].pos + entries[-1].size > self.path.stat().st_size

    def _first_frame(self, file: InputContainer, stream: VideoStream) -> tuple[Timed[VideoFrame], bool]:
        """With whether transparency is stored beside it."""
        # A decoder that refuses a size for our limit forgets it.
        sizeless = self._explained("its frames are damaged, or over --max-pixels")
        with nullcontext() if stream.codec_context.width else sizeless:
            packets = _packets(file, stream)
            if first := next(packets, None):
                beside = bytes(first.get_sidedata("matroska_block_additional"))
                for frame in self._decode(self._decoder(stream), chain([first], packets)):
                    return frame, beside.startswith(_ALPHA_ADDITION)
        raise damaged("clip", "none of its frames can be decoded")

    def _decoder(self, stream: VideoStream) -> VideoCodecContext:
        decoder = stream.codec_context
        if self._alpha_decoder:
            decoder = cast(VideoCodecContext, CodecContext.create(self._alpha_decoder, "r"))
        decoder.options, decoder.thread_count = self._decoder_options, 1
        return decoder

    def _take_notes(self, first: VideoFrame) -> None:
        if (bits := bits_of(first)) > 8 * self.view.dtype.itemsize:
            self.notes.add(f"{bits} bits scaled to 8")
        if tones := self.view.tones:
            self.notes.add("HDR tone-mapped to sRGB" if tones.is_hdr else "wide gamut converted to sRGB")
        if self.view.stretched != self.stored_size:
            self.notes.add("non-square pixels stretched to square")

    @cached_property
    def _listed_packets(self) -> list[Listed]:
        """Empty unless their times tell which frame each one is."""
        if not self._is_frame_a_packet or self.demuxer not in _INDEXED:
            return []
        with self._video(probes=False) as (file, stream):
            listed = [
                Listed(each.pts, each.duration, _is_shown(each), each.is_keyframe, self._role(each))
                for each in _packets(file, stream)
                if each.size
            ]
        stamps = [each.stamp for each in listed if each.is_shown]
        return listed if stamps and None not in stamps and stamps[0] == min(stamps) else []

    def _role(self, packet: "Packet[VideoStream]") -> Role:
        role = self._role_of(memoryview(packet)) if self._role_of else Role()
        # An MP4 of joined recordings may hold each one's settings in its index.
        return role._replace(must_be_read=True) if packet.has_sidedata("new_extradata") else role

    def _kept(self, listed: list[Listed], selection: Selection) -> list[Timed[int]]:
        """With the stamp of each."""
        clock, shown = Clock(), sorted((each.stamp, each.length) for each in listed if each.is_shown)
        frames = (self._timed(n, clock, stamp, length, stamp) for n, (stamp, length) in enumerate(shown))
        return list(selection.apply(frames))

    def _kept_frames(self, selection: Selection) -> Generator[Timed[VideoFrame]]:
        """From as few packets as will do. At the first surprise, a reading of all frames takes over."""
        given = 0
        skips = self._role_of and (selection.numbers or selection.rate(self.rate) < self.rate)
        if skips and (listed := self._listed_packets) and has_true_stamps(listed, self._reorders):
            kept = self._kept(listed, selection)
            with closing(self._frames_at(listed, {each.content for each in kept})) as found:
                for timed, frame in zip(kept, found, strict=False):
                    given += 1
                    yield Timed(timed.number, timed.start, timed.stop, frame)
            if given == len(kept):
                return
        with closing(self._all_frames()) as frames:
            shown = frames if self._options.as_stored else deinterlaced(frames, self._parity)
            yield from islice(selection.apply(shown), given, None)

    def _frames_at(self, listed: list[Listed], stamps: set[int]) -> Generator[VideoFrame]:
        """They end early where a frame does not come as listed, as numbers and times then change.

        Each lasts until the next, so it is given only once that has come.
        """
        wanted, held = needed(listed, stamps), list[VideoFrame]()
        with self._video(probes=False) as (file, stream), suppress(av.InvalidDataError):
            packets = compress((each for each in _packets(file, stream) if each.size), wanted)
            decoded = self._decode(self._strict_decoder(stream), chain(packets, [None]))
            for stamp in sorted(each.stamp for each in compress(listed, wanted) if each.is_shown):
                frame = next(decoded, None)
                if not frame or frame.content.pts != stamp or frame.content.interlaced_frame:
                    return
                if stamp in stamps:
                    yield from held
                    held = [frame.content]
            yield from held

    def _strict_decoder(self, stream: VideoStream) -> VideoCodecContext:
        decoder = self._decoder(stream)
        decoder.thread_type, decoder.thread_count = ThreadType.AUTO, self._threads
        decoder.options["err_detect"] = "explode"
        return decoder

    def _all_frames(self) -> Generator[Timed[VideoFrame]]:
        """Decoding several frames at once is quick, but loses word of damage unless the decoder is strict.

        It then also balks at quirks that do no harm. So where it stops, a careful reading decides.
        """
        given = 0
        if self._is_frame_a_packet:
            with self._video() as (file, stream), suppress(av.InvalidDataError):
                decoder, tally = self._strict_decoder(stream), _Tally()
                for frame in self._decode(decoder, map(tally.count, _packets(file, stream))):
                    given += 1
                    yield frame
                if given >= tally.frames:
                    return
        with self._video() as (file, stream):
            yield from islice(self._decode(self._decoder(stream), _packets(file, stream)), given, None)

    def _decode(
        self, decoder: VideoCodecContext, packets: Iterator["Packet[VideoStream] | None"]
    ) -> Iterator[Timed[VideoFrame]]:
        clock = Clock()
        for number, frame in enumerate(frame for packet in packets for frame in decoder.decode(packet)):
            if frame.is_corrupt:
                raise damaged("clip", f"frame {number} cannot be decoded")
            self._options.check_size(frame.width, frame.height)
            if is_interlaced(frame, self._parity) and not self._options.as_stored:
                self.notes.add("deinterlaced")
            if self._alpha_decoder:  # it has not been told what the container says
                frame.colorspace, frame.color_range = self._tags
            stamp = frame.dts if self.demuxer == "avi" else frame.pts
            yield self._timed(number, clock, stamp, frame.duration, frame)

    def _timed(
        self, number: int, clock: Clock, stamp: int | None, length: int | None, content: T
    ) -> Timed[T]:
        duration = length * self.time_base if length and self.demuxer in _INDEXED else 1 / self.rate
        start = clock.time(None if stamp is None else stamp * self.time_base, duration)
        return Timed(number, start, start + duration, content)


class _Tally:
    """How many frames packets should give. Those shown before the first key frame cannot be decoded."""

    frames = 0
    _first: int | None = None

    def count(self, packet: "Packet[VideoStream]") -> "Packet[VideoStream]":
        if _is_shown(packet):
            self._first = packet.pts if self._first is None else self._first
            self.frames += (packet.pts or 0) >= (self._first or 0)
        return packet


def bytes_of(frame: VideoFrame) -> int:
    return sum(plane.buffer_size for plane in frame.planes)


def _packets(file: InputContainer, stream: VideoStream) -> Iterator["Packet[VideoStream]"]:
    """From the first key frame: a recording may begin in mid-broadcast, where nothing can be shown."""
    for packet in dropwhile(lambda packet: not packet.is_keyframe, file.demux(stream)):
        if packet.has_sidedata("encryption_info"):  # which may begin after some seconds in the clear
            raise encrypted()
        yield packet


def _is_shown(packet: "Packet[VideoStream]") -> bool:
    """An edit list hides frames that must still be decoded."""
    return bool(packet.size) and not packet.is_discard
