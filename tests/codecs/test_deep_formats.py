"""16-bit PNG, PNM, JPEG 2000, JPEG XL, EXR, TGA and BMP's bit fields, against other libraries."""

import contextlib
import gc
import struct
import tracemalloc
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import imagecodecs
import numpy as np
import pytest
from job.folders import run_here
from made_files import chunk, gradient, mean_error, noise, opened, picture_of, raw_png, read, saved

from pixmill.engine import PixmillError
from pixmill.engine.codecs.formats import find_format
from pixmill.engine.codecs.picture import Picture, ReadOptions
from pixmill.engine.codecs.stills import encode_picture, read_picture


def values(dtype, channels, height=37, width=21):
    if np.dtype(dtype).kind == "f":
        return (noise(height, width, channels) / 8 + 0.125).astype(dtype)
    return noise(height, width, channels, dtype=np.dtype(dtype).str.replace("i", "u")).view(dtype)


def written(name, pixels, quality=None, **fields):
    return encode_picture(picture_of(pixels[None], **fields), find_format(name), quality)


def as_bgr(pixels):
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] > 2 else pixels


def by_opencv(data):
    return as_bgr(np.atleast_3d(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)))


def same(got, wanted):
    return got.dtype == wanted.dtype and np.array_equal(np.atleast_3d(got), wanted)


@pytest.mark.parametrize(
    ("name", "dtype", "channels"),
    [
        *(("png", "uint16", channels) for channels in (1, 3, 4)),
        *((name, dtype, count) for name, count in (("pgm", 1), ("ppm", 3)) for dtype in ("uint8", "uint16")),
        *(("pfm", "float32", channels) for channels in (1, 3)),
        *(("jp2", dtype, channels) for dtype in ("uint8", "uint16") for channels in (1, 3, 4)),
    ],
)
def test_values_are_those_of_opencv(name, dtype, channels):
    pixels = values(dtype, channels, 40, 64)
    theirs = cv2.imencode(f".{name}", as_bgr(pixels))[1].tobytes()
    assert same(read(theirs).pixels[0], by_opencv(theirs))
    assert same(by_opencv(written(name, pixels)), pixels)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["png", "pam", "jp2", "jxl", "tga"])
def test_every_type_of_a_format_comes_back(name, channels):
    for dtype in find_format(name).types:
        pixels = values(dtype, channels)
        picture = read_picture(written(name, pixels, 100), ReadOptions(), f"a.{name}")
        assert same(picture.pixels[0], pixels) and picture.alpha == (channels in (2, 4))


@pytest.mark.parametrize("channels", [2, 4, 7])
@pytest.mark.parametrize("name", ["pam", "jp2", "j2k", "exr"])
def test_bands_stay_bands(name, channels):
    pixels = values(find_format(name).types[-1], channels)
    picture = read(written(name, pixels, alpha=False))
    assert same(picture.pixels[0], pixels) and not picture.alpha


@pytest.mark.parametrize("name", ["pgm", "pam", "jp2", "jxl"])
def test_a_stated_range_is_kept(name):
    pixels = values("uint16", 1) >> 4
    data = written(name, pixels, white=4095)
    assert same(read(data).pixels[0], pixels) and read(data).white == 4095
    assert same(read(data, depth=8).pixels[0], np.rint(pixels / 4095 * 255).astype(np.uint8))


def test_significant_bits_of_a_png_are_no_range():
    picture = read(raw_png(1, 16, 0, [b"\xff\xf0"], chunk(b"sBIT", b"\x0c")))
    assert picture.pixels.item() == 0xFFF0 and picture.white is None


def test_a_png_longer_than_libpng_allows():
    assert read(raw_png(1_000_001, 8, 0, [b"\7" * 1_000_001])).pixels.min() == 7


def test_other_types_go_into_png_only_from_a_known_range():
    assert by_opencv(written("png", np.array([[[0], [0.2], [1]]], "f4"))).ravel().tolist() == [
        0,
        13107,
        65535,
    ]
    for dtype in "int16", "float32":
        with pytest.raises(PixmillError, match="rescale"):
            written("png", values(dtype, 1))


