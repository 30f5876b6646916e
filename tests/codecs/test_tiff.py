import contextlib
import io
import itertools
import struct

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from made_files import gradient, image_of, mean_error, noise, opened, profile, read, saved
from made_profiles import PRESS, by_little_cms, largest_error
from made_tiffs import ramp, rewritten, tiff
from PIL import Image

from pixmill.engine import PixmillError
from pixmill.engine.codecs.coded_sizes import coded_shape
from pixmill.engine.codecs.formats import ALL_TYPES, TIFF
from pixmill.engine.codecs.picture import Picture
from pixmill.engine.codecs.stills import encode_picture
from pixmill.engine.codecs.tiff import writing

BANDS = {"photometric": "minisblack", "planarconfig": "contig"}


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_every_type_layout_and_compression_is_read_and_written_again(dtype):
    for channels in 1, 2, 3, 4, 7:
        samples = (noise(20, 36, channels).astype(int) * 129 - 9000).astype(dtype)
        for settings in (
            {"byteorder": ">", "bigtiff": True},
            {"planarconfig": "separate", "rowsperstrip": 3},
            {"tile": (16, 16), "compression": "zstd"},
            {"compression": "lzw", "predictor": True, "byteorder": ">"},
        ):
            stored = samples.transpose(2, 0, 1) if "planarconfig" in settings else samples
            layout = BANDS | settings | ({"planarconfig": None} if channels == 1 else {})
            picture = read(tiff(stored.squeeze(), **layout))
            assert picture.pixels.dtype == dtype and picture.pixels.flags.c_contiguous and not picture.alpha
            assert np.array_equal(picture.pixels[0], samples)
            (page,) = rewritten(picture).pages
            assert page.dtype == dtype and np.array_equal(page.asarray(), samples.squeeze())
            assert (page.compression != 1) == ("compression" in settings) and not any(page.extrasamples)


@pytest.mark.parametrize("compression", ["webp", "jpeg", "lerc", "jpeg2000", "jpegxl", "png", "lzma"])
def test_compressions_of_other_formats(compression):
    data = tiff(gradient(), compression=compression, tile=(32, 32))
    assert mean_error(read(data).pixels[0], gradient()) < 2


