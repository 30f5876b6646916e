from fractions import Fraction

import av
import numpy as np
import pytest
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from clips import make_clip
from job.folders import run_here

from pixmill.engine import PixmillError
from pixmill.engine.codecs.picture import ReadOptions
from pixmill.engine.codecs.video.reading import Clip
from pixmill.engine.codecs.video.timing import Selection

SCENE = np.random.default_rng(0).integers(0, 256, (8, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)
PAN = np.stack([SCENE[:, left : left + 64] for left in range(90)])
SELECTIONS = [Selection(2), Selection(7), Selection(41), Selection(fps=Fraction(3)), Selection(200)]
ENCODINGS = [
    ("libx264", "keyint=20:bframes=3:b-adapt=0"),
    ("libx264", "keyint=20:bframes=5:b-adapt=0:b-pyramid=normal:open-gop=1:ref=6:slices=2"),
    ("libx264", "keyint=12:bframes=0:intra-refresh=1"),
    ("libx264", "keyint=9:bframes=2:repeat-headers=1:aud=1"),
    ("libx264", "keyint=1"),
    ("libx264", "keyint=20:interlaced=1"),
    ("libx265", "keyint=20:b-adapt=0"),
    ("libx265", "keyint=20:b-adapt=0:open-gop=0:radl=2:min-keyint=20:scenecut=0"),
    ("libx265", "keyint=32:b-adapt=0:bframes=3:temporal-layers=2"),
]


def encoded(path, codec="libx264", settings=ENCODINGS[0][1]):
    quiet = ":log-level=none" if codec == "libx265" else ""
    return make_clip(path, PAN, codec=codec, options={f"{codec[3:]}-params": settings + quiet, "crf": "24"})


def facts(frames):
    return [(each.number, each.start, each.stop, each.content.to_ndarray().tobytes()) for each in frames]


def assert_skipping_changes_nothing(path):
    clip = Clip(path, ReadOptions(), cores=2)
    every_frame = list(clip.frames(Selection()))
    for selection in SELECTIONS:
        assert facts(clip.frames(selection)) == facts(selection.apply(every_frame))


def remuxed(source, path, change):
    with av.open(source) as given, av.open(path, "w") as file:
        stream = file.add_stream_from_template(given.streams.video[0])
        for packet in given.demux(video=0):
            if packet.size:
                change(packet)
                packet.stream = stream
                file.mux(packet)
    return path


@pytest.fixture
def decoded_frames(monkeypatch):
    """The numbers of the frames that decoders give."""
    seen, decode = [], Clip._decode

    def watched(*arguments):
        for frame in decode(*arguments):
            seen.append(frame.number)
            yield frame

    monkeypatch.setattr(Clip, "_decode", watched)
    return seen


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize(("codec", "settings"), ENCODINGS)
def test_kept_frames_are_those_of_a_whole_reading(tmp_path, suffix, codec, settings):
    assert_skipping_changes_nothing(encoded(tmp_path / f"a.{suffix}", codec, settings))


@pytest.mark.parametrize(
    ("encoding", "every", "most"), [(0, 7, 55), (0, 41, 12), (4, 7, 13), (6, 7, 55), (7, 41, 12), (8, 7, 75)]
)
def test_few_other_frames_are_decoded(tmp_path, decoded_frames, encoding, every, most):
    clip = Clip(encoded(tmp_path / "a.mp4", *ENCODINGS[encoding]), ReadOptions())
    decoded_frames.clear()
    assert [frame.number for frame in clip.frames(Selection(every))] == list(range(0, len(PAN), every))
    assert len(decoded_frames) <= most


def mark_as_key(packet):
    packet.is_keyframe = True


def stamp_with_decoding_time(packet):
    packet.pts = packet.dts = packet.dts + 2 * packet.duration


def hide_the_first(packet):
    packet.pts, packet.dts = packet.pts - 6 * packet.duration, packet.dts - 6 * packet.duration


@pytest.mark.parametrize("change", [mark_as_key, stamp_with_decoding_time, hide_the_first])
def test_a_container_that_misleads_changes_nothing(tmp_path, change):
    assert_skipping_changes_nothing(remuxed(encoded(tmp_path / "a.mp4"), tmp_path / "b.mp4", change))


def joined(path, first, second, skipped_keys=0):
    """As a cut without encoding makes it. The index holds the settings of each recording."""
    with av.open(first) as one, av.open(second) as other, av.open(path, "w") as file:
        stream = file.add_stream_from_template(one.streams.video[0])
        head, tail = ([each for each in part.demux(video=0) if each.size] for part in (one, other))
        tail = tail[[n for n, each in enumerate(tail) if each.is_keyframe][skipped_keys] :]
        settings = other.streams.video[0].codec_context.extradata
        beside = PacketSideData(packet_sidedata_type_from_literal("new_extradata"), len(settings))
        beside.update(settings)
        tail[0].set_sidedata(beside)
        shift = max(each.pts for each in head) + head[0].duration - tail[0].dts
        for packet in tail:
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
        for packet in head + tail:
            packet.stream = stream
            file.mux(packet)
    return path


def test_new_settings_count_though_no_frame_near_them_is_kept(tmp_path):
    first = encoded(tmp_path / "a.mp4", settings="keyint=10")
    second = encoded(tmp_path / "b.mp4", settings="keyint=10:chroma-qp-offset=8")
    assert_skipping_changes_nothing(joined(tmp_path / "c.mp4", first, second))


def test_frames_that_a_cut_has_spoilt_are_not_counted(tmp_path):
    recording = encoded(tmp_path / "a.mp4", "libx265", "keyint=22:min-keyint=22:scenecut=0:b-adapt=0")
    assert_skipping_changes_nothing(joined(tmp_path / "b.mp4", recording, recording, skipped_keys=1))


@pytest.mark.parametrize("encoding", [1, 6])
def test_a_crop_in_time_and_a_volume_have_the_frames_that_a_cut_has_left(tmp_path, dst, encoding):
    recording = encoded(
        tmp_path / "a.mp4", ENCODINGS[encoding][0], "keyint=22:b-adapt=0:open-gop=1:scenecut=0"
    )
    path = joined(tmp_path / "b.mp4", recording, recording, skipped_keys=1)

    def result(*steps, **options):
        assert not run_here(path, dst, steps, format="npy", **options).failures
        return np.load(dst / "b.npy")

    whole = result()
    assert len(whole) < len(Clip(path, ReadOptions()).times(Selection()))
    assert np.array_equal(result("crop:64x64x9:pos=1,1,1"), whole[-9:])
    assert np.array_equal(result("crop:64x64x4:pos=1,1,1", every=3), whole[::3][-4:])
    assert np.array_equal(result(volume=True), whole)


def test_damage_that_a_kept_frame_depends_on_fails(tmp_path):
    path = encoded(tmp_path / "a.mp4")
    with av.open(path) as file:
        key = [packet for packet in file.demux(video=0) if packet.is_keyframe][2]
    data = bytearray(path.read_bytes())
    data[key.pos + key.size // 3 : key.pos + key.size] = bytes(key.size - key.size // 3)
    path.write_bytes(data)
    with pytest.raises(PixmillError, match="damaged"):
        list(Clip(path, ReadOptions()).frames(Selection(7)))
