import av
import numpy as np
import pytest
from clips import assert_looks_like, decoded, frame_times, make_clip, scene, without_vector_instructions
from job.folders import run_here

WOVEN = {"flags": "+ildct+ilme"}


def moments(count=24):
    """A bar that moves by four pixels from each field to the next, above thin lines that stand still."""
    frames = np.full((count, 64, 128, 3), 30, np.uint8)
    frames[:, 48::2] = 120
    for number, frame in enumerate(frames):
        frame[:40, 4 * number : 4 * number + 16] = 220
    return frames


def woven(first_row=0):
    frames = moments()[1::2].copy()
    frames[:, first_row::2] = moments()[::2, first_row::2]
    return frames


def interlaced_h264(path, first_row=0, **more):
    order = {"x264-params": "bff=1" if first_row else "tff=1"}
    if not first_row:
        more["prepare"] = top_field_first
    return make_clip(path, woven(first_row), options=WOVEN | order, **more)


def top_field_first(frame):
    graph = av.filter.Graph()
    source = graph.add_buffer(template=frame)
    graph.link_nodes(source, graph.add("setfield", "tff"), graph.add("buffersink"))
    graph.push(frame)
    return graph.pull()


def arrays(src, dst, *steps, device="cpu", **options):
    assert not run_here(src, dst, steps, device, format="npy", **options).failures
    return {path.stem: np.load(path) for path in dst.glob("*.npy")}


def test_each_frame_shows_the_moment_of_its_first_field(tmp_path, device):
    src = tmp_path / "src"
    interlaced_h264(src / "top.mp4")
    interlaced_h264(src / "bottom.ts", 1)
    interlaced_h264(src / "deep.mkv", pixel_format="yuv422p10le")
    make_clip(src / "dvd.mpg", woven(), options=WOVEN, prepare=top_field_first)
    found = arrays(src, tmp_path / "dst", device=device)
    assert len(found) == 4
    for name, frames in found.items():
        # Weaving is off by 4.7 levels, and dropping a field by 11. The first frame has none before it.
        assert np.abs(frames.astype(int) - moments()[::2])[1:].mean() < 1.5, name
    with without_vector_instructions():
        np.testing.assert_equal(arrays(src, tmp_path / "plain", threads=1), found)


@pytest.mark.parametrize(("name", "first_row"), [("a.mkv", 0), ("a.mov", 1)])
def test_a_container_may_say_that_a_capture_is_interlaced(src, dst, name, first_row):
    def state_order(stream):
        stream.codec_context.field_order = 2 + first_row

    coding = {"codec": "mjpeg", "pixel_format": "yuvj422p", "color_range": 2}
    make_clip(src / name, woven(first_row), adjust=state_order, **coding)
    assert np.abs(arrays(src, dst)["a"].astype(int) - moments()[::2])[1:].mean() < 1.5


def test_chosen_frames_are_those_of_the_whole_clip(tmp_path, device):
    interlaced_h264((src := tmp_path / "src") / "a.mp4")
    whole = arrays(src, tmp_path / "whole")["a"]
    for steps, options, kept in [
        ([], {"every": 5}, whole[::5]),
        ([], {"fps": 12.5}, whole[::2]),
        (["crop:128x64x3:at=0,0,4"], {}, whole[4:7]),
        ([], {"volume": True}, whole),
    ]:
        np.testing.assert_array_equal(
            arrays(src, tmp_path / "dst", *steps, device=device, **options)["a"], kept
        )
    assert_looks_like(arrays(src, tmp_path / "dst", as_stored=True)["a"], woven())


@pytest.mark.parametrize("suffix", ["mp4", "ts", "mpg"])
def test_the_output_is_progressive_at_the_same_times(tmp_path, device, suffix):
    before = interlaced_h264(tmp_path / "src/a.mp4")
    assert "deinterlaced" in run_here(before.parent, tmp_path / "dst", [], device, format=suffix).notes
    after = tmp_path / f"dst/a.{suffix}"
    with av.open(str(after)) as file:
        assert not any(frame.interlaced_frame for frame in file.decode(video=0))
        assert file.streams.video[0].guessed_rate == 25
    np.testing.assert_allclose(np.diff(frame_times(after)), np.diff(frame_times(before)), atol=1e-3)
    assert_looks_like(decoded(after)[1:], moments()[2::2], 3)


def test_the_progressive_parts_of_a_broadcast_are_untouched(tmp_path):
    parts = make_clip(tmp_path / "src/film.ts", scene(5, 64, 128)), interlaced_h264(tmp_path / "src/live.ts")
    (tmp_path / "src/all.ts").write_bytes(b"".join(parts[n].read_bytes() for n in (0, 1, 0)))
    found = arrays(tmp_path / "src", tmp_path / "dst")
    np.testing.assert_array_equal(found["all"], np.concatenate([found["film"], found["live"], found["film"]]))
