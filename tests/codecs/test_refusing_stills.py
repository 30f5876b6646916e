import contextlib
import io
import struct
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from made_files import exif_turned, image_of, noise, npy, opened, raw_png, read, saved
from PIL import Image

from pixmill.engine import PixmillError
from pixmill.engine.codecs import webp
from pixmill.engine.codecs.formats import HEIC, find_format
from pixmill.engine.codecs.picture import Picture
from pixmill.engine.codecs.stills import encode_picture

# pytest undoes the filter that pixmill sets; the last test shows that it works.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

STILL, FRAMES = noise(24, 32, 3), list(noise(3, 24, 32, 3))
SOUND = {
    **{name: saved(STILL, name) for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")},
    **{f"{name} frames": saved(FRAMES, name) for name in ("PNG", "WEBP", "TIFF", "GIF", "AVIF")},
    "progressive": saved(STILL, "JPEG", progressive=True),
    "LZW pages": saved(FRAMES, "TIFF", compression="tiff_lzw"),
    "npy": npy(STILL),
}


@pytest.fixture(params=[*SOUND, "HEIC"])
def sound(request):
    if request.param == "HEIC":
        pytest.importorskip("pillow_heif")
        return encode_picture(Picture(STILL[None]), HEIC)
    return SOUND[request.param]


def test_truncated_files_say_so(sound, capfd):
    for length in np.linspace(40, len(sound) - 16, 60, dtype=int):
        with pytest.raises(PixmillError, match="truncated"):
            read(sound[:length])
    assert capfd.readouterr().err == ""


def test_random_damage_gives_pixels_or_a_plain_error(sound, capfd):
    rng = np.random.default_rng(len(sound))
    for trial in range(60):
        data = np.frombuffer(sound, np.uint8).copy()
        data[rng.integers(0, 200 if trial % 2 else len(data), 2)] = rng.integers(0, 256, 2)
        with contextlib.suppress(PixmillError):
            assert read(data.tobytes(), max_pixels=100_000).pixels.dtype == np.uint8
    assert capfd.readouterr().err == ""


def test_png_with_too_few_rows_is_told_from_one_that_ends_in_black():
    assert read(raw_png(2, 8, 0, [b"\1\2", b"\0\0"])).pixels.ravel().tolist() == [1, 2, 0, 0]
    with pytest.raises(PixmillError, match="truncated PNG"):
        read(raw_png(2, 8, 0, [b"\1\2"], height=2))


def test_max_pixels_is_exact(sound):
    assert read(sound, max_pixels=24 * 32).pixels.shape[1:3] == (24, 32)
    with pytest.raises(PixmillError, match=r"32x24 is over .* --max-pixels"):
        read(sound, max_pixels=24 * 32 - 1)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "GIF", "npy"])
def test_a_stack_may_hold_32_times_the_limit(format):
    frames = noise(33, 4, 4, 3)
    allowed, over = (
        npy(part) if format == "npy" else saved(list(part), format) for part in (frames[1:], frames)
    )
    assert len(read(allowed, max_pixels=16).pixels) == 32
    with pytest.raises(PixmillError, match=r"33 frames of 4x4 .* --max-pixels"):
        read(over, max_pixels=16)


def resized(name, old, new):
    assert old in SOUND[name]
    return SOUND[name].replace(old, new)


@pytest.mark.parametrize(
    "data",
    [
        raw_png(60000, 8, 6, [b""], height=60000),
        resized("JPEG", struct.pack(">BHH", 8, 24, 32), struct.pack(">BHH", 8, 60000, 60000)),
        resized("GIF frames", struct.pack("<HH", 32, 24), struct.pack("<HH", 60000, 60000)),
        resized("BMP", struct.pack("<II", 32, 24), struct.pack("<II", 60000, 60000)),
        resized("WEBP frames", b"\x1f\0\0\x17\0\0", b"\x5f\xea\0" * 2),
    ],
    ids=["png", "jpeg", "gif", "bmp", "webp"],
)
def test_huge_sizes_are_refused_from_the_header(data):
    with pytest.raises(PixmillError, match=r"60000x60000 is over .* --max-pixels"):
        read(data)


