"""--frames, --segment, and clips in packs."""

import io
import json
import tarfile
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import assert_looks_like, audio_bytes, audio_span, decoded, frame_times, make_clip, scene
from job.folders import counts, noise, run_here, save, tree
from PIL import Image

from pixmill.engine import PixmillError
from pixmill.engine.codecs.video.reading import Clip
from pixmill.engine.process import clip_source

NOISE = noise(0, (70, 12, 16, 3))


@pytest.fixture
def mill(src, dst, device):
    def mill(*steps, **options):
        summary = run_here(src, dst, steps, device, **options)
        assert not summary.failures
        return summary

    return mill


def lossless(path, frames=NOISE, **options):
    make_clip(path, frames, codec="ffv1", pixel_format="bgr0", is_tagged=False, color_range=2, **options)


def samples(folder):
    """Each one's members by suffix, in the order of their sources."""
    found = {}
    with tarfile.open(folder / "shard-000000.tar") as shard:
        for member in shard:
            key, suffix = member.name.split(".", 1)
            data = shard.extractfile(member).read()
            found.setdefault(key, {})[suffix] = json.loads(data) if suffix == "json" else data
    return sorted(
        found.values(), key=lambda it: [it["json"].get(key, 0) for key in ("source", "segment", "frame")]
    )


@pytest.mark.parametrize(("length", "count"), [(70, 16), (70, 70), (4, 8), (1, 3), (70, 2)])
def test_frames_are_spaced_as_by_linspace(src, dst, mill, length, count):
    lossless(src / "a.mkv", NOISE[:length])
    mill(frames=count, format="npy")
    assert np.array_equal(
        np.load(dst / "a.npy"), NOISE[np.linspace(0, length - 1, count).round().astype(int)]
    )


def test_sampled_stills_are_numbered_by_source_unless_they_repeat(src, dst, mill):
    lossless(src / "long.mkv", NOISE[:21])
    lossless(src / "short.mkv", NOISE[:2])
    mill(frames=3, format="png")
    wanted = [f"long/{n:06}.png" for n in (0, 10, 20)] + [f"short/{n:06}.png" for n in range(3)]
    assert sorted(tree(dst)) == wanted
    mill(frames=1, format="png")
    assert sorted(tree(dst)) == ["long/000010.png", "short/000001.png"]


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mpg", "webm"])
@pytest.mark.parametrize("count", [5, 40])
def test_a_sampled_video_has_those_frames(src, dst, mill, suffix, count):
    path = make_clip(src / f"a.{suffix}", scene(25))
    mill(frames=count)
    assert_looks_like(
        decoded(dst / path.name), decoded(path)[np.linspace(0, 24, count).round().astype(int)], 3
    )
    if suffix == "mp4":
        assert np.allclose(frame_times(dst / path.name), np.arange(count) / count, atol=0.002)


@pytest.mark.parametrize(("suffix", "audio"), [("mp4", "aac"), ("ts", "ac3"), ("avi", "libmp3lame")])
def test_segments_share_out_the_frames_and_the_sound(src, dst, mill, suffix, audio):
    path = make_clip(src / f"a.{suffix}", scene(60), audio=audio)
    mill(segment=1)
    parts = [dst / f"a_{n:03}.{suffix}" for n in range(3)]
    assert sorted(tree(dst)) == [part.name for part in parts]
    assert [len(decoded(part)) for part in parts] == [25, 25, 10]
    assert_looks_like(np.concatenate([decoded(part) for part in parts]), decoded(path), 3)
    for part, length in zip(parts, (1, 1, 0.4), strict=True):
        _, start, stop = audio_span(part)
        assert abs(start - frame_times(part)[0]) < 0.06 and abs(stop - start - length) < 0.08
    assert b"".join(map(audio_bytes, parts)) in audio_bytes(path)


def test_segments_go_by_time(src, dst, mill):
    lossless(src / "gap.mkv", NOISE[:4], times=[Fraction(n, 25) for n in (0, 24, 25, 80)])
    make_clip(src / "ntsc.mp4", scene(120, 16, 16), times=[Fraction(1001 * n, 30000) for n in range(120)])
    mill(segment=1, fps=5, format="npy")
    lengths = {name: len(np.load(dst / name)) for name in tree(dst)}
    assert [lengths[f"ntsc_{n:03}.npy"] for n in range(4)] == [5] * 4
    mill(segment=1, format="npy")
    assert {name: len(np.load(dst / name)) for name in tree(dst) if "gap" in name} == {
        "gap_000.npy": 2,
        "gap_001.npy": 1,
        "gap_003.npy": 1,
    }


