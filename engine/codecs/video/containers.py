"""The kinds of file that clips are written in, and what goes into each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

DEFAULT_QUALITY = 80


@dataclass(frozen=True)
class Encoder:
    codec: str
    settings: Mapping[str, str]
    crf: tuple[int, int, int]
    """The rate factor at quality 1, at the default and at 100."""
    takes_odd_sizes: bool = False

    def options(self, quality: int | None) -> dict[str, str]:
        crf = np.interp(quality or DEFAULT_QUALITY, [1, DEFAULT_QUALITY, 100], self.crf)
        # The number of threads shows in the bytes, so it must not follow the machine's cores.
        return {**self.settings, "crf": f"{crf:.0f}", "threads": "16", "thread_type": "frame"}


# Unless it is cpu-independent, x264's bytes vary with the processor, and with AVX-512 from run to run.
H264 = Encoder("libx264", {"preset": "veryfast", "x264-params": "cpu-independent=1"}, crf=(51, 20, 1))
VP9 = Encoder("libvpx-vp9", {"cpu-used": "5", "row-mt": "1"}, crf=(63, 28, 1), takes_odd_sizes=True)


@dataclass(frozen=True)
class Container:
    muxer: str
    encoder: Encoder = H264
    audio: frozenset[str] | None = None
    """The audio codecs that are copied; None for all that the muxer knows."""
    audio_encoder: str = "aac"
    options: Mapping[str, str] = field(default_factory=dict)
    has_timestamps: bool = True

    @property
    def demuxer(self) -> str:
        return {"mp4": "mov", "webm": "matroska"}.get(self.muxer, self.muxer)


_COMPRESSED = frozenset({"aac", "mp2", "mp3", "ac3", "eac3"})
_INDEX_FIRST = {"movflags": "+faststart"}

CONTAINERS = {
    "mp4": Container("mp4", audio=_COMPRESSED | {"opus", "flac", "alac"}, options=_INDEX_FIRST),
    "mov": Container("mov", options=_INDEX_FIRST),
    "mkv": Container("matroska"),
    "webm": Container("webm", VP9, frozenset({"opus", "vorbis"}), "libopus"),
    "ts": Container("mpegts", audio=_COMPRESSED | {"opus", "dts"}, options={"mpegts_copyts": "1"}),
    # AVI stores no presentation times, so its frames must lie in the order in which they are shown.
    "avi": Container("avi", replace(H264, settings={**H264.settings, "bf": "0"}), has_timestamps=False),
}
