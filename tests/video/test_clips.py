import gc
import os
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import (
    SUFFIXES,
    assert_looks_like,
    audio_bytes,
    audio_span,
    decoded,
    frame_times,
    make_clip,
    scene,
    without_vector_instructions,
)
from job.folders import run_here, tree
from PIL import Image, ImageSequence

from pixmill.engine import Filter, Pipeline, run
from pixmill.engine.codecs.video.containers import H264

VARYING = [Fraction(n, 25) for n in (0, 1, 2, 6, 7, 16, 17, 18, 22, 23)]
AUDIO = {"mp4": "aac", "mov": "pcm_s16le", "mkv": "flac", "webm": "libopus", "avi": "libmp3lame", "ts": "ac3"}
AUDIO |= {"3gp": "aac", "flv": "aac", "mpg": "mp2", "wmv": "wmav2"}
WRITTEN = {"webm": "vp9", "mpg": "mpeg2video", "wmv": "msmpeg4"}
NOISE = np.random.default_rng(0).integers(20, 220, (150, 24, 32, 3), dtype=np.uint8)
"""More frames than go in one batch."""


@pytest.fixture
def src(tmp_path):
    (tmp_path / "src").mkdir()
    return tmp_path / "src"


@pytest.fixture
def mill(src, dst, device):
    def mill(*steps, **options):
        """The notes of a run in which nothing fails."""
        summary = run_here(src, dst, steps, device, **options)
        assert not summary.failures
        return "; ".join(summary.notes)

    return mill


def lossless(path, frames=NOISE, **options):
    return make_clip(
        path, frames, codec="ffv1", pixel_format="bgr0", is_tagged=False, color_range=2, **options
    )


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".pixmill.jsonl")


def test_each_container_keeps_its_kind_its_times_and_its_audio(src, dst, mill):
    for suffix in SUFFIXES:
        times = [time + 10 * (suffix == "ts") for time in VARYING]
        make_clip(src / f"a.{suffix}", times=times, audio=AUDIO[suffix], options={"bf": "0"})
    assert not mill("flip:x")
    for suffix in SUFFIXES:
        before, after = src / f"a.{suffix}", dst / f"a.{suffix}"
        assert_looks_like(decoded(after), scene()[:, :, ::-1], 3)
        assert audio_bytes(after) == audio_bytes(before)
        # FLV and MPEG cannot begin to decode before 0.
        lead = frame_times(after)[0] - frame_times(before)[0] if suffix in ("flv", "mpg") else 0
        np.testing.assert_allclose(frame_times(after) - lead, frame_times(before), atol=1e-3)
        np.testing.assert_allclose(
            np.subtract(audio_span(after)[1:], lead), audio_span(before)[1:], atol=2e-3
        )
        with av.open(str(before)) as source, av.open(str(after)) as result:
            video = result.streams.video[0].codec_context
            assert result.format.name == source.format.name
            assert (video.name, video.pix_fmt) == (WRITTEN.get(suffix, "h264"), "yuv420p")
            assert result.duration == pytest.approx(source.duration + lead * av.time_base, abs=41_000)


@pytest.mark.parametrize("target", SUFFIXES)
def test_any_container_converts_to_any_other_with_sound(src, dst, mill, target):
    for suffix in SUFFIXES:
        times = [Fraction(n, 25) + 1000 * (suffix == "ts") for n in range(25)]
        make_clip(src / suffix / f"a.{suffix}", scene(25), times=times, audio=AUDIO[suffix])
    mill(format=target)
    for suffix in SUFFIXES:
        path = dst / suffix / f"a.{target}"
        assert_looks_like(decoded(path), scene(25), 3)
        times, (_, start, stop) = frame_times(path), audio_span(path)
        np.testing.assert_allclose(np.diff(np.sort(times)), 0.04, atol=1e-3)
        assert start == pytest.approx(times.min(), abs=0.13)
        assert stop - start == pytest.approx(1, abs=0.08)
        assert (times[0] > 999) == (suffix == target == "ts")


def test_what_a_container_cannot_hold_is_converted_with_a_note(src, dst, mill):
    make_clip(src / "a.mov", audio="pcm_s16le")
    make_clip(src / "odd.webm", scene(10, 47, 63))
    notes = mill(format="mp4", quality=95)
    assert audio_span(dst / "a.mp4")[0] == "aac" and "pcm_s16le audio converted to aac" in notes
    assert_looks_like(decoded(dst / "odd.mp4"), scene(10, 47, 63), 3)
    assert "4:4:4" in notes


