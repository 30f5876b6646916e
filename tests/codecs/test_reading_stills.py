import io
import struct
import zlib

import numpy as np
import pytest
from made_files import chunk, exif_turned, gradient, image_of, mean_error, noise, npy, raw_png, read, saved
from PIL import Image, ImageOps

from pixmill.engine.codecs.picture import ReadOptions
from pixmill.engine.codecs.stills import map_picture


def turned(pixels, orientation):
    image = image_of(pixels)
    image.getexif()[0x0112] = orientation
    return np.atleast_3d(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("channels", [1, 3])
def test_orientation_is_applied_once(format, orientation, channels):
    pixels = gradient(channels=channels)
    picture = read(saved(pixels, format, exif=exif_turned(orientation)))
    assert mean_error(picture.pixels[0, ..., :channels], turned(pixels, orientation)) < 3
    assert picture.pixels.flags.c_contiguous


@pytest.mark.parametrize("orientation", [2, 6, 7])
def test_heic_is_turned_once(orientation):
    file, stream = pytest.importorskip("pillow_heif").from_pillow(image_of(gradient())), io.BytesIO()
    file.save(stream, quality=95, exif=exif_turned(orientation))
    assert mean_error(read(stream.getvalue()).pixels[0], turned(gradient(), orientation)) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", exif_turned(6)[:20], exif_turned(0), exif_turned(9)])
def test_unreadable_exif_is_ignored(format, exif):
    assert mean_error(read(saved(gradient(), format, exif=exif)).pixels[0], gradient()) < 3


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_16_bits_are_kept_unless_8_are_asked_for(channels):
    samples = noise(9, 11, channels, dtype=np.uint16)
    data = raw_png(11, 16, {1: 0, 3: 2, 4: 6}[channels], [r.astype(">u2").tobytes() for r in samples])
    assert np.array_equal(read(data).pixels[0], samples)
    picture = read(data, depth=8)
    assert np.array_equal(picture.pixels[0], np.rint(samples / 257))
    assert picture.notes == ("uint16 scaled to 8 bits",)


@pytest.mark.parametrize(
    ("bits", "color_type", "row", "key"),
    [
        (1, 0, b"\x80", (1,)),
        (2, 0, b"\x90", (2,)),
        (4, 0, b"\x56", (5,)),
        (8, 0, b"\7\x08", (7,)),
        (16, 0, b"\1\2\1\3", (0x0102,)),
        (8, 2, b"\1\2\3\1\2\4", (1, 2, 3)),
        (16, 2, b"\1\2\3\4\5\6\1\2\3\4\5\7", (0x0102, 0x0304, 0x0506)),
    ],
)
def test_transparent_colour_is_matched_at_the_files_depth(bits, color_type, row, key):
    picture = read(raw_png(2, bits, color_type, [row], chunk(b"tRNS", struct.pack(f">{len(key)}H", *key))))
    assert picture.alpha
    assert picture.pixels[0, 0, :, -1].tolist() == [0, 65535 if bits == 16 else 255]


def test_palette_with_alpha():
    data = raw_png(2, 8, 3, [b"\0\1"], chunk(b"PLTE", b"\1\2\3\4\5\6"), chunk(b"tRNS", b"\x80"))
    assert read(data).pixels[0, 0].tolist() == [[1, 2, 3, 128], [4, 5, 6, 255]]


@pytest.mark.parametrize(
    "metadata",
    [
        chunk(b"zTXt", b"history\0\0" + zlib.compress(bytes(3_000_000))),
        chunk(b"tEXt", b"a\0b")[:-4] + b"oops",
        chunk(b"iCCP", b"name\0\0not deflate"),
    ],
    ids=["long text", "bad checksum", "bad profile"],
)
def test_png_metadata_cannot_spoil_sound_pixels(metadata):
    assert read(raw_png(2, 8, 0, [b"\1\2"], metadata)).pixels.ravel().tolist() == [1, 2]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("keep_alpha", [True, False])
@pytest.mark.parametrize("color", ["auto", "gray", "rgb", "rgba"])
def test_colour_options_agree_with_pillow(channels, color, keep_alpha):
    pixels = noise(200, 170, channels)
    image = image_of(pixels)
    mode = {"auto": image.mode, "gray": "L", "rgb": "RGB", "rgba": "RGBA"}[color]
    mode = mode if keep_alpha else mode.rstrip("A")
    if "A" not in mode:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    picture = read(saved(pixels, "PNG", compress_level=0), color=color, keep_alpha=keep_alpha)
    assert np.array_equal(picture.pixels[0], np.atleast_3d(image.convert(mode)))
    assert picture.alpha == ("A" in mode)


def test_fallback_picture_of_an_animated_png_is_no_frame():
    frames = list(noise(3, 5, 7, 3))
    picture = read(saved(frames, "PNG", default_image=True, duration=[30, 70]))
    assert np.array_equal(picture.pixels, frames[1:])
    assert picture.delays == (30, 70)


@pytest.mark.parametrize(
    ("shape", "volume", "kind", "as_read"),
    [
        ((4, 5), False, "image", (1, 4, 5, 1)),
        ((8, 9, 7), False, "image", (1, 8, 9, 7)),
        ((4, 5, 7), True, "volume", (4, 5, 7, 1)),
        ((2, 4, 5, 4), False, "frames", (2, 4, 5, 4)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_arrays(tmp_path, shape, volume, kind, as_read, order):
    data = npy(np.asarray(noise(*shape), order=order))
    (tmp_path / "a.npy").write_bytes(data)
    for picture in read(data, volume=volume), map_picture(tmp_path / "a.npy", ReadOptions(volume)):
        assert np.array_equal(picture.pixels, noise(*shape).reshape(as_read))
        assert (picture.kind, picture.alpha, picture.pixels.flags.c_contiguous) == (kind, False, True)


def test_16_bit_grey_with_alpha_stays_grey():
    assert read(raw_png(1, 16, 4, [b"\x10\x10\x80\x80"])).pixels.ravel().tolist() == [0x1010, 0x8080]


@pytest.mark.parametrize(("mode", "channels"), [("I;16", 1), ("RGB;16", 3), ("RGBA;16", 4)])
def test_10_bit_heic_is_scaled(mode, channels):
    pixels, stream = gradient(channels=channels), io.BytesIO()
    file = pytest.importorskip("pillow_heif").from_bytes(mode, (56, 40), (pixels * np.uint16(257)).tobytes())
    file.save(stream, quality=98)
    picture = read(stream.getvalue())
    assert mean_error(picture.pixels[0], pixels) < 3
    assert picture.notes == ("10 bits scaled to 8",)