def test_each_copy_and_tile_costs_one_decoding_however_many_segments(src, dst, mill, monkeypatch):
    lossless(src / "a.mkv")
    readings, frames = [], Clip.frames

    def counted(*given):
        readings.append(given)
        yield from frames(*given)

    monkeypatch.setattr(clip_source, "SHARED_BYTES", 0)
    monkeypatch.setattr(Clip, "frames", counted)
    mill("tile:8x12", segment=0.4, copies=2, format="npy")
    assert len(readings) == 4 and len(tree(dst)) == 28
    assert np.array_equal(np.load(dst / "a_003_8_0_1.npy"), NOISE[30:40, :, 8:])


def test_each_segment_draws_and_is_judged_alone(src, dst, mill):
    frames = np.repeat(NOISE[:1], 70, axis=0)
    frames[20:30] = 7
    lossless(src / "a.mkv", frames)
    mill("keep:min-sharpness=5", "crop:4x4x3:pos=random", segment=0.4, format="npy")
    assert sorted(tree(dst)) == [f"a_{n:03}.npy" for n in (0, 1, 3, 4, 5, 6)]
    assert len(set(tree(dst).values())) > 3


def test_stills_keep_their_names_beside_segments_and_reruns_follow(src, dst, mill):
    lossless(src / "a.mkv")
    lossless(src / "b.mkv")
    save(src / "a_001.png", noise())
    assert mill(segment=2, format="npy", dry_run=True).planned == 3
    mill(segment=2, format="npy")
    assert sorted(tree(dst)) == ["a.mkv_000.npy", "a.mkv_001.npy", "a_001.npy", "b_000.npy", "b_001.npy"]
    assert counts(mill(segment=2, format="npy")) == (0, 3, 0)
    assert counts(mill(segment=3, format="npy")) == (2, 1, 0)
    assert sorted(name for name in tree(dst) if name[0] != ".") == ["a.mkv_000.npy", "a_001.npy", "b_000.npy"]


def test_an_array_holds_clips_segments_or_frames(src, dst, mill):
    lossless(src / "cat/a.mkv", NOISE[:50])
    lossless(src / "dog/b.mkv", NOISE[50:55])
    with pytest.raises(PixmillError, match="--frames N"):
        mill(pack="npy")
    mill(pack="npy", segment=1, frames=3)
    assert np.array_equal(np.load(dst / "images.npy"), NOISE[[[0, 12, 24], [25, 37, 49], [50, 52, 54]]])
    assert np.load(dst / "labels.npy").tolist() == [0, 0, 1]
    assert json.loads((dst / "index.json").read_text())["segments"] == [0, 1, 0]
    save(src / "dog/c.png", NOISE[60])
    mill("normalize:mean=0:std=1:unit=255", pack="npy", every=20, per_frame=True)
    assert np.array_equal(np.load(dst / "images.npy"), NOISE[[0, 20, 40, 50, 60]].transpose(0, 3, 1, 2))
    assert json.loads((dst / "index.json").read_text())["frames"] == [0, 20, 40, 0, None]


def test_shards_hold_clips_or_frames_with_their_captions(src, dst, mill):
    lossless(src / "cat/a.mkv", NOISE[:30])
    (src / "cat/a.txt").write_text("a cat")
    mill(pack="tar", segment=1, format="mp4")
    for number, sample in enumerate(samples(dst)):
        assert sample["json"] == {"source": "cat/a.mkv", "copy": 0, "segment": number}
        with av.open(io.BytesIO(sample["mp4"])) as file:
            assert len(list(file.decode(video=0))) == (25, 5)[number]
    mill(pack="tar", every=10, format="png")
    frames = samples(dst)
    assert [(it["json"]["frame"], it["txt"], it["cls"]) for it in frames] == [
        (n, b"a cat", b"0") for n in (0, 10, 20)
    ]
    assert np.array_equal([Image.open(io.BytesIO(it["png"])) for it in frames], NOISE[:30:10])


def test_frames_exclude_the_other_choices(src, dst):
    with pytest.raises(PixmillError, match="--fps or --frames"):
        run_here(src, dst, fps=2, frames=4)