def test_the_output_is_upright_and_tagged_as_it_was_converted(src, dst, mill):
    def as_wide(stream):
        stream.codec_context.color_primaries, stream.codec_context.color_trc = 9, 14

    make_clip(src / "turned.mp4", adjust=lambda stream: stream.set_display_rotation(90))
    make_clip(src / "full.mp4", matrix="ITU601", color_range=2)
    make_clip(src / "wide.mp4", matrix="BT2020", pixel_format="yuv420p10le", adjust=as_wide)
    assert "10 bits" in mill()
    for name, tags in {"turned": (1, 2, 2), "full": (6, 2, 2), "wide": (9, 9, 14)}.items():
        assert_looks_like(decoded(dst / f"{name}.mp4"), np.rot90(scene(), name == "turned", (1, 2)), 3)
        with av.open(str(dst / f"{name}.mp4")) as file:
            frame = next(file.decode(video=0))
        assert (frame.colorspace, frame.color_primaries, frame.color_trc) == tags
        assert (frame.color_range, frame.rotation) == (1, 0)


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
def test_quality_applies_and_the_bytes_depend_on_no_device_or_thread(src, tmp_path, suffix, device):
    lossless(src / "a.mkv", NOISE[:70].repeat(4, 1).repeat(4, 2))

    def encoded(name, device, **options):
        run_here(src, tmp_path / name, ["equalize", "blur:5"], device, format=suffix, **options)
        return (tmp_path / name / f"a.{suffix}").read_bytes()

    plain = encoded("plain", "cpu", threads=1)
    assert encoded("wide", device, threads=16) == plain
    assert len(encoded("rough", "cpu", quality=20)) < len(plain) / 2


def test_h264_bytes_do_not_depend_on_the_processors_instructions(src, tmp_path, monkeypatch):
    lossless(src / "a.mkv", scene(40, 70, 100))
    run_here(src, tmp_path / "quick", [], "cpu", format="mp4")
    monkeypatch.setitem(H264.settings, "x264-params", H264.settings["x264-params"] + ":no-asm=1")
    run_here(src, tmp_path / "plain", [], "cpu", format="mp4")
    assert tree(tmp_path / "quick") == tree(tmp_path / "plain")


@pytest.mark.parametrize("suffix", ["mpg", "wmv"])
def test_older_codecs_take_any_size_and_rate_with_the_same_bytes_anywhere(src, tmp_path, suffix):
    make_clip(src / "wide.webm", wide := scene(40, 95, 1281))
    lossless(src / "noise.mkv", NOISE[:40].repeat(3, 1).repeat(3, 2), audio="flac")

    def encoded(name, **options):
        assert not run_here(src, tmp_path / name, [], "cpu", format=suffix, every=7, **options).failures
        return (tmp_path / name / f"noise.{suffix}").read_bytes()

    quick = encoded("quick")
    with without_vector_instructions():
        assert encoded("plain", threads=1) == quick
    assert len(encoded("rough", quality=20)) < len(quick)
    path = tmp_path / f"quick/wide.{suffix}"
    np.testing.assert_allclose(np.diff(frame_times(path)), 7 / 25, atol=2e-3)
    run_here(path.parent, tmp_path / "back", [], "cpu", format="npy")
    assert_looks_like(np.load(tmp_path / "back/wide.npy"), wide[::7], 3)


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_webm_transparency_is_kept_or_put_over_white(src, dst, tmp_path, mill, codec):
    clear = np.concatenate([scene(), scene()[:, :, ::-1, :1]], axis=-1)
    options = {"auto-alt-ref": "0", "b": "1M"}
    make_clip(src / "a.webm", clear, codec=codec, pixel_format="yuva420p", matrix="ITU601", options=options)
    make_clip(src / "opaque.webm", adjust=lambda stream: stream.metadata.update(alpha_mode="1"))
    mill(format="png")
    assert_looks_like(np.array(Image.open(dst / "a/000009.png")), clear[9])
    assert Image.open(dst / "opaque/000009.png").mode == "RGB"
    mill(format="mp4")
    assert_looks_like(decoded(dst / "a.mp4"), 255 - (255 - clear[..., :3]) * (clear[..., 3:] / 255), 3)
    run_here(src, tmp_path / "flipped", ["flip:x"], "cpu")
    run_here(tmp_path / "flipped", tmp_path / "back", [], "cpu", format="npy")
    assert_looks_like(np.load(tmp_path / "back/a.npy"), clear[:, :, ::-1], 3)


