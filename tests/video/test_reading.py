from fractions import Fraction

import av
import numpy as np
import pytest
from clips import SUFFIXES, add_tone, assert_looks_like, decoded, make_clip, scene

from pixmill.engine import PixmillError
from pixmill.engine.codecs.picture import ReadOptions
from pixmill.engine.codecs.video.reading import Clip
from pixmill.engine.codecs.video.timing import Selection

ALL = Selection()
NOISE = np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), dtype=np.uint8)


def read(path, **options):
    clip = Clip(path, ReadOptions(**options))
    frames = list(clip.frames(ALL))
    pixels = np.empty((len(frames), *clip.view.shape), clip.view.dtype)
    for frame, out in zip(frames, pixels, strict=True):
        clip.view.draw(frame.content, out)
    return pixels


def numbers(path, selection):
    clip = Clip(path, ReadOptions())
    frames = [(frame.number, frame.start) for frame in clip.frames(selection)]
    assert frames == [(frame.number, frame.start) for frame in clip.times(selection)]
    return [number for number, _ in frames]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_container_gives_its_frames_at_their_times(tmp_path, suffix):
    path = make_clip(tmp_path / f"a.{suffix}")
    assert_looks_like(read(path), scene())
    starts = [frame.start for frame in Clip(path, ReadOptions()).times(ALL)]
    assert np.diff(starts).tolist() == [Fraction(1, 25)] * 9


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("matrix", ["ITU601", "ITU709", "BT2020"])
def test_colours_follow_the_tags(tmp_path, matrix, color_range, pixel_format):
    tags = {"matrix": matrix, "color_range": color_range, "pixel_format": pixel_format}
    assert_looks_like(read(make_clip(tmp_path / "a.mkv", scene(2), codec="ffv1", **tags)), scene(2), 1)


@pytest.mark.parametrize(("width", "matrix"), [(64, "ITU601"), (1280, "ITU709")])
def test_untagged_colours_follow_the_size(tmp_path, width, matrix):
    frames = scene(2, 48, width)
    assert_looks_like(read(make_clip(tmp_path / "a.mp4", frames, matrix=matrix, is_tagged=False)), frames)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_turns_and_mirrors(tmp_path, turns, mirror):
    path = make_clip(
        tmp_path / "a.mov", adjust=lambda stream: stream.set_display_rotation(90 * turns, mirror)
    )
    shown = np.rot90(scene(), turns, (1, 2))
    assert_looks_like(read(path), shown[:, :, ::-1] if mirror else shown)


