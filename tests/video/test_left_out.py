"""What a clip holds beside its frames and sound."""

from fractions import Fraction

from job.folders import run_here
from video.clips import make_clip

CHAPTER = {"id": 1, "start": 0, "end": 1, "time_base": Fraction(1, 10), "metadata": {"title": "a"}}


def test_chapters_and_data_tracks_are_left_out_with_a_note(src, dst, tmp_path):
    src.mkdir()
    make_clip(src / "plain.mp4")
    make_clip(src / "parts.mkv", adjust=lambda stream: stream.container.set_chapters([CHAPTER]))
    make_clip(src / "timed.mov", adjust=lambda stream: stream.metadata.update(timecode="01:00:00:00"))
    assert run_here(src, dst).notes == {"chapters left out": 1, "data tracks left out": 1}
    assert "metadata left out" in str(run_here(src / "plain.mp4", tmp_path / "o", keep_metadata=True).notes)