@pytest.mark.parametrize(
    ("data", "levels"),
    [
        (b"P1\n# a comment\n3 1\n101", [0, 255, 0]),
        (b"P4 3 1\n\xa0", [0, 255, 0]),
        (b"P2\r\n3\t1 # size\r\n\r\n15\r\n0  3\r\n15\r\n", [0, 51, 255]),
        (b"P3 1 1 1000 1 2 # blue:\n1000", [1, 2, 1000]),
        (b"P5 2 1 255\n\n ", [10, 32]),
        (b"P5\r\n2 1\r\n255\r\n\1\2", [1, 2]),
        (b"Pf 1 2 1.0\n" + struct.pack(">2f", 1.5, -7), [-7, 1.5]),
        (b"P7\n# x\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\1\2", [1, 2]),
    ],
)
def test_pnm_as_people_write_it(data, levels):
    assert read(data).pixels.ravel().tolist() == levels


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"P2 2 1 9 1", "truncated"),
        (b"P2 2 1 9 1 10", "beyond its stated maximum"),
        (b"P2 2 1 9 1 x", "not all numbers"),
        (b"P5 1 1 255\n\0P5 1 1 255\n\0", "several pictures"),
        (b"P5 99999 99999 255\n", "--max-pixels"),
    ],
)
def test_pnm_that_is_refused(data, cause):
    with pytest.raises(PixmillError, match=cause):
        read(data)


def test_pgm_does_not_lose_colour_unasked():
    with pytest.raises(PixmillError, match="--color gray"):
        written("pgm", values("uint8", 3))


@pytest.mark.parametrize("name", ["jp2", "jxl"])
def test_a_profile_is_carried_and_not_applied(name):
    icc, pixels = bytes(imagecodecs.cms_profile("adobergb")), gradient()
    picture = read(written(name, pixels, 100, icc=icc))
    assert picture.icc == icc and same(picture.pixels[0], pixels)


def test_lossy_jxl_with_a_profile_keeps_its_look():
    icc = bytes(imagecodecs.cms_profile("adobergb"))
    srgb = imagecodecs.cms_profile("srgb")
    picture = read(written("jxl", gradient(), icc=icc))
    shown, wanted = (
        imagecodecs.cms_transform(pixels, profile, srgb, colorspace="rgb", outcolorspace="rgb")
        for pixels, profile in ((picture.pixels[0], picture.icc or srgb), (gradient(), icc))
    )
    assert mean_error(shown, wanted) < 3


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32"])
def test_jxl_agrees_with_imagecodecs(dtype):
    pixels = values(dtype, 3)
    picture = read(imagecodecs.jpegxl_encode(pixels, lossless=True))
    assert same(picture.pixels[0], pixels) and picture.icc is None
    assert same(imagecodecs.jpegxl_decode(encode_picture(picture, find_format("jxl"))), pixels)


@pytest.mark.parametrize(("name", "dtype"), [("jxl", "uint8"), ("jxl", "uint16"), ("png", "uint16")])
def test_an_animation_keeps_its_depth_and_timing(name, dtype):
    frames = noise(3, 9, 11, 4, dtype=dtype)
    data = encode_picture(picture_of(frames, delays=(10, 250, 30), loop=2), find_format(name), 100)
    for picture in read(data), read(data, lazy_bytes=1):
        assert same(picture.pixels[:], frames) and (picture.delays, picture.loop) == ((10, 250, 30), 2)
    assert same((imagecodecs.jpegxl_decode if name == "jxl" else imagecodecs.apng_decode)(data), frames)


def exr_by_ffmpeg(pixels, **options):
    encoder = av.CodecContext.create("exr", "w")
    encoder.height, encoder.width, channels = pixels.shape
    encoder.pix_fmt = {1: "grayf32le", 3: "gbrpf32le", 4: "gbrapf32le"}[channels]
    encoder.time_base, encoder.options = Fraction(1), options
    frame = av.VideoFrame.from_ndarray(pixels.astype(np.float32).squeeze(), encoder.pix_fmt)
    return bytes((encoder.encode(frame) + encoder.encode(None))[0])


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(("dtype", "format"), [("float16", "half"), ("float32", "float")])
def test_exr_keeps_light_above_one(dtype, format, channels):
    pixels = values(dtype, channels)
    for compression in "none", "rle", "zip16":
        picture = read(exr_by_ffmpeg(pixels, format=format, compression=compression))
        assert same(picture.pixels[0], pixels)
    assert same(read(encode_picture(picture, find_format("exr"))).pixels[0], pixels)


