import subprocess
import sys

import cv2
import numpy as np
import pytest
from made_files import exif_turned, gradient, mean_error, noise, opened, profile, read, saved
from PIL import Image, ImageOps

from pixmill.engine import PixmillError
from pixmill.engine.codecs.jpeg import encode_jpeg, read_header, with_icc
from pixmill.engine.codecs.picture import ReadOptions
from pixmill.kernels.cuda.jpeg.coding import GREY

PLAIN = saved(noise(40, 56, 3), "JPEG")
PROGRESSIVE = saved(noise(40, 56, 3), "JPEG", progressive=True)
END = b"\xff\xd9"


def sampled(factors):
    return cv2.imencode(".jpg", noise(37, 53, 3), [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors])[1].tobytes()


def with_junk(data):
    return data.replace(b"\xff\xdb", b"junk\xff\xff\xdb", 1)


@pytest.mark.parametrize(
    ("data", "sampling", "is_usual"),
    [
        (PLAIN, 0x221111, True),
        (sampled(0x111111), 0x111111, True),
        (sampled(0x211111), 0x211111, True),
        (sampled(0x121111), 0x121111, True),
        (sampled(0x411111), 0x411111, True),
        (saved(noise(9, 7, 1), "JPEG"), GREY, True),
        (saved(noise(40, 56, 3), "JPEG", restart_marker_blocks=2), 0x221111, True),
        (saved(noise(9, 7, 3), "JPEG", keep_rgb=True), 0x111111, False),
        (saved([gradient(), gradient(8, 8)], "MPO"), 0x221111, True),
        (PROGRESSIVE, 0x221111, True),
        (PLAIN + b"a phone's trailer", 0x221111, True),
        (with_junk(PLAIN), 0x221111, False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_header_and_pixels_agree_with_pillow(data, sampling, is_usual):
    header, image = read_header(data), opened(data)
    assert (header.size(ReadOptions()), header.sampling, header.is_usual) == (image.size, sampling, is_usual)
    assert header.one_scan == ("progressive" not in image.info)
    assert np.array_equal(read(data).pixels, np.atleast_3d(image)[None])


def test_sampling_that_turbojpeg_lacks():
    at = PLAIN.index(b"\xff\xc0")
    odd = sampled(0x411111).replace(b"\1\x41\0\2\x11\1\3\x11\1", b"\1\x21\0\2\x21\1\3\x21\1")
    odd = odd[: at + 5] + b"\0\x28\0\x20" + odd[at + 9 :]  # the same ten units of six blocks
    assert read_header(odd).sampling == 0x212121
    assert np.array_equal(read(odd).pixels[0], opened(odd))


@pytest.mark.parametrize(
    "quirky",
    [
        PLAIN[:-2],
        PLAIN[:-2] + b"padding, more than the decoder reads ahead" + END,
        PLAIN.replace(b"JFIF\0\1", b"JFIF\0\2"),
        PLAIN.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),
    ],
    ids=["no end marker", "padded scan", "JFIF 2", "zeroed scan fields"],
)
def test_quirks_that_lose_no_pixel_are_accepted(quirky):
    assert quirky != PLAIN
    assert np.array_equal(read(quirky).pixels, read(PLAIN).pixels)


@pytest.mark.parametrize(
    "cut",
    [
        PLAIN[:-200] + END,
        PLAIN[:-200] + bytes(200),
        with_junk(PLAIN)[:-200] + END,
        PLAIN[:-400] + PLAIN[-100:],
        PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")],
    ],
    ids=["closed again", "zero-filled", "behind a harmless warning", "hole", "between scans"],
)
def test_missing_pixel_data_is_refused(cut):
    with pytest.raises(PixmillError, match=r"(truncated|damaged) JPEG"):
        read(cut)


def test_large_progressive_files_are_left_to_the_cpu():
    for data, is_taken in (PLAIN, True), (PROGRESSIVE, False):
        header = read_header(data)
        assert header.gpu_coding(100_000, ReadOptions())
        assert bool(header.gpu_coding(5_000_000, ReadOptions())) == is_taken
        header.width = header.height = 4000
        assert bool(header.gpu_coding(100_000, ReadOptions())) == is_taken


def test_cmyk_becomes_rgb_and_loses_its_profile():
    inks = gradient(channels=4) // 2
    picture = read(saved(Image.fromarray(inks, "CMYK"), "JPEG", quality=100, icc_profile=profile(b"CMYK")))
    assert mean_error(picture.pixels[0], (255.0 - inks[..., :3]) * (255 - inks[..., 3:]) / 255) < 0.5
    assert picture.icc is None


@pytest.mark.parametrize(("least", "size"), [((40, 50), (40, 56)), ((20, 9), (20, 28)), ((1, 1), (5, 7))])
def test_draft_keeps_the_size_asked_for(least, size):
    data = saved(gradient(), "JPEG", exif=exif_turned(6))
    picture = read(data, draft=lambda *upright: {(40, 56): least}[upright])
    image = opened(data)
    image.draft(None, least[::-1])
    assert picture.pixels.shape == (1, *size[::-1], 3)
    assert np.array_equal(picture.pixels[0], ImageOps.exif_transpose(image))
    assert picture.full_size == (None if size == (40, 56) else (40, 56))


@pytest.mark.parametrize(("channels", "subsampling"), [(3, "420"), (3, "444"), (1, "444")])
@pytest.mark.parametrize("quality", [None, 1, 100])
def test_written_bytes_are_libjpegs(channels, subsampling, quality):
    pixels = noise(37, 53, channels)
    wanted = saved(pixels, "JPEG", quality=quality or 90, subsampling=":".join(subsampling))
    assert encode_jpeg(pixels, quality, subsampling) == wanted


@pytest.mark.parametrize("length", [200, 65519, 65520, 200_000])
def test_profiles_of_any_length_are_spliced_and_found(length):
    icc = profile(length=length)
    data = with_icc(encode_jpeg(gradient()), icc)
    assert data == saved(gradient(), "JPEG", quality=90, icc_profile=icc)
    assert read(data).icc == icc


def test_reading_plain_jpeg_never_imports_pillow():
    script = """import sys
from pixmill.engine.codecs import stills
stills.read_picture(sys.stdin.buffer.read(), stills.ReadOptions())
print("PIL" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], input=PLAIN).strip() == b"False"


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (5, 1), (9, 7)])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_view_is_encoded_as_its_copy_is(size, channels):
    view = gradient()[: size[0], : size[1], :channels]
    assert encode_jpeg(view) == encode_jpeg(np.ascontiguousarray(view)) == encode_jpeg(view.copy())