def test_bands_in_jpeg_are_not_taken_for_colour():
    stream = imagecodecs.jpeg8_encode(gradient(), colorspace="rgb", outcolorspace="rgb")
    adobe = stream.index(b"\xff\xee")
    stream = (stream[:adobe] + stream[adobe + 16 :]).replace(b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3")
    stream = stream.replace(b"R\0G\0B", b"\1\0\2\0\3")  # as libtiff writes it, with no word of its colours
    data = tiff(iter([stream]), shape=gradient().shape, dtype="uint8", compression="jpeg", **BANDS)
    assert mean_error(read(data).pixels[0], gradient()) < 2
    planes = tiff(
        gradient().transpose(2, 0, 1), photometric="rgb", planarconfig="separate", compression="jpeg"
    )
    assert mean_error(read(planes).pixels[0], gradient()) < 2


def test_what_lerc_masks_is_nan():
    samples = np.where(noise(16, 16) > 99, ramp(16, 16), np.nan).astype(np.float32)
    stream = imagecodecs.lerc_encode(np.nan_to_num(samples), masks=~np.isnan(samples), version=4)
    data = tiff(iter([stream]), shape=(16, 16), dtype="float32", compression="lerc")
    np.testing.assert_equal(read(data).pixels[0, ..., 0], samples)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("1", name) for name in (None, "group3", "group4", "tiff_ccitt", "packbits")),
        *((mode, None) for mode in ("P", "PA", "LA", "CMYK", "LAB")),
        *((mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")),
        ("YCbCr", "tiff_lzw"),
    ],
)
def test_colours_are_those_that_pillow_shows(mode, compression):
    data = saved(image_of(gradient()).convert(mode), "TIFF", compression=compression)
    shown = {"1": "L", "L": "L", "LA": "LA", "PA": "RGBA"}.get(mode, "RGB")
    assert np.array_equal(read(data).pixels[0], np.atleast_3d(opened(data).convert(shown)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_what_libtiff_decodes_is_turned_once(orientation):
    image = image_of(gradient()).convert("YCbCr")
    data = saved(image, "TIFF", compression="tiff_lzw", tiffinfo={274: orientation})
    turned = read(saved(gradient(), "TIFF", tiffinfo={274: orientation}))
    assert mean_error(read(data).pixels, turned.pixels) < 2
    assert mean_error(read(data, as_stored=True).pixels[0], gradient()) < 2


def test_few_bits_are_spread_and_twelve_are_a_stated_range():
    for bits in 2, 4:
        data = tiff(ramp(4, 5, dtype=np.uint8) % 2**bits, bitspersample=bits)
        assert np.array_equal(read(data).pixels[0, ..., 0], opened(data))
    picture = read(tiff(ramp(8, 6), bitspersample=12, photometric="miniswhite"))
    assert picture.white == 4095 and np.array_equal(picture.pixels[0, ..., 0], 4095 - ramp(8, 6))
    assert rewritten(picture).pages[0].tags[281].value == 4095


@pytest.mark.parametrize(("stated", "white"), [(4095, 4095), (65535, None), (0, None), (255, None)])
def test_a_stated_range_counts_if_it_is_true(stated, white):
    assert read(tiff(ramp(20, 20), extratags=[(281, "H", 1, stated)])).white == white


def test_a_band_is_alpha_only_where_the_file_says_so():
    rgba = noise(9, 11, 4)
    for kind, is_alpha in ("unspecified", False), ("unassalpha", True):
        picture = read(tiff(rgba, photometric="rgb", extrasamples=[kind]))
        assert picture.alpha == is_alpha and np.array_equal(picture.pixels[0], rgba)
        assert rewritten(picture).pages[0].extrasamples == (2 * is_alpha,)
    five = noise(9, 11, 5)
    picture = read(tiff(five, photometric="rgb", planarconfig="contig", extrasamples=[2, 0]))
    assert picture.alpha and np.array_equal(picture.pixels[0], five[..., [0, 1, 2, 4, 3]])


def test_premultiplied_colour_is_made_straight():
    data = tiff(noise(30, 30, 4), photometric="rgb", extrasamples=["assocalpha"])
    assert np.array_equal(read(data).pixels[0], opened(data))
    for dtype, pixel, straight in ("u2", (100, 13107), 500), ("f4", (0.125, 0.25), 0.5):
        data = tiff(np.full((2, 2, 2), pixel, dtype), **BANDS, extrasamples=["assocalpha"])
        assert read(data).pixels[0, 0, 0].tolist() == [straight, pixel[1]]


def test_wide_types_are_narrowed_only_without_loss():
    for dtype in "uint32", "int64", "uint64":
        picture = read(tiff(np.array([[0, 2**31 - 1]], dtype)))
        assert picture.pixels.dtype == np.int32 and picture.pixels.ravel().tolist() == [0, 2**31 - 1]
    picture = read(tiff(np.array([[0.1, np.inf]])))
    assert picture.pixels.ravel().tolist() == [np.float32(0.1), np.inf] and "float64" in picture.notes[0]
    for samples, cause in (np.uint32(2**31), "int32 cannot"), (1e300, "float32 cannot"), (1j, "complex"):
        with pytest.raises(PixmillError, match=cause):
            read(tiff(np.full((2, 2), samples)))


def test_pages_are_kept_without_their_previews():
    grey, rgb = noise(6, 8), noise(6, 8, 3, dtype=np.uint16)
    data = tiff(grey, (noise(3, 4), {"subfiletype": 1}), rgb)
    picture = read(data)
    assert np.array_equal(picture.pixels, [np.dstack([grey * np.uint16(257)] * 3), rgb])
    assert (picture.kind, picture.delays, read(data, volume=True).kind) == ("frames", None, "volume")


def test_pages_that_do_not_fit_together_are_refused():
    with pytest.raises(PixmillError, match="page 2 is 9x6 but page 1 is 8x6"):
        read(tiff(noise(6, 8), noise(6, 9)))
    with pytest.raises(PixmillError, match="differ in bands or type"):
        read(tiff(noise(6, 8), ramp(6, 8, dtype=np.float32)))


@pytest.mark.parametrize("compression", ["lzw", "packbits", "jpeg", "zlib"])
def test_compressed_pixels_that_end_in_zeros_fail(compression):
    data = tiff(noise(64, 64), compression=compression, rowsperstrip=16)
    for kept in np.linspace(8, len(data) - 20, 40, dtype=int):
        with pytest.raises(PixmillError):
            read(data[:kept].ljust(len(data), b"\0"))
        with pytest.raises(PixmillError, match="truncated"):
            read(data[:kept])


def test_tiles_left_out_of_a_sparse_file_hold_no_data():
    tiles = iter([np.ones((16, 16), np.int16), None])
    settings = {"shape": (16, 32), "dtype": "int16", "tile": (16, 16), "extratags": [(42113, "s", 0, "-9")]}
    assert read(tiff(tiles, **settings)).pixels[0, 0, ::16, 0].tolist() == [1, -9]
    lowest = float(np.finfo("float32").min)
    settings |= {"dtype": "float32", "extratags": [(42113, "s", 0, repr(lowest))]}
    tiles = iter([np.ones((16, 16), np.float32), None])
    assert read(tiff(tiles, **settings)).pixels[0, 0, ::16, 0].tolist() == [1, lowest]


def test_sizes_are_judged_from_the_header():
    with pytest.raises(PixmillError, match="max-pixels"):
        read(tiff(noise(4, 4, 200), **BANDS), max_pixels=16)
    tiled = tiff(noise(4, 4), tile=(16, 16), compression="zlib")
    for code in 322, 323:
        tiled = tiled.replace(struct.pack("<HHII", code, 4, 1, 16), struct.pack("<HHII", code, 4, 1, 1 << 16))
    with pytest.raises(PixmillError, match="65536x65536 is over"):
        read(tiled)
    jpeg = tiff(noise(16, 24), compression="jpeg").replace(b"\x08\0\x10\0\x18", b"\x08\xf0\0\xf0\0")
    with pytest.raises(PixmillError, match="larger than its place"):
        read(jpeg)


@pytest.mark.parametrize(
    ("compression", "channels", "settings"),
    [
        *((name, 3, {}) for name in ("png", "jpeg2k", "jpegxl", "jpeg8", "jpegls")),
        ("jpeg2k", 1, {"codecformat": "j2k"}),
        ("jpegxl", 3, {"usecontainer": True}),
        ("webp", 3, {"lossless": True}),
        ("webp", 3, {"lossless": False}),
        ("webp", 4, {"lossless": False}),
    ],
)
def test_a_tiles_own_size_is_known_before_it_is_decoded(compression, channels, settings):
    code = getattr(imagecodecs, f"{compression}_encode")(noise(37, 300, channels) // 16, **settings)
    assert coded_shape(bytes(code)) == (37, 300)


def test_a_png_that_is_larger_than_its_tile_fails():
    data = tiff(noise(16, 16), compression="png", tile=(16, 16))
    with pytest.raises(PixmillError, match="larger than its place"):
        read(data.replace(b"IHDR\0\0\0\x10\0\0\0\x10", b"IHDR\0\1\0\0\0\1\0\0"))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_cmyk_goes_through_its_profile(dtype):
    inks, factor = noise(24, 32, 4), np.iinfo(dtype).max // 255
    picture = read(tiff(inks.astype(dtype) * factor, photometric="separated", iccprofile=PRESS))
    assert picture.icc is None and picture.pixels.dtype == dtype
    assert largest_error(picture.pixels[0] / factor, by_little_cms(inks, PRESS, flags=0)) <= 1


def test_damage_gives_pixels_or_a_plain_error(capfd):
    rng, stack = np.random.default_rng(0), ramp(2, 3, 2, 8, 8)
    geo = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0,) * 6), (42113, "s", 0, "0"), (281, "H", 1, 999)]
    for sound in (
        tiff(stack, imagej=True, resolution=(2, 2)),
        tiff(stack, ome=True, photometric="minisblack"),
        tiff(stack, metadata={"axes": "TZCYX"}, photometric="minisblack"),
        tiff(ramp(20, 20), tile=(16, 16), compression="lzw", extratags=geo),
    ):
        for _ in range(150):
            data = np.frombuffer(sound, np.uint8).copy()
            data[rng.integers(4, rng.choice([400, len(data)]), 2)] = rng.integers(0, 256, 2)
            with contextlib.suppress(PixmillError):
                assert encode_picture(read(data.tobytes(), max_pixels=10_000), TIFF)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("is_compressed", [False, True])