def test_wide_pixels_are_stretched(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    assert_looks_like(read(make_clip(tmp_path / "a.mp4", adjust=widen)), scene(width=96))


def test_grey_and_transparent_clips_keep_their_channels(tmp_path):
    clear = np.concatenate([scene(), scene()[..., :1]], axis=-1)
    path = make_clip(
        tmp_path / "a.mov", clear, codec="png", pixel_format="rgba", is_tagged=False, color_range=2
    )
    np.testing.assert_array_equal(read(path), clear)
    grey = scene()[..., :1]
    path = make_clip(tmp_path / "a.mkv", grey.repeat(3, -1), codec="ffv1", pixel_format="gray", color_range=2)
    assert_looks_like(read(path), grey, 0.1)


def test_joined_recordings_of_two_sizes_run_on_at_the_first_size(tmp_path):
    parts = make_clip(tmp_path / "a.ts"), make_clip(tmp_path / "b.ts", scene(10, 96, 128))
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_looks_like(read(path), np.concatenate([scene(), scene()]))
    starts = [frame.start for frame in Clip(path, ReadOptions()).times(ALL)]
    assert np.diff(starts).tolist() == [Fraction(1, 25)] * 19


def test_a_recording_that_begins_between_key_frames_starts_at_the_next(tmp_path):
    path = make_clip(tmp_path / "a.ts", NOISE, options={"g": "10", "sc_threshold": "0"})
    whole = read(path)
    path.write_bytes(path.read_bytes()[188 * 40 :])
    np.testing.assert_array_equal(read(path), whole[10:])


def test_a_clip_trimmed_by_an_edit_list_is_sound(tmp_path):
    path = make_clip(tmp_path / "a.mp4", times=[Fraction(n - 3, 25) for n in range(10)])
    assert_looks_like(read(path), scene()[3:])
    assert numbers(path, ALL) == list(range(7))


def test_cover_art_is_not_the_video(tmp_path):
    def add_cover(stream):
        cover = stream.container.add_stream("mjpeg", width=200, height=200, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        stream.container.mux(cover.encode(av.VideoFrame(200, 200, "yuvj420p")) + cover.encode())

    assert_looks_like(read(make_clip(tmp_path / "a.mp4", adjust=add_cover)), scene())


def test_every_and_fps_select_by_source_frame(tmp_path):
    path = make_clip(tmp_path / "a.mp4", scene(30))
    assert numbers(path, Selection(every=12)) == [0, 12, 24]
    assert numbers(path, Selection(fps=Fraction(2))) == [0, 12, 25]
    assert numbers(path, Selection(fps=Fraction(60))) == list(range(30))


def test_fps_takes_the_frame_on_screen_when_the_rate_varies(tmp_path):
    path = make_clip(tmp_path / "a.mkv", scene(7), times=[5, 5.1, 5.2, 8.5, 8.6, 8.7, 9.5])
    assert numbers(path, Selection(fps=Fraction(1))) == [0, 2, 5]


def test_fps_at_the_clips_own_rate_keeps_all_despite_rounded_times(tmp_path):
    path = make_clip(tmp_path / "a.mkv", scene(20), times=[Fraction(n, 30) for n in range(20)])
    assert numbers(path, Selection(fps=Fraction(30))) == list(range(20))


LAYOUTS = [
    *((suffix, {}) for suffix in SUFFIXES),
    ("mp4", {"movflags": "faststart"}),
    ("mp4", {"movflags": "frag_every_frame+empty_moov"}),
    ("mkv", {"live": "1"}),
]


@pytest.mark.parametrize(("suffix", "muxer_options"), LAYOUTS)
def test_a_clip_cut_anywhere_fails(tmp_path, suffix, muxer_options):
    path = make_clip(tmp_path / f"a.{suffix}", NOISE, muxer_options=muxer_options)
    data = path.read_bytes()
    assert len(read(path)) == len(NOISE)
    for length in np.random.default_rng(0).integers(0, len(data) * 0.97, 12):
        path.write_bytes(data[:length])
        with pytest.raises(PixmillError, match="truncated"):
            read(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_unfinished_download_fails(tmp_path, suffix):
    index_first = {"movflags": "faststart"} if suffix in ("mp4", "mov", "3gp") else {}
    path = make_clip(tmp_path / f"a.{suffix}", NOISE, muxer_options=index_first)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(PixmillError, match=r"truncated|damaged"):
        read(path)


@pytest.mark.parametrize(
    ("name", "muxer_options", "mark", "beyond"),
    [
        ("a.mpg", {}, b"\0\0\1\xba", 0),
        ("a.mp4", {"movflags": "frag_every_frame+empty_moov"}, b"moof", -4),
        ("a.mp4", {}, b"trak", -4),
        ("a.mp4", {}, b"stco", 12),
        ("a.webm", {"live": "1"}, b"\x1f\x43\xb6\x75", 0),
        ("a.webm", {"live": "1"}, b"\x1f\x43\xb6\x75", 40),
        ("a.avi", {}, b"idx1", 72),
        ("a.wmv", {}, b"\x90\x08\x00\x33", -2000),
    ],
)
def test_zeros_fail_where_a_demuxer_takes_them_for_the_end(tmp_path, name, muxer_options, mark, beyond):
    audio = {"a.webm": "libopus", "a.wmv": "wmav2"}.get(name, "mp2")
    path = make_clip(tmp_path / name, audio=audio, muxer_options=muxer_options, options={"g": "3"})
    data = path.read_bytes()
    assert len(read(path)) == len(scene())
    path.write_bytes(data[: data.rindex(mark) + beyond].ljust(len(data), b"\0"))
    with pytest.raises(PixmillError, match="truncated"):
        read(path)


def test_an_index_that_is_cut_between_its_tracks_fails(tmp_path):
    path = make_clip(tmp_path / "a.mp4", audio="aac")
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b"udta") - 4])
    assert len(read(path)) == len(scene())
    path.write_bytes(data[: data.rindex(b"trak") - 4])
    with pytest.raises(PixmillError, match="truncated"):
        read(path)


def test_a_cut_between_two_parts_fails_where_more_is_promised(tmp_path):
    flv = make_clip(tmp_path / "a.flv", NOISE)
    with av.open(str(flv)) as file:
        flv.write_bytes(flv.read_bytes()[: list(file.demux())[10].pos])
    mp4 = make_clip(tmp_path / "a.mp4", NOISE, muxer_options={"movflags": "frag_every_frame+empty_moov"})
    data = mp4.read_bytes()
    mp4.write_bytes(data[: data.rindex(b"moof") + 4].ljust(len(data), b"\0"))
    for path in (flv, mp4):
        with pytest.raises(PixmillError, match="truncated"):
            read(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "mpg", "wmv", "flv"])
@pytest.mark.parametrize("trailer", [bytes(1000), b"Camera maker's notes"])
def test_data_after_the_end_is_no_fault(tmp_path, suffix, trailer):
    path = make_clip(tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes() + trailer)
    assert_looks_like(read(path), scene())


