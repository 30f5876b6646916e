import errno
import io
import struct
import tracemalloc
from dataclasses import replace

import av
import numpy as np
import pytest
import tifffile
from made_files import exif_turned, gradient, image_of, noise, npy, picture_of, profile, read, saved

from pixmill.engine import PixmillError
from pixmill.engine.codecs.formats import find_format
from pixmill.engine.codecs.picture import Planes, ReadOptions, WriteOptions
from pixmill.engine.codecs.stills import encode_picture, map_picture, write_planes

RGB, RGBA = noise(5, 16, 24, 3), noise(5, 16, 24, 4)
LATE_ALPHA = np.concatenate([RGBA[:3] | np.uint8([0, 0, 0, 255]), RGBA[3:]])


def encoded(name, pixels, **fields):
    return encode_picture(picture_of(pixels, **fields), find_format(name))


def clip():
    data = io.BytesIO()
    with av.open(data, "w", "mp4") as file:
        stream = file.add_stream("mpeg4", 10, width=24, height=16)
        for frame in [*map(av.VideoFrame.from_ndarray, RGB), None]:
            file.mux(stream.encode(frame))
    return data.getvalue()


STACKS = {
    "gif": lambda: saved(list(RGB), "GIF", duration=[10, 20, 30, 40, 50], loop=2),
    "gif, late alpha": lambda: encoded("gif", LATE_ALPHA),
    "png, turned": lambda: saved(list(RGBA), "PNG", exif=exif_turned(6), icc_profile=profile()),
    "png with a fallback": lambda: saved(list(RGB), "PNG", default_image=True),
    "webp, opaque": lambda: encoded("webp", LATE_ALPHA[:3]),
    "webp, late alpha": lambda: encoded("webp", LATE_ALPHA),
    "avif": lambda: encoded("avif", RGBA, delays=(10, 20, 30, 40, 50), loop=2),
    "tiff, mixed": lambda: saved([noise(16, 24, dtype=np.uint16), RGB[0], RGBA[0, ..., :2]], "TIFF"),
    "tiff, turned": lambda: saved(list(RGB), "TIFF", exif=exif_turned(6), compression="tiff_lzw"),
    "heic": lambda: encoded("heic", RGB),
    "video": clip,
}


@pytest.mark.parametrize("name", STACKS)
def test_lazy_planes_are_the_eager_pixels(name):
    data = STACKS[name]()
    for options in ({}, {"color": "gray"}, {"color": "rgba"}, {"keep_alpha": False, "volume": True}):
        eager, lazy = read(data, **options), read(data, lazy_bytes=100, **options)
        assert isinstance(lazy.pixels, Planes) and lazy.pixels.shape == eager.pixels.shape
        assert vars(replace(lazy, pixels=None, extremes=None)) == vars(
            replace(eager, pixels=None, extremes=None)
        )
        for part in np.s_[:2, 1:3, 2:2, -1:, :, ::2, 1:99, 2::-1]:
            assert np.array_equal(lazy.pixels[part], eager.pixels[part])


def test_stills_and_small_stacks_stay_arrays():
    assert isinstance(read(saved(RGB[0], "PNG"), lazy_bytes=0).pixels, np.ndarray)
    assert isinstance(read(encoded("png", RGB), lazy_bytes=RGB.nbytes).pixels, np.ndarray)
    assert isinstance(read(encoded("png", RGB), lazy_bytes=RGB.nbytes - 1).pixels, Planes)
    assert isinstance(read(STACKS["tiff, mixed"](), lazy_bytes=3 * 16 * 24).pixels, Planes)


def test_overlapping_slices_decode_each_plane_once():
    decoded = []

    def decode():
        for number, plane in enumerate(RGB):
            decoded.append(number)
            yield plane

    planes = Planes(RGB.shape, decode)
    for part in np.s_[:2, 1:4, 2:3, 3:5, 4:]:
        planes[part][:] = 0  # a slice is the caller's own
    assert decoded == [0, 1, 2, 3, 4]
    assert np.array_equal(planes[:1], RGB[:1]) and decoded[5:] == [0]


def test_a_failed_slice_fails_again():
    def decode():
        yield RGB[0]
        raise PixmillError("damaged")

    planes = Planes(RGB.shape, decode)
    for _ in range(2):
        with pytest.raises(PixmillError, match="damaged"):
            planes[:2]