def test_other_libraries_open_the_output(is_compressed):
    for dtype, channels in ("u1", 1), ("u1", 3), ("u2", 1), ("i4", 1), ("f4", 1), ("u2", 3):
        pixels = ramp(1, 600, 500, channels, dtype=dtype)
        icc = profile(b"RGB " if channels == 3 else b"GRAY")
        data = encode_picture(Picture(pixels, is_compressed=is_compressed, icc=icc), TIFF)
        assert (len(data) < pixels.nbytes / 2) == is_compressed
        in_opencv = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        assert np.array_equal(np.atleast_3d(in_opencv)[..., ::-1], pixels[0])
        image = Image.open(io.BytesIO(data))
        assert image.info["icc_profile"] == icc
        assert np.array_equal(
            np.atleast_3d(image), pixels[0] >> 8 if image.mode + dtype == "RGBu2" else pixels[0]
        )


def test_bigtiff_is_written_only_when_needed(monkeypatch):
    picture = Picture(noise(3, 5, 7, 1))
    assert not rewritten(picture).is_bigtiff
    monkeypatch.setattr(writing, "_CLASSIC_BYTES", picture.pixels.nbytes - 1)
    file = rewritten(picture)
    assert file.is_bigtiff and np.array_equal(file.asarray(), picture.pixels[..., 0])


def test_an_uncompressed_page_is_not_copied():
    data = tiff(ramp(64, 64))
    assert np.shares_memory(read(data).pixels, np.frombuffer(data, np.uint8))
    assert np.array_equal(tifffile.imread(io.BytesIO(encode_picture(read(data), TIFF))), ramp(64, 64))


@pytest.mark.parametrize("is_compressed", [False, True])
def test_no_axis_is_mistaken_for_another(is_compressed):
    for shape in itertools.product((1, 3), (1, 4), (1, 3, 4), (1, 2, 3)):
        data = encode_picture(Picture(ramp(*shape), is_compressed=is_compressed), TIFF)
        assert np.array_equal(read(data).pixels, ramp(*shape)), shape