def overstate(path, box, by=1000):
    data = bytearray(path.read_bytes())
    at = data.rindex(box) - 4
    assert at + int.from_bytes(data[at : at + 4]) == len(data)
    data[at : at + 4] = (len(data) - at + by).to_bytes(4)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("flags", "box"),
    [("faststart", b"mdat"), ("0", b"moov"), ("frag_every_frame+empty_moov+skip_trailer", b"mdat")],
)
def test_a_last_box_that_overstates_its_length_is_sound_if_its_samples_are_there(tmp_path, flags, box):
    path = make_clip(tmp_path / "a.mp4", audio="aac", muxer_options={"movflags": flags})
    whole = read(path)
    overstate(path, box)
    np.testing.assert_array_equal(read(path), whole)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(PixmillError, match="truncated"):
        read(path)


def test_a_transport_stream_cut_between_packets_fails_by_its_last_frame(tmp_path):
    path = make_clip(tmp_path / "a.ts", NOISE)
    path.write_bytes(path.read_bytes()[: -188 * 5])
    with pytest.raises(PixmillError, match="damaged"):
        read(path)


def test_damage_in_the_middle_fails(tmp_path):
    path = make_clip(tmp_path / "a.mp4", NOISE)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 6000] = bytes(6000)
    path.write_bytes(data)
    with pytest.raises(PixmillError, match="damaged"):
        read(path)


def test_what_is_not_a_clip_fails_with_its_cause(tmp_path):
    make_clip(tmp_path / "real.mp4")
    for content in (b"<html>Not found</html>", b"ffconcat version 1.0\nfile real.mp4\n"):
        (tmp_path / "a.mp4").write_bytes(content)
        with pytest.raises(PixmillError, match="not a clip"):
            read(tmp_path / "a.mp4")


def assert_is_named(path, kind):
    with pytest.raises(PixmillError, match=kind) as error:
        read(path)
    assert "damaged" not in str(error.value) and "truncated" not in str(error.value)


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [("mp4", "aac"), ("asf", "wmav2"), ("mp3", "libmp3lame"), ("wav", "pcm_s16le"), ("adts", "aac")],
)
def test_sound_alone_is_named(tmp_path, muxer, codec):
    with av.open(str(tmp_path / "a.mp4"), "w", muxer) as file:
        add_tone(file, codec, 0, 0.2)
    assert_is_named(tmp_path / "a.mp4", "only sound")


def test_an_encrypted_clip_is_named(tmp_path):
    keys = {"encryption_scheme": "cenc-aes-ctr", "encryption_key": "12" * 16, "encryption_kid": "34" * 16}
    assert_is_named(make_clip(tmp_path / "a.mp4", muxer_options=keys), "DRM")

    path = make_clip(tmp_path / "a.ts", NOISE)
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 188).copy()
    is_video = (packets[:, 1] & 31 == 1) & (packets[:, 2] == 0)
    packets[is_video, 3] |= 0x80
    packets[is_video, 20:] ^= 0x5A
    path.write_bytes(packets)
    assert_is_named(path, "DRM")


def test_other_kinds_of_video_are_named(tmp_path):
    for suffix, known, unknown in [("mp4", b"avc", b"xyz"), ("mkv", b"ISO/AVC", b"ISO/XYZ")]:
        path = make_clip(tmp_path / f"a.{suffix}")
        path.write_bytes(path.read_bytes().replace(known, unknown))
        assert_is_named(path, "codec that is not read")
    assert_is_named(make_clip(tmp_path / "a.h264"), "bare H.264")
    data = make_clip(path := tmp_path / "b.mp4", muxer_options={"movflags": "dash"}).read_bytes()
    path.write_bytes(data[data.index(b"moof") - 4 :])
    assert_is_named(path, "segment")


def test_an_mpg_may_be_a_bare_stream(tmp_path):
    path = make_clip(tmp_path / "a.mpg")
    with av.open(str(path)) as file:
        bare = b"".join(bytes(packet) for packet in file.demux(video=0))
    path.write_bytes(bare)
    assert_looks_like(read(path), scene())
    assert numbers(path, Selection(fps=Fraction(5))) == [0, 5]


@pytest.mark.parametrize("suffix", ["mp4", "webm", "ts"])
def test_too_many_pixels_are_refused_by_name(tmp_path, suffix):
    path = make_clip(tmp_path / f"a.{suffix}", scene(2, 480, 640))
    assert read(path, max_pixels=480 * 640).shape == decoded(path).shape
    for limit in (480 * 640 - 1, 100):
        with pytest.raises(PixmillError, match="--max-pixels"):
            Clip(path, ReadOptions(max_pixels=limit))


def test_a_harmless_quirk_does_not_fail_a_clip(tmp_path):
    path = make_clip(tmp_path / "a.ts")
    data = path.read_bytes()
    # x264's note about itself, made to claim more bytes than it has.
    quirky = bytearray(data)
    length = data.index(b"\0\0\1\6\5\xff\xff") + 7
    quirky[length : length + 3] = b"\xff\xff\xff"
    path.write_bytes(quirky)
    assert_looks_like(read(path), scene())
