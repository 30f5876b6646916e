"""The kinds of file that clips are written in, and what goes into each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..formats import Format

DEFAULT_QUALITY = 80


@dataclass(frozen=True)
class Encoder:
    codec: str
    settings: Mapping[str, str]
    coarseness: tuple[int, int, int]
    """The rate factor or the quantiser at quality 1, at the default and at 100."""
    coarseness_options: tuple[str, ...] = ("crf",)
    takes_odd_sizes: bool = False
    has_colour_tags: bool = True
    has_fixed_rate: bool = False

    def options(self, quality: int | None) -> dict[str, str]:
        level = np.interp(quality or DEFAULT_QUALITY, [1, DEFAULT_QUALITY, 100], self.coarseness)
        # The number of threads shows in the bytes, so it must not follow the machine's cores.
        threads = {"threads": "16", "thread_type": "frame"}
        return {**threads, **self.settings, **dict.fromkeys(self.coarseness_options, f"{level:.0f}")}


# Unless it is cpu-independent, x264's bytes vary with the processor, and with AVX-512 from run to run.
H264 = Encoder("libx264", {"preset": "veryfast", "x264-params": "cpu-independent=1"}, (51, 20, 1))
VP9 = Encoder("libvpx-vp9", {"cpu-used": "5", "row-mt": "1"}, (63, 28, 1), takes_odd_sizes=True)

_EXACT = {"flags": "+bitexact", "dct": "int", "idct": "simple", "threads": "1"}
"""FFmpeg's own encoders otherwise take each processor's short cuts."""
MS_MPEG4 = Encoder(
    "msmpeg4", _EXACT, (31, 3, 1), ("qmin", "qmax"), takes_odd_sizes=True, has_colour_tags=False
)
# Unless it is experimental, MPEG-2 refuses a rate that it cannot state, where it could state the nearest.
MPEG2 = replace(
    MS_MPEG4,
    codec="mpeg2video",
    settings=_EXACT | {"strict": "experimental"},
    has_colour_tags=True,
    has_fixed_rate=True,
)
FFV1 = Encoder("ffv1", {"level": "3", "slices": "4", "thread_type": "slice"}, (0, 0, 0), ())
DEEP_GREY = Format("ffv1", (), types=("uint16",), grey=True, frames=True, video=True)
"""What FFV1 is used for. It is lossless."""


@dataclass(frozen=True)
class Container:
    muxer: str
    encoder: Encoder = H264
    audio: frozenset[str] | None = None
    """The audio codecs that are copied; None for all that the muxer knows."""
    audio_encoder: str = "aac"
    audio_layouts: Mapping[int, str] = field(default_factory=lambda: {1: "mono", 6: "5.1", 8: "7.1"})
    """For converted audio, by its number of channels. Any other becomes stereo."""
    options: Mapping[str, str] = field(default_factory=dict)
    has_timestamps: bool = True
    holds_ffv1: bool = False

    @property
    def demuxer(self) -> str:
        return {"mp4": "mov", "3gp": "mov", "webm": "matroska", "vob": "mpeg"}.get(self.muxer, self.muxer)


_COMPRESSED = frozenset({"aac", "mp2", "mp3", "ac3", "eac3"})
_INDEX_FIRST = {"movflags": "+faststart"}

CONTAINERS = {
    "mp4": Container("mp4", audio=_COMPRESSED | {"opus", "flac", "alac"}, options=_INDEX_FIRST),
    "mov": Container("mov", options=_INDEX_FIRST),
    "mkv": Container("matroska", holds_ffv1=True),
    "webm": Container("webm", VP9, frozenset({"opus", "vorbis"}), "libopus"),
    "ts": Container("mpegts", audio=_COMPRESSED | {"opus", "dts"}, options={"mpegts_copyts": "1"}),
    # AVI stores no presentation times, so its frames must lie in the order in which they are shown.
    "avi": Container(
        "avi", replace(H264, settings={**H264.settings, "bf": "0"}), has_timestamps=False, holds_ffv1=True
    ),
    "3gp": Container("3gp", audio=frozenset({"aac", "amr_nb", "amr_wb"}), options=_INDEX_FIRST),
    "flv": Container("flv", audio=frozenset({"aac", "mp3", "nellymoser", "speex"})),
    "mpg": Container("vob", MPEG2, frozenset({"mp2", "mp3", "ac3", "dts"}), "mp2", {1: "mono"}),
    "wmv": Container("asf", MS_MPEG4, frozenset({"wmav1", "wmav2", "wmapro", "mp3"}), "wmav2", {1: "mono"}),
}
