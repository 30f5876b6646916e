"""A clip's audio, taken along into its output: copied, or converted where the container cannot hold it."""

import io
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, TypeAlias, cast

import av
from av import AudioFrame, Packet
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Discard

from ...errors import PixmillError
from .containers import Container
from .timing import Clock, ticks

_Packet: TypeAlias = "Packet[Any]"

_CONVERTED_RATE = 48000
_BITS_A_CHANNEL = 96000
_LEFT_OUT = {"audio": "audio tracks of an unknown kind", "subtitle": "subtitles", "data": "data tracks"}


class SoundReader:
    """Reads a clip apart from its video, and only as far as is asked. Its segments take turns with one."""

    def __init__(self, source: InputContainer) -> None:
        self.streams: list[AudioStream] = []
        self.notes = {"chapters left out"} if source.chapters() else set()
        for stream in source.streams:
            if isinstance(stream, AudioStream) and stream.codec_context and stream.codec_context.sample_rate:
                self.streams.append(stream)
                continue
            stream.discard = Discard.all
            if kind := _LEFT_OUT.get(stream.type):
                self.notes.add(f"{kind} left out")
        self._packets = self._read(source)
        self._waiting = next(self._packets, None)

    def until(self, stop: Fraction | None) -> Iterator[tuple[Fraction, _Packet]]:
        """The next packets that begin before `stop`, with their times."""
        while self._waiting and (stop is None or self._waiting[0] < stop):
            yield self._waiting
            self._waiting = next(self._packets, None)

    def _read(self, source: InputContainer) -> Iterator[tuple[Fraction, _Packet]]:
        clocks = {stream.index: Clock() for stream in self.streams}
        for packet in source.demux(*clocks) if clocks else ():
            if packet.size:
                stamp = None if packet.pts is None else packet.pts * packet.time_base
                yield (
                    clocks[packet.stream.index].time(stamp, (packet.duration or 1) * packet.time_base),
                    packet,
                )


class Soundtrack:
    def __init__(
        self, source: SoundReader, output: OutputContainer, container: Container, shift: Fraction
    ) -> None:
        """`shift` is subtracted from each time."""
        self.notes = set(source.notes)
        self._source, self._output, self._shift = source, output, shift
        self._tracks = {stream.index: self._add(stream, container) for stream in source.streams}

    def write(self, start: Fraction | None, stop: Fraction | None) -> None:
        """Take along what begins before `stop`, less what ends before `start`. None is no limit."""
        for time, packet in self._source.until(stop):
            if start is None or time + (packet.duration or 0) * packet.time_base > start:
                self._output.mux(self._tracks[packet.stream.index].take(packet, time - self._shift))

    def finish(self) -> None:
        for track in self._tracks.values():
            self._output.mux(track.flush())

    def _add(self, stream: AudioStream, container: Container) -> "_Copied":
        codec = stream.codec_context.codec.canonical_name
        if (container.audio is None or codec in container.audio) and _is_accepted(stream, container):
            track = _Copied(self._output.add_stream_from_template(stream))
        else:
            track = _Converted(_encoder(stream, self._output, container))
            new = track.stream.codec_context.codec.canonical_name
            self.notes.add(f"{codec} audio converted to {new}, as the container cannot hold it")
        track.stream.disposition = stream.disposition
        track.stream.metadata.update({k: v for k, v in stream.metadata.items() if k in ("language", "title")})
        return track


class _Copied:
    def __init__(self, stream: AudioStream) -> None:
        self.stream = stream
        self._last: Fraction | None = None

    def take(self, packet: _Packet, time: Fraction) -> list[_Packet]:
        # Muxers refuse two packets at one time.
        if self._last is not None:
            time = max(time, self._last + max(packet.time_base, self.stream.time_base or 0))
        self._last = time
        packet.pts = packet.dts = ticks(time, packet.time_base)
        packet.stream = self.stream
        return [packet]

    def flush(self) -> list[_Packet]:
        return []


class _Converted(_Copied):
    def take(self, packet: _Packet, time: Fraction) -> list[_Packet]:
        packet.pts = packet.dts = ticks(time, packet.time_base)
        try:
            frames = cast("Packet[AudioStream]", packet).decode()
            return [encoded for frame in frames for encoded in self.stream.encode(_timed_by_samples(frame))]
        except ValueError as error:
            raise PixmillError(f"its audio cannot be converted ({error}); try --format mkv") from None

    def flush(self) -> list[_Packet]:
        return self.stream.encode(None)


def _timed_by_samples(frame: AudioFrame) -> AudioFrame:
    """AVI's ticks are whole packets, so two of the encoder's shorter ones would get the same time."""
    if frame.pts is not None and frame.time_base:
        sample = Fraction(1, frame.sample_rate)
        frame.pts, frame.time_base = ticks(frame.pts * frame.time_base, sample), sample
    return frame


def _is_accepted(stream: AudioStream, container: Container) -> bool:
    """Muxers list codecs that they then refuse, so only writing a header tells."""
    try:
        with av.open(io.BytesIO(), "w", container.muxer) as trial:
            trial.add_stream_from_template(stream)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


def _encoder(source: AudioStream, output: OutputContainer, container: Container) -> AudioStream:
    channels = source.codec_context.layout.nb_channels
    layout = container.audio_layouts.get(channels, "stereo")
    stream = output.add_stream(container.audio_encoder, _CONVERTED_RATE, layout=layout)
    assert isinstance(stream, AudioStream)
    stream.codec_context.bit_rate = _BITS_A_CHANNEL * stream.codec_context.layout.nb_channels
    return stream