def depth_clip(path, depths, adjust=lambda stream: None):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(
            "ffv1", 25, width=depths.shape[2], height=depths.shape[1], pix_fmt="gray16le"
        )
        adjust(stream)
        for plane in depths:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(plane, "gray16le")))
        file.mux(stream.encode())


def test_a_depth_cameras_clip_keeps_its_millimetres(src, dst, tmp_path, mill, device):
    depths = np.random.default_rng(0).integers(0, 4000, (70, 21, 33), dtype=np.uint16)
    depth_clip(src / "a.mkv", depths)
    depth_clip(
        src / "b.mkv",
        np.ascontiguousarray(np.rot90(depths, -1, (1, 2))),
        lambda stream: stream.set_display_rotation(90),
    )
    depth_clip(src / "c.avi", depths)
    assert not mill("flip:x")
    for volume in (False, True):
        assert not run_here(dst, tmp_path / "back", [], device, format="npy", volume=volume).failures
        for name in "abc":
            found = np.load(tmp_path / f"back/{name}.npy")
            np.testing.assert_array_equal(found, depths[:, :, ::-1, None], strict=True)
    failures = run_here(src, tmp_path / "dark", [], device, format="mp4").failures
    assert len(failures) == 3 and all("rescale" in error for _, error in failures)
    run_here(src, tmp_path / "bytes", [], device, format="npy", depth=8)
    assert_looks_like(np.load(tmp_path / "bytes/a.npy"), depths[..., None] / 257, 0.5)


def test_a_dark_frame_of_a_deep_clip_is_scaled_as_the_others_are(src, dst, mill):
    depth_clip(src / "a.mkv", 257 * np.array([10, 200], np.uint16).repeat(256).reshape(2, 16, 16))
    mill(format="mp4")
    np.testing.assert_allclose(decoded(dst / "a.mp4")[:, 8, 8, 0], [10, 200], atol=1)


def test_floats_stay_in_an_array_and_are_scaled_for_a_video(src, dst, tmp_path, mill):
    lossless(src / "a.mkv", scene(70))
    steps = ["flip:x", Filter(np.full((1, 1), 1 / 255), dtype="float32")]
    mill(*steps, format="npy")
    (whole,) = Pipeline(steps, device="cpu")([scene(70)])
    assert whole.dtype == np.float32
    np.testing.assert_array_equal(np.load(dst / "a.npy"), whole, strict=True)
    assert not run_here(dst, tmp_path / "clips", [], "cpu", format="mp4").failures
    assert_looks_like(decoded(tmp_path / "clips/a.mp4"), 255 * whole, 3)


def test_as_stored_does_not_turn_a_clip(src, dst, mill):
    make_clip(src / "a.mp4", adjust=lambda stream: stream.set_display_rotation(90))
    mill(format="npy", as_stored=True)
    assert_looks_like(np.load(dst / "a.npy"), scene())


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("steps", "options"),
    [
        (["equalize", "blur:5"], {}),
        (["resize:38x22"], {"format": "webm"}),
        (["crop:33x21"], {}),
        (["crop:20x20x300:outside=pad:fill=9"], {}),
        (["crop:20x20x70:at=1,3,5", "normalize:layout=cfhw"], {"format": "npy"}),
        ([], {"format": "png", "every": 30}),
        ([], {"color": "gray"}),
    ],
)
def test_the_gpu_converts_colours_to_the_cpus_bytes(src, tmp_path, steps, options):
    frames = NOISE[:80].repeat(2, 1).repeat(2, 2)
    make_clip(src / "plain.mp4", frames)
    make_clip(src / "full.webm", frames, matrix="ITU601", color_range=2)
    make_clip(src / "odd.webm", frames[:, 1:, 1:])
    make_clip(src / "woven.ts", frames, options={"x264-params": "tff=1"})
    make_clip(src / "turned.mov", frames, adjust=lambda stream: stream.set_display_rotation(180))
    for device in ("cpu", "gpu"):
        assert not run_here(src, tmp_path / device, steps, device, **options).failures
    assert tree(tmp_path / "gpu") == tree(tmp_path / "cpu")


PER_FRAME = np.random.default_rng(1).random((150, 3, 3))