def test_pillows_own_limit_holds_only_for_its_other_users(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert np.array_equal(read(SOUND["TIFF"]).pixels[0], STILL)
    with pytest.raises(Image.DecompressionBombError):
        opened(SOUND["TIFF"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b'<?xml version="1.0"?>\n<svg xmlns="x">', "SVG drawing is not read"),
        (b"<html><body><svg>", "web page"),
        (b"8BPS\0\1", "Photoshop document is not read"),
        (b"%PDF-1.7", "PDF document is not read"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1", "RAW file is not read"),
        (saved(STILL, "ICO"), "icon is not read"),
        (b"BMW service notes, 2019", "not an image"),
        (npy(np.array([{}])), "pickled"),
        (npy(np.zeros((3, 3), complex)), "must be integers or floats"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_other_content_is_named(data, cause):
    with pytest.raises(PixmillError, match=cause):
        read(data)


def test_library_warnings_stay_off_stderr():
    """In a process of its own, since pytest collects warnings itself."""
    entry = struct.pack("<HHI", 284, 3, 1)
    data = SOUND["TIFF"].replace(entry, struct.pack("<HHI", 284, 3, 2))
    with pytest.warns(UserWarning, match="too many entries"):
        opened(data)
    script = """import contextlib, sys
from pixmill.engine.codecs import stills
with contextlib.suppress(stills.PixmillError):  # later versions of tifffile refuse the file
    stills.read_picture(sys.stdin.buffer.read(), stills.ReadOptions())"""
    assert subprocess.run([sys.executable, "-c", script], input=data, capture_output=True).stderr == b""


def test_an_avif_past_its_decoders_own_limit_names_the_option():
    data = saved(noise(40, 56, 3), "AVIF").replace(struct.pack(">II", 56, 40), (30_000).to_bytes(4) * 2)
    with pytest.raises(PixmillError, match=r"30000x30000 .* --max-pixels"):
        read(data)


@pytest.mark.parametrize("frames", [1, 4])
@pytest.mark.parametrize("name", ["gif", "png", "webp", "lossless webp", "avif", "heic"])
def test_a_zeroed_tail_fails(name, frames):
    picture = Picture(noise(frames, 48, 48, 3), lossless="lossless" in name)
    data = encode_picture(picture, find_format(name.split()[-1]))
    for zeros in np.geomspace(300, len(data) - 40, 40, dtype=int):
        with pytest.raises(PixmillError, match=r"truncated|damaged"):
            read(data[:-zeros] + bytes(zeros))


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("settings", [{}, {"lossless": True, "method": 0, "quality": 0}])
def test_a_webp_whose_flat_colour_is_coded_as_zeros_is_sound(settings, frames):
    pixels = np.pad(noise(40, 40, 3), ((0, 700), (0, 700), (0, 0)))
    still = saved(pixels, "WEBP", **settings)
    assert still.endswith(bytes(32))
    stream = io.BytesIO()
    webp.join(stream, [(still, 10)] * frames, Picture(pixels[None]))
    for data in still, stream.getvalue(), still + bytes(100):
        assert np.array_equal(read(data).pixels[-1], opened(still))


def test_zeros_after_the_pixels_of_a_heic_or_avif_do_no_harm():
    heic = io.BytesIO()
    pytest.importorskip("pillow_heif").from_pillow(image_of(STILL)).save(
        heic, exif=exif_turned(1) + bytes(500)
    )
    assert heic.getvalue().endswith(bytes(500))
    for data in heic.getvalue(), SOUND["AVIF"] + bytes(500), SOUND["AVIF frames"] + bytes(500):
        assert read(data).pixels.shape[1:] == STILL.shape


def test_a_tiff_whose_last_directories_are_zeros_fails():
    stream = io.BytesIO()
    tifffile.imwrite(stream, noise(9, 20, 20))
    data = stream.getvalue()
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        start = file.pages[5].offset
        last_entry = start + 2 + 12 * (len(file.pages[5].tags) - 1)
    for at in range(start, last_entry + 1):
        with pytest.raises(PixmillError):
            read(data[:at].ljust(len(data), b"\0"))


def test_the_preview_in_a_raw_file_is_not_taken_for_the_picture():
    dng, nef = io.BytesIO(), io.BytesIO()
    tifffile.imwrite(dng, STILL, subfiletype=1, extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    with tifffile.TiffWriter(nef) as writer:
        writer.write(STILL, subfiletype=1, subifds=1, extratags=[(271, "s", 0, "Maker")])
        writer.write(noise(48, 64, dtype=np.uint16), photometric="cfa")
    for stream in dng, nef:
        with pytest.raises(PixmillError, match="RAW file is not read"):
            read(stream.getvalue())
