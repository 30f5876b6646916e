import av
import numpy as np
import pytest
from clips import assert_looks_like, decoded, make_clip, scene
from job.folders import run_here

PQ, HLG = 16, 18
TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
"""From BT.2020, as ITU-R BT.2407 gives it."""


def pq(nits):
    power = (np.asarray(nits) / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def srgb(light):
    light = np.clip(light, 0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def flat_clip(path, colours, transfer, codec="ffv1", options=None):
    """A 10-bit BT.2020 frame of each `(r, g, b)` signal."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 25, options, width=64, height=64, pix_fmt="yuv420p10le")
        tags = stream.codec_context
        tags.color_primaries, tags.color_trc, tags.colorspace, tags.color_range = 9, transfer, 9, 1
        for red, green, blue in colours:
            luma = 0.2627 * red + 0.678 * green + 0.0593 * blue
            levels = 64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
            frame = av.VideoFrame(64, 64, "yuv420p10le")
            for plane, level in zip(frame.planes, levels, strict=True):
                plane.update(np.full(plane.buffer_size // 2, round(level), "<u2").tobytes())
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def greys(signals):
    return np.repeat(signals, 3).reshape(-1, 3)


def shown(tmp_path, name, **options):
    assert not run_here(tmp_path / "src", tmp_path / "dst", [], "cpu", format="npy", **options).failures
    return np.load(tmp_path / f"dst/{name}.npy")[:, 30, 30].astype(int)


def test_pq_below_the_knee_keeps_its_light(tmp_path):
    nits = np.vstack([greys([0, 0.5, 5, 20, 60]), [[50, 30, 20], [20, 40, 25], [25, 30, 60]]])
    flat_clip(tmp_path / "src/a.mkv", pq(nits), PQ)
    np.testing.assert_allclose(shown(tmp_path, "a"), srgb(nits / 203 @ TO_SRGB.T), atol=2)
    np.testing.assert_allclose(shown(tmp_path, "a", as_stored=True), 255 * pq(nits), atol=1.5)


@pytest.mark.parametrize(("transfer", "white", "peak"), [(PQ, pq(203), pq(1000)), (HLG, 0.75, 1)])
def test_reference_white_is_bright_and_the_peak_is_white(tmp_path, transfer, white, peak):
    flat_clip(tmp_path / "src/a.mkv", greys([0, white, peak]), transfer)
    black, white, peak = shown(tmp_path, "a")
    assert black.max() == 0 and 180 <= white.min() <= white.max() < 245 and peak.min() >= 254


def test_all_ten_bits_count(tmp_path):
    flat_clip(tmp_path / "src/a.mkv", greys(np.arange(380, 460) / 876), PQ)
    assert np.diff(shown(tmp_path, "a")[:, 1]).max() == 1


def test_the_peak_is_the_contents_or_else_the_mastering_displays(tmp_path):
    display = "master-display=G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(40000000,50)"
    stated = {"none": "", "display": f":{display}", "content": f":{display}:max-cll=400,100"}
    for name, metadata in stated.items():
        options = {"x265-params": f"lossless=1:log-level=none:pools=none{metadata}"}
        flat_clip(tmp_path / f"src/{name}.mp4", greys(pq([250, 400, 1000, 4000])), PQ, "libx265", options)
    for name, first_white in {"content": 1, "none": 2, "display": 3}.items():
        assert (shown(tmp_path, name)[:, 1] >= 254).argmax() == first_white


@pytest.mark.parametrize("as_stored", [False, True])
def test_a_videos_tags_say_what_its_pixels_are(tmp_path, device, as_stored):
    flat_clip(tmp_path / "src/a.mkv", pq([[50, 30, 20], [203] * 3]), PQ)
    wanted = shown(tmp_path, "a", as_stored=as_stored)
    run_here(tmp_path / "src", tmp_path / "clips", [], device, as_stored=as_stored)
    with av.open(str(tmp_path / "clips/a.mkv")) as file:
        frame = next(file.decode(video=0))
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == (
        (9, 9, PQ) if as_stored else (1, 1, 13)
    )
    np.testing.assert_allclose(decoded(tmp_path / "clips/a.mkv")[:, 30, 30], wanted, atol=3)


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_a_wide_gamut_is_converted_where_its_tags_are_lost(tmp_path, device, pixel_format):
    def widen(stream):
        stream.codec_context.color_primaries, stream.codec_context.color_trc = 9, 14

    frames = scene(2) // 2 + 60
    make_clip(tmp_path / "src/a.mkv", frames, codec="ffv1", pixel_format=pixel_format, adjust=widen)
    wanted = srgb(((frames / 255 + 0.055) / 1.055) ** 2.4 @ TO_SRGB.T)
    for format in ("npy", "wmv"):
        run_here(tmp_path / "src", tmp_path / format, [], device, format=format)
    assert_looks_like(np.load(tmp_path / "npy/a.npy"), wanted)
    assert_looks_like(decoded(tmp_path / "wmv/a.wmv"), wanted, 3.5)