def test_a_long_gif_goes_through_with_the_memory_of_a_few_frames(tmp_path):
    frame = b"\x21\xf9\x04\x04\x0a\0\0\0\x2c\0\0\0\0\1\0\1\0\0\x02\x02\x44\x01\0"
    data = b"GIF89a" + struct.pack("<HH", 300, 300) + b"\x80\0\0\0\0\0\xff\x80\0" + frame * 60 + b";"
    for name in ("gif", "png", "webp", "tiff"):
        encoded(name, RGB)  # imports are not counted
        tracemalloc.start()
        picture = read(data, lazy_bytes=1 << 20, color="rgba")
        planes = ((picture.pixels[n : n + 1][0], 10) for n in range(60))
        write_planes(tmp_path / name, planes, 60, picture, WriteOptions(find_format(name)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 12 * 300 * 300 * 4
        assert len(read((tmp_path / name).read_bytes(), lazy_bytes=0).pixels) == 60


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_on_disk_is_read_by_pages(tmp_path, compression):
    pages, path = noise(100, 128, 128), tmp_path / "a.tif"
    tifffile.imwrite(path, pages, compression=compression)
    assert np.array_equal(map_picture(path, ReadOptions()).pixels[..., 0], pages)
    tracemalloc.start()
    planes = map_picture(path, ReadOptions(lazy_bytes=0)).pixels
    path.unlink()
    for part in np.s_[50:52, :2, 98:]:
        assert np.array_equal(planes[part][..., 0], pages[part])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pages.nbytes / 3


def test_memory_is_asked_for_once_and_first():
    stills = [saved(RGB[0], name) for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")]
    rare = io.BytesIO()
    tifffile.imwrite(rare, RGB[0] / np.float32(255), photometric="rgb")
    for data in [*stills, npy(RGB), rare.getvalue(), *(make() for make in STACKS.values())]:
        asked = []
        picture = read(data, color="rgba", admit=asked.append)
        assert len(asked) == 1 and asked[0] >= picture.pixels.nbytes
        with pytest.raises(ZeroDivisionError):  # the caller's error is not taken for damage
            read(data, admit=lambda _: 1 / 0)


def test_a_lazy_picture_asks_for_a_few_frames():
    frames, asked = np.zeros((200, 64, 64, 3), np.uint8), []
    for lazy_bytes in (None, 0):
        read(encoded("png", frames), lazy_bytes=lazy_bytes, admit=asked.append)
    assert asked[0] > frames.nbytes > 8 * asked[1]


@pytest.mark.parametrize("name", ["gif", "png", "webp", "tiff", "avif", "heic"])
def test_planes_are_written_as_their_stack_is(tmp_path, name):
    timed = 10, 0, 30, 70000, 50
    for pixels, delays in [(RGB, timed), (LATE_ALPHA, None), (RGB[:2, ..., :2], None), (RGBA[:1], None)]:
        picture = picture_of(pixels, icc=profile(), loop=3, delays=delays)
        like = replace(picture, pixels=np.zeros_like(pixels[:1]), delays=None)
        write_planes(
            tmp_path / "a",
            zip(pixels, delays or [None] * len(pixels), strict=True),
            len(pixels),
            like,
            WriteOptions(find_format(name), 70),
        )
        assert (tmp_path / "a").read_bytes() == encode_picture(picture, find_format(name), 70)
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("name", "planes", "cause"),
    [
        ("avif", RGB, "over the limit of 1,000 pixels"),
        ("jpg", RGB, "cannot hold several frames"),
        ("webp", noise(2, 1, 16384, 3), "at most 16383"),
    ],
)
def test_planes_that_cannot_be_written(tmp_path, name, planes, cause):
    with pytest.raises(PixmillError, match=cause):
        write_planes(
            tmp_path / "a",
            ((each, 0) for each in planes),
            len(planes),
            picture_of(RGB),
            WriteOptions(find_format(name), max_pixels=1000),
        )


@pytest.mark.parametrize("name", ["gif", "png", "webp", "tiff", "avif"])
def test_an_outage_while_writing_is_not_blamed_on_the_format(tmp_path, name):
    def planes():
        yield from ((plane, 0) for plane in RGB)
        raise OSError(errno.EIO, "gone")

    with pytest.raises(OSError, match="gone"):
        write_planes(tmp_path / "a", planes(), len(RGB), picture_of(RGB), WriteOptions(find_format(name)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_applied_orientation_is_told(orientation):
    exif, heic = exif_turned(orientation), io.BytesIO()
    pytest.importorskip("pillow_heif").from_pillow(image_of(gradient())).save(heic, exif=exif)
    files = [saved(gradient(), name, exif=exif) for name in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")]
    assert [read(data).orientation for data in [*files, heic.getvalue()]] == [orientation] * 6