def test_exr_keeps_channels_of_any_name():
    names = b"R", b"G", b"B", b"Z", b"normal.X", b"normal.Y", b"normal.Z"
    pixels = np.tile(values("float32", 7, width=1), (1, 50, 1))
    data = written("exr", pixels, band_names=names)
    assert len(data) < pixels.nbytes / 4
    assert same(read(data).pixels[0], pixels) and read(data).band_names == names


@pytest.mark.parametrize(
    ("bands", "wanted"),
    [
        ("4", {"Z": 4}),
        ("2,1,0,3", {"R": 2, "G": 1, "B": 0, "A": 3}),
        ("4,0,1,2,3", {"R": 0, "G": 1, "B": 2, "A": 3, "Z": 4}),
        ("4,4,4", {"R": 4, "G": 4, "B": 4}),
    ],
)
def test_exr_names_follow_picked_bands(tmp_path, bands, wanted):
    pixels = np.tile(np.arange(5, dtype=np.float32), (2, 2, 1))
    (tmp_path / "s").mkdir()
    (tmp_path / "s/a.exr").write_bytes(written("exr", pixels, band_names=(b"R", b"G", b"B", b"A", b"Z")))
    run_here(tmp_path / "s", tmp_path / "o", [f"bands:{bands}"])
    result = read((tmp_path / "o/a.exr").read_bytes())
    assert dict(zip(map(bytes.decode, result.band_names), result.pixels[0, 0, 0], strict=True)) == wanted


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"format": "bmp"}, [167, 137, 233]),
        ({"format": "png"}, [30235, 0, 57725, 49151]),
        ({"format": "png", "depth": 8}, [118, 0, 225, 191]),
        ({"format": "png", "depth": 8, "as_stored": True}, [46, 0, 191, 191]),
    ],
)
def test_linear_light_takes_the_curve_of_srgb_into_whole_levels(tmp_path, options, wanted):
    (tmp_path / "s").mkdir()
    (tmp_path / "s/a.exr").write_bytes(exr_by_ffmpeg(np.full((2, 2, 4), (0.135, 0, 0.5625, 0.75))))
    summary = run_here(tmp_path / "s", tmp_path / "o", **options)
    assert by_opencv((tmp_path / f"o/a.{options['format']}").read_bytes())[0, 0].tolist() == wanted
    assert ("linear light converted to sRGB" in summary.notes) != ("as_stored" in options)


def test_a_photograph_comes_back_from_exr():
    photo = noise(16, 16, 3)
    assert np.array_equal(read(written("exr", photo), depth=8).pixels[0], photo)
    assert read(written("exr", np.full((1, 1, 3), 188, np.uint8))).pixels == pytest.approx(0.503, abs=1e-3)
    light = np.full((1, 1, 3), 13107, np.uint16)
    assert read(written("exr", light, is_linear=True)).pixels == pytest.approx(0.2)


def test_a_png_that_lacks_rows_leaves_no_memory_behind():
    data = raw_png(1000, 8, 0, [bytes(1000)] * 999, height=1000)
    with pytest.raises(PixmillError, match="truncated"):
        read(data)
    tracemalloc.start()
    with pytest.raises(PixmillError, match="truncated"):
        read(data)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000


def test_exr_is_premultiplied():
    data = exr_by_ffmpeg(np.full((2, 2, 4), (0.25, 0, 1, 0.5)))
    straight = read(data, color="rgba")
    assert straight.alpha and straight.pixels[0, 0, 0].tolist() == [0.5, 0, 2, 0.5]
    assert read(data, keep_alpha=False).pixels[0, 0, 0].tolist() == [0.75, 0.5, 1.5]
    assert same(read(encode_picture(straight, find_format("exr"))).pixels, read(data).pixels)


def test_an_exr_with_a_spoiled_block_fails():
    data = written("exr", np.tile(values("float32", 3, width=1), (1, 50, 1)))
    for _ in range(2):  # FFmpeg's log would leave out a repeated line
        with pytest.raises(PixmillError, match="damaged"):
            read(data[:-40] + bytes(40))