@pytest.mark.parametrize(
    ("steps", "volume"),
    [
        (["equalize", "blur:5", "resize:20x12"], False),
        (["crop:16:pos=0.2", "normalize:preset=imagenet:dtype=float16"], False),
        (["normalize:layout=cfhw:pad-channels=true"], False),
        ([Filter(PER_FRAME, per_frame=True, normalize=True), "crop:20x20x70:at=1,2,75"], False),
        (["crop:20x20x60", "equalize", "cmn:40x20x300:outside=pad:fill=9:layout=hwcf"], False),
        (["equalize", "gaussian:1", "flip:z", "cmn:16x16x100"], True),
    ],
    ids=["plain", "fchw", "cfhw", "per-frame", "padded", "volume"],
)
def test_a_streamed_array_equals_the_clip_done_whole(src, dst, mill, steps, volume):
    lossless(src / "a.mkv")
    mill(*steps, format="npy", volume=volume)
    (whole,) = Pipeline(steps, device="cpu", volume=volume)([NOISE])
    np.testing.assert_array_equal(np.load(dst / "a.npy"), whole, strict=True)


def test_a_random_choice_holds_for_a_whole_clip(src, dst, mill):
    lossless(src / "a.mkv", NOISE[:1].repeat(150, 0))
    mill("crop:8:pos=random", "flip:x:p=0.5", format="npy", copies=3)
    copies = np.stack([np.load(dst / f"a_{copy}.npy") for copy in range(3)])
    assert (copies == copies[:, :1]).all()
    assert len(np.unique(copies, axis=0)) == 3


def test_stills_are_numbered_by_source_frame(src, dst, mill):
    lossless(src / "steady.mkv", NOISE[:30])
    lossless(src / "varying.mkv", NOISE[:10], times=VARYING)
    Image.fromarray(NOISE[0]).save(src / "photo.png")
    mill(format="png", fps=2.5, color="gray")
    assert (dst / "photo.png").is_file()
    for name, numbers in {"steady": [0, 10, 20], "varying": [0, 4, 7]}.items():
        assert names(dst / name) == [f"{number:06}.png" for number in numbers]
        for number in numbers:
            grey = Image.fromarray(NOISE[number]).convert("L")
            np.testing.assert_array_equal(Image.open(dst / name / f"{number:06}.png"), grey)


def test_a_crop_in_time_counts_the_kept_frames(src, dst, mill):
    lossless(src / "a.mkv", NOISE[:30])
    mill("crop:8x8x3:at=0,0,2", format="png", every=5)
    assert names(dst / "a") == ["000010.png", "000015.png", "000020.png"]
    np.testing.assert_array_equal(Image.open(dst / "a/000015.png"), NOISE[15, :8, :8])


def test_a_crop_in_time_starts_at_zero_with_its_part_of_the_audio(src, dst, mill):
    for suffix in SUFFIXES:
        make_clip(src / f"a.{suffix}", scene(50), audio=AUDIO[suffix])
    mill("crop:64x48x10:at=0,0,30")
    for suffix in SUFFIXES:
        path = dst / f"a.{suffix}"
        assert_looks_like(decoded(path), scene(50)[30:40], 3)
        assert frame_times(path)[0] < (0.6 if suffix == "mpg" else 0.1)  # its decoder is given time to fill
        _, start, stop = audio_span(path)
        assert stop - start == pytest.approx(0.4, abs=0.13)


def test_dropping_frames_keeps_a_clips_pace_and_length(src, dst, mill):
    make_clip(src / "a.mp4", scene(50))
    mill(every=20)
    np.testing.assert_allclose(frame_times(dst / "a.mp4"), [0, 0.8, 1.6])
    with av.open(str(dst / "a.mp4")) as file:
        assert file.duration >= 2 * av.time_base


def test_a_clip_becomes_an_animation_and_back(src, dst, tmp_path, mill):
    make_clip(src / "a.mp4", times=VARYING)
    mill(format="gif")
    with Image.open(dst / "a.gif") as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert delays == [40, 40, 160, 40, 360, 40, 40, 160, 40, 40]
    run_here(dst, tmp_path / "back", [], "cpu", format="mp4")
    np.testing.assert_allclose(frame_times(tmp_path / "back/a.mp4"), np.array(VARYING, float))
    assert_looks_like(decoded(tmp_path / "back/a.mp4"), scene(), 5)


@pytest.mark.parametrize("format", [None, "png", "npy"])
def test_a_clip_that_fails_midway_leaves_nothing(src, dst, device, format):
    damaged = bytearray(make_clip(src / "damaged.mp4", NOISE).read_bytes())
    middle = len(damaged) // 2
    damaged[middle : middle + 3000] = bytes(3000)
    (src / "damaged.mp4").write_bytes(damaged)
    (src / "cut.mkv").write_bytes(make_clip(src / "sound.mkv").read_bytes()[:-300])
    threads = set(threading.enumerate())
    summary = run_here(src, dst, ["blur:3"], device, format=format)
    assert [error.split()[0] for _, error in summary.failures] == ["truncated", "damaged"]
    gc.collect()  # the GPU's service has a thread for as long as it lives
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)
        assert not thread.is_alive()
    assert [name.split(".")[0] for name in names(dst)] == ["sound"]


