import io

import av
import numpy as np
import pytest
from made_files import gradient, mean_error, noise, npy, opened, picture_of, profile, read, saved
from PIL import ImageSequence

from pixmill.engine import PixmillError
from pixmill.engine.codecs.arrays import npy_header
from pixmill.engine.codecs.formats import find_format, format_of
from pixmill.engine.codecs.stills import encode_picture


def write(name, pixels, quality=None, **fields):
    if name == "heic":
        pytest.importorskip("pillow_heif")
    return encode_picture(picture_of(pixels, **fields), find_format(name), quality)


def test_formats_by_suffix_and_by_name():
    names = ["a.b/IMG.JPEG", "x.tif", "clip.MTS", "png", "photo.jpg.part", "a.png/b"]
    assert [getattr(format_of(name), "name", None) for name in names] == [
        "jpg",
        "tiff",
        "ts",
        None,
        None,
        None,
    ]
    assert find_format(".JPEG") is find_format("jpg")
    with pytest.raises(PixmillError, match="did you mean 'webp'"):
        find_format("wepb")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["jpg", "png", "webp", "tiff", "bmp", "avif", "heic"])
def test_every_format_shows_the_same_picture(name, channels):
    pixels = gradient(41, 57, channels)
    alpha = pixels[..., -1:] / 255 if channels in (2, 4) else 1
    wanted = np.broadcast_to(pixels[..., : 1 if channels < 3 else 3] * alpha + 255 * (1 - alpha), (41, 57, 3))
    data = write(name, pixels[None])
    assert mean_error(read(data, color="rgb").pixels[0], wanted) < 2
    if name in ("png", "tiff"):
        assert np.array_equal(read(data).pixels[0], pixels)
    if channels == 1:
        assert read(data).pixels.shape[3] == (1 if find_format(name).grey else 3)


@pytest.mark.parametrize("name", ["jpg", "webp", "avif", "heic"])
def test_quality_applies(name):
    assert len(write(name, noise(1, 32, 32, 3), 20)) < len(write(name, noise(1, 32, 32, 3), 80))


def test_lossless_webp_stays_lossless():
    assert not read(saved(gradient(), "WEBP")).lossless
    source = read(saved(noise(9, 9, 4), "WEBP", lossless=True, exact=True))
    assert np.array_equal(opened(encode_picture(source, find_format("webp"))), noise(9, 9, 4))


@pytest.mark.parametrize("name", ["jpg", "png", "webp", "tiff", "avif", "heic"])
def test_profile_travels_where_it_fits(name):
    for frames in (1, 1 + find_format(name).frames):
        data = write(name, noise(frames, 16, 16, 3), icc=profile())
        assert read(data).icc == profile()
    assert read(data, color="gray").icc is None
    assert read(write(name, noise(1, 16, 16, 3), icc=profile(b"GRAY"))).icc is None


@pytest.mark.parametrize("loop", [0, 1, 3])
@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("name", ["gif", "png", "webp"])
def test_animations_keep_equal_frames_delays_and_looping(name, channels, loop):
    frames, delays = noise(2, 15, 17, channels)[[0, 0, 1, 1]], (40, 120, 0, 2000)
    frames[..., 3:] = np.where(frames[..., 3:] < 128, 0, 255)
    frames[(frames[..., 3:] == 0).any(axis=-1)] = 0
    data = write(name, frames, delays=delays, loop=loop, lossless=True)
    picture = read(data)
    assert (picture.kind, picture.delays, picture.loop) == ("frames", delays, loop)
    assert np.array_equal(picture.pixels * (picture.pixels[..., 3:] > 0).all(-1, keepdims=True), frames)
    shown = [(frame.load(), frame.info["duration"])[1] for frame in ImageSequence.Iterator(opened(data))]
    assert tuple(shown) == delays
    assert opened(data).info.get("loop") == ({0: 0, 1: None, 3: 2}[loop] if name == "gif" else loop)


@pytest.mark.parametrize("name", ["gif", "png", "webp", "avif", "tiff", "heic"])
@pytest.mark.parametrize("channels", [1, 4])
def test_stacks_keep_every_frame(name, channels):
    frames = np.stack([gradient(channels=channels)] * 3)
    got = read(write(name, frames), color="rgba").pixels
    assert mean_error(got[..., :1], frames[..., :1]) < 4


@pytest.mark.parametrize("channels", [3, 4])
def test_gif_of_many_colours_stays_close(channels):
    pixels = gradient(200, 200, channels)
    shown = (pixels[..., 3:] >= 128).all(axis=-1)
    got = read(write("gif", pixels[None]), color="rgba").pixels[0]
    assert np.array_equal(got[..., 3] == 255, shown)
    assert mean_error(got[shown][:, :3], pixels[shown][:, :3]) < 3


def test_gif_transparency_may_begin_after_the_first_frame():
    frames = np.full((3, 4, 4, 4), 255, np.uint8)
    frames[1, ..., 3] = 0
    assert read(write("gif", frames)).pixels[:, 0, 0, 3].tolist() == [255, 0, 255]


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("webp", (1, 1, 16384, 3), "at most 16383 pixels a side, not 16384x1"),
        ("jpg", (1, 65501, 1, 3), "at most 65500"),
        ("jpg", (2, 4, 4, 3), "cannot hold several frames"),
        ("png", (1, 4, 4, 5), "cannot hold 5 channels"),
        ("csv", (1, 4, 4, 3), "cannot be written as csv"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(name, shape, cause):
    with pytest.raises(PixmillError, match=cause):
        write(name, noise(*shape))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16", "float32"])
@pytest.mark.parametrize("shape", [(0, 2), (3, 224, 224), (2, 3, 4, 5)])
def test_npy_header_is_numpys(shape, dtype):
    array = np.ones(shape, dtype)
    assert npy_header(shape, dtype) + array.tobytes() == npy(array)


@pytest.mark.parametrize("loop", [0, 1, 3])
@pytest.mark.parametrize("channels", [3, 4])
def test_an_animated_avif_keeps_its_looping(loop, channels):
    data = write("avif", noise(2, 16, 16, channels), delays=(40, 120), loop=loop)
    assert (read(data).loop, read(data).delays) == (loop, (40, 120))


@pytest.mark.parametrize("loop", [0, 1, 3])
def test_the_looping_of_ffmpegs_avif_is_read(loop):
    data = io.BytesIO()
    with av.open(data, "w", "avif", container_options={"loop": str(loop)}) as file:
        stream = file.add_stream("libsvtav1", 10, width=64, height=64)
        for frame in [*map(av.VideoFrame.from_ndarray, noise(3, 64, 64, 3)), None]:
            file.mux(stream.encode(frame))
    assert read(data.getvalue()).loop == loop


def test_an_animated_avif_does_not_hold_the_time_of_its_writing():
    with av.open(io.BytesIO(write("avif", noise(2, 16, 16, 4)))) as file:
        assert not any("creation_time" in part.metadata for part in (file, *file.streams))


@pytest.mark.parametrize("size", [(1, 4223), (4223, 31)])
def test_a_very_thin_heic(size):
    assert mean_error(read(write("heic", gradient(*size)[None])).pixels[0], gradient(*size)) < 2
    with pytest.raises(PixmillError, match="with transparency"):
        write("heic", noise(1, *size, 4))
