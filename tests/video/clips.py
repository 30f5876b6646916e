"""Clips made for the tests by PyAV alone, and read back the same way."""

import ctypes
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Interpolation

ACCURATE = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
SUFFIXES = ["mp4", "mov", "mkv", "webm", "avi", "ts", "3gp", "flv", "mpg", "wmv"]
CODECS = {".webm": "libvpx-vp9", ".mpg": "mpeg2video", ".wmv": "wmv2"}
MATRICES = {"ITU709": 1, "ITU601": 6, "BT2020": 9}


def scene(count=10, height=48, width=64):
    """Smooth, colourful and lopsided frames, each bluer than the one before."""
    z, y, x = np.meshgrid(*(np.linspace(0, 1, n) for n in (count, height, width)), indexing="ij")
    return np.rint(30 + 200 * np.stack([x, y * y, z], axis=-1)).astype(np.uint8)


def make_clip(
    path,
    frames=None,
    *,
    times=None,
    codec=None,
    pixel_format="yuv420p",
    matrix="ITU709",
    is_tagged=True,
    color_range=1,
    audio=None,
    options=None,
    muxer_options=None,
    adjust=lambda stream: None,
    prepare=lambda frame: frame,
):
    """`times` are in seconds, 25 a second by default. `audio` names an encoder."""
    frames = scene() if frames is None else frames
    times = [Fraction(n, 25) for n in range(len(frames))] if times is None else times
    codec = codec or CODECS.get(path.suffix, "libx264")
    time_base = Fraction(1, 25 if path.suffix in (".avi", ".mpg") else 600)
    if codec == "wmv2":  # it has no tags
        matrix = "ITU601"
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=muxer_options or {}) as file:
        quality = {"crf": "8"} if codec.startswith("lib") else {"qmin": "1", "qmax": "1"}
        stream = file.add_stream(codec, 25, quality | (options or {}), time_base=time_base)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames.shape[1:3]
        encoder.pix_fmt = pixel_format
        if is_tagged:
            encoder.colorspace, encoder.color_range = MATRICES[matrix], color_range
        adjust(stream)
        if audio:
            add_tone(file, audio, times[0], times[-1] + Fraction(1, 25))
        for pixels, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, {3: "rgb24", 4: "rgba"}[pixels.shape[2]]).reformat(
                format=pixel_format,
                dst_colorspace=matrix,
                dst_color_range=color_range,
                interpolation=ACCURATE,
            )
            frame.pts, frame.time_base = round(time / time_base), time_base
            frame.duration = round(Fraction(1, 25) / time_base)
            file.mux(stream.encode(prepare(frame)))
        file.mux(stream.encode())
    return path


def add_tone(file, codec, start, stop):
    stream = file.add_stream(codec, 48000, layout="mono", bit_rate=64000)
    wave = np.sin(np.arange(int((stop - start) * 48000)) / 10, dtype=np.float32)[None] / 2
    for first in range(0, wave.shape[1], 960):
        frame = av.AudioFrame.from_ndarray(wave[:, first : first + 960], "flt", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 48000, int(start * 48000) + first, Fraction(1, 48000)
        file.mux(stream.encode(frame))
    file.mux(stream.encode())


@contextmanager
def without_vector_instructions():
    """FFmpeg's own code then runs as on the plainest processor."""
    force = ctypes.CDLL(av._core.__file__).av_force_cpu_flags
    force(0)
    try:
        yield
    finally:
        force(-1)


def decoded(path):
    with av.open(str(path)) as file:
        return np.stack(
            [each.to_ndarray(format="rgb24", interpolation=ACCURATE) for each in file.decode(video=0)]
        )


def frame_times(path):
    with av.open(str(path)) as file:
        return np.array([frame.time for frame in file.decode(video=0)])


def audio_bytes(path):
    with av.open(str(path)) as file:
        return b"".join(bytes(packet) for packet in file.demux(audio=0) if packet.size)


def audio_span(path):
    """The codec, and when the sound begins and ends."""
    with av.open(str(path)) as file:
        frames = [frame for frame in file.decode(audio=0) if frame.time is not None]
        end = frames[-1].time + frames[-1].samples / frames[-1].sample_rate
        return file.streams.audio[0].codec_context.codec.canonical_name, frames[0].time, end


def assert_looks_like(got, wanted, levels=2.0):
    """By the mean difference in the worst frame."""
    assert got.shape == wanted.shape
    difference = np.abs(got.astype(float) - wanted).mean(axis=(-3, -2, -1)).max()
    assert difference <= levels, difference