def test_a_step_that_does_not_fit_a_clip_gives_its_true_length(src, dst):
    make_clip(src / "a.mp4")
    (item,) = run_here(src, dst, [Filter(PER_FRAME, per_frame=True)], "cpu").failures
    assert "150 kernels for 10 frames" in item.error


def test_clips_and_stills_go_through_one_run(src, dst, device):
    lossless(src / "a.mkv")
    make_clip(src / os.fsdecode(b"10:30 \xff%d.MP4"), audio="aac")
    Image.fromarray(NOISE[0]).save(src / "photo.png")
    summary = run(src, dst, ["equalize", "blur:5"], device, format="npy")
    assert (summary.done, summary.failures) == (3, [])
    np.testing.assert_array_equal(np.load(dst / "a.npy"), Pipeline("equalize blur:5", "cpu")([NOISE])[0])
    assert run(src, dst, ["equalize", "blur:5"], device, format="npy").unchanged == 3


def test_files_are_read_by_content(src, dst, mill):
    make_clip(src / "a.webm").rename(src / "clip.mp4")
    first, *rest = map(Image.fromarray, NOISE[:3])
    first.save(src / "animation.mp4", "png", save_all=True, append_images=rest)
    mill(format="npy")
    assert_looks_like(np.load(dst / "clip.npy"), scene())
    np.testing.assert_array_equal(np.load(dst / "animation.npy"), NOISE[:3])


def test_tags_that_are_not_utf8_do_no_harm(src, dst, mill):
    path = make_clip(
        src / "a.mp4", audio="aac", adjust=lambda stream: stream.metadata.update(handler_name="cafe")
    )
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    mill("flip")
    assert_looks_like(decoded(dst / "a.mp4"), scene()[:, :, ::-1], levels=3)


@pytest.mark.parametrize("suffix", ["mkv", "webm"])
def test_the_last_frame_is_held_for_its_own_delay(src, dst, mill, suffix):
    first, *others = map(Image.fromarray, scene(3))
    first.save(src / "a.gif", save_all=True, append_images=others, duration=[20, 80, 1900])
    mill(format=suffix)
    with av.open(str(dst / f"a.{suffix}")) as file:
        assert file.duration == 2 * av.time_base


@pytest.mark.parametrize("format", ["tiff", "jpg"])
@pytest.mark.parametrize("frames", [1, 3])
def test_a_picture_named_as_a_clip_becomes_a_folder_of_frames(src, dst, format, frames):
    first, *rest = (Image.new("L", (9, 7), 50 * number) for number in range(frames))
    first.save(src / "a.mp4", "png", save_all=True, append_images=rest)
    assert run_here(src, dst, ["flip"], "cpu", format=format).done == 1
    assert [Image.open(path).getpixel((0, 0)) for path in sorted((dst / "a").iterdir())] == [0, 50, 100][
        :frames
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_clip_named_as_a_picture_is_read_as_an_animation(src, dst, suffix):
    make_clip(src / f"a.{suffix}").rename(src / "a.png")
    summary = run_here(src, dst, ["flip"], "cpu")
    with Image.open(dst / "a.png") as image:
        frames = [(np.array(each), each.info["duration"]) for each in ImageSequence.Iterator(image)]
    assert_looks_like(np.stack([pixels for pixels, _ in frames]), scene()[:, :, ::-1], levels=3)
    assert {delay for _, delay in frames[:-1]} == {40} and "without sound" in " ".join(summary.notes)
    (item,) = run_here(src, dst / "small", ["flip"], "cpu", max_pixels=scene()[1:, ..., 0].size).failures
    assert "give it a video's suffix" in item.error


@pytest.mark.parametrize(
    ("step", "as_video", "as_array"),
    [
        ("resize:short=16", (16, 22), (16, 21)),
        ("resize:long=20", (16, 20), (15, 20)),
        ("resize:short=24", (24, 32), (24, 32)),
        ("resize:short=19", (19, 25), (19, 25)),
    ],
)
def test_a_clip_resized_by_one_side_is_even_only_as_a_video(src, dst, mill, step, as_video, as_array):
    make_clip(src / "a.mp4", scene(2))
    mill(step)
    assert decoded(dst / "a.mp4").shape[1:3] == as_video
    mill(step, format="npy")
    assert np.load(dst / "a.npy").shape[1:3] == as_array