def test_spare_bits_of_a_tga_are_no_transparency():
    header = struct.pack("<2xB9xHHBB", 2, 1, 1, 32, 0)
    assert read_picture(header + b"\3\2\1\0", ReadOptions(), "a.tga").pixels.ravel().tolist() == [1, 2, 3]
    data = saved(noise(5, 7, 4), "TGA", compression="tga_rle")
    assert same(read_picture(data, ReadOptions(), "a.TGA").pixels[0], noise(5, 7, 4))
    assert np.array_equal(opened(written("tga", noise(5, 7, 3))), noise(5, 7, 3))


def bmp(bits, masks, *rows, compression=3):
    header = struct.pack("<IiiHHI20x4I", 56, 1, len(rows), 1, bits, compression, *masks)
    return b"BM" + struct.pack("<I4xI", 0, 70) + header + struct.pack(f"<{len(rows)}I", *rows)


def test_bmp_with_any_bit_fields():
    assert read(bmp(16, (0xF00, 0xF0, 0xF, 0xF000), 0x8123, 0xF00F)).pixels.reshape(2, 4).tolist() == [
        [0, 0, 255, 255],
        [0x11, 0x22, 0x33, 0x88],
    ]
    deep = read(bmp(32, (0x3FF << 20, 0x3FF << 10, 0x3FF, 0), 0x3FF << 20 | 341))
    assert deep.pixels.ravel().tolist() == [65535, 0, 21845]
    with pytest.raises(PixmillError, match="not read") as error:
        read(bmp(32, (0, 0, 0, 0), 0, compression=5))
    assert "damaged" not in str(error.value)


SOUND = {
    name: encode_picture(Picture(noise(1, 24, 32, 3)), find_format(name))
    for name in ("ppm", "pam", "pfm", "jp2", "j2k", "jxl", "exr", "tga")
}


@pytest.mark.parametrize("name", SOUND)
def test_size_and_memory_come_first(name):
    asked, options = [], ReadOptions(max_pixels=24 * 32)
    picture = read_picture(SOUND[name], replace(options, admit=asked.append), f"a.{name}")
    assert len(asked) == 1 and asked[0] >= picture.pixels.nbytes
    with pytest.raises(PixmillError, match=r"32x24 is over .* --max-pixels"):
        read_picture(SOUND[name], replace(options, max_pixels=24 * 32 - 1), f"a.{name}")


@pytest.mark.parametrize("name", SOUND)
def test_a_cut_or_changed_file_gives_a_plain_error(name, capfd):
    sound, rng, options = SOUND[name], np.random.default_rng(0), ReadOptions(max_pixels=100_000)
    for length in np.linspace(80, len(sound) - 30, 40, dtype=int):
        with pytest.raises(PixmillError, match="truncated"):
            read_picture(sound[:length], options, f"a.{name}")
    for trial in range(100):
        data = np.frombuffer(sound, np.uint8).copy()
        data[rng.integers(0, (20, 300, len(data))[trial % 3], 2)] = rng.integers(0, 256, 2)
        with contextlib.suppress(PixmillError):
            assert read_picture(data.tobytes(), options, f"a.{name}").pixels.ndim == 4
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["png", "pgm", "pam", "jp2", "j2k", "jxl"])
def test_a_run_keeps_each_format_and_its_depth(tmp_path, name):
    (tmp_path / "s").mkdir()
    shapes = {"a": (37, 21), "row": (1, 5), "column": (5, 1)}
    for stem, shape in shapes.items():
        (tmp_path / f"s/{stem}.{name}").write_bytes(written(name, values("uint16", 1, *shape)))
    for steps, step in ([], 1), (["flip:x"], -1):
        run_here(tmp_path / "s", tmp_path / "o", steps)
        for stem, shape in shapes.items():
            result = read((tmp_path / f"o/{stem}.{name}").read_bytes())
            assert same(result.pixels[0], values("uint16", 1, *shape)[:, ::step])


def test_a_bitmap_is_written_as_grey(tmp_path):
    (tmp_path / "s").mkdir()
    (tmp_path / "s/a.pbm").write_bytes(b"P1 2 1 1 0")
    run_here(tmp_path / "s", tmp_path / "o", ["flip:x"])
    assert (tmp_path / "o/a.pgm").read_bytes() == b"P5\n2 1\n255\n\xff\0"
