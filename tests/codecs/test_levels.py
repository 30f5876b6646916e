"""Deep pixels and bands on their way into a format that cannot hold them."""

import cv2
import numpy as np
import pytest
import tifffile
from job.folders import counts, run_here, save
from made_files import noise, npy, opened, picture_of, read

from pixmill.engine import PixmillError
from pixmill.engine.codecs.colors import in_color, with_channels
from pixmill.engine.codecs.formats import ALL_TYPES, BMP, find_format
from pixmill.engine.codecs.levels import at_8_bits, with_extremes
from pixmill.engine.codecs.picture import Picture, Planes, ReadOptions
from pixmill.engine.codecs.stills import encode_picture


def row(dtype, *values):
    return np.array(values, dtype).reshape(1, 1, -1, 1)


def as_bmp(picture):
    return np.asarray(opened(encode_picture(picture, BMP))).ravel().tolist()


def test_a_known_range_is_scaled():
    assert as_bmp(Picture(row("uint16", 0, 128, 129, 8192))) == [0, 0, 1, 32]
    assert as_bmp(Picture(row("uint16", 0, 819, 4095), white=4095)) == [0, 51, 255]
    assert (
        as_bmp(Picture(row("float16", 0, 0.2, 1)))
        == as_bmp(Picture(row("f4", -1e-6, 0.2, 1)))
        == [0, 51, 255]
    )


@pytest.mark.parametrize(
    "picture",
    [
        Picture(row("uint16", 0, 8191)),
        Picture(row("uint16", 0, 5000), white=4095),
        Picture(row("uint16", 9, 65535), nodata=65535),
        Picture(np.array([[[[900, 65535]]]], np.uint16), alpha=True),
        *(Picture(row(dtype, 0, 100)) for dtype in ("int8", "int16", "int32", "float16", "float32")),
        Picture(row("float32", -0.1, 1)),
        Picture(row("float32", 0, np.nan)),
    ],
)
def test_an_unknown_range_names_rescale(picture):
    with pytest.raises(PixmillError, match="rescale"):
        as_bmp(with_extremes(picture))


def test_a_result_is_judged_by_its_input_too():
    bright, unit = (
        with_extremes(Picture(row("uint16", 0, 60000))),
        with_extremes(Picture(row("float32", 0, 1))),
    )
    assert as_bmp(Picture(row("uint16", 257), extremes=bright.extremes)) == [1]
    assert as_bmp(Picture(row("float32", -0.2, 1.2), extremes=unit.extremes)) == [0, 255]
    with pytest.raises(PixmillError, match="rescale"):
        as_bmp(Picture(row("float32", 0, 60000), extremes=bright.extremes))


def test_depth_8_takes_the_stated_or_full_range():
    def levels(pixels, **fields):
        lazy = Planes(pixels.shape, lambda: iter(pixels), pixels.dtype)
        eager, later = (at_8_bits(Picture(each, **fields)).pixels for each in (pixels, lazy))
        assert eager.dtype == later.dtype == np.uint8 and np.array_equal(eager, later[:])
        return eager.ravel().tolist()

    assert levels(row("uint16", 0, 4095, 65535)) == [0, 16, 255]
    assert levels(row("uint16", 0, 4095), white=4095) == [0, 255]
    assert (
        levels(row("int16", -32768, 0, 32767))
        == levels(row("int32", -(2**31), 0, 2**31 - 1))
        == [0, 128, 255]
    )
    assert levels(row("float32", np.nan, 0, 1), nodata=np.nan) == [0, 1, 255]
    with pytest.raises(PixmillError, match="rescale:0,3"):
        levels(row("float32", 0, 3))


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_deep_colour_converts_as_opencv_does(dtype):
    white = 65535 if dtype == "uint16" else 1
    rgba = (noise(9, 11, 4) / 255 * white).astype(dtype)
    rgb, opacity = rgba[..., :3], rgba[..., 3:] / white
    close = {"atol": white / 30000, "rtol": 0}
    assert np.allclose(
        with_channels(rgb, 1)[..., 0], cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), atol=white / 5000
    )
    assert np.array_equal(with_channels(rgb, 4), cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA))
    assert np.allclose(with_channels(rgba, 3), rgb * opacity + white * (1 - opacity), **close)


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_grey_is_repeated_in_every_type(dtype):
    grey = (noise(1, 4, 5, 1) // 2).astype(dtype)
    rgb = in_color(Picture(grey), ReadOptions(color="rgb")).pixels
    assert rgb.dtype == dtype and np.array_equal(rgb, grey.repeat(3, -1))


@pytest.mark.parametrize("channels", [2, 4, 5])
@pytest.mark.parametrize("name", ["jpg", "png", "webp", "gif", "avif"])
def test_a_band_never_becomes_transparency(name, channels):
    with pytest.raises(PixmillError, match="bands"):
        encode_picture(Picture(noise(1, 8, 8, channels)), find_format(name))


def test_an_arrays_band_is_alpha_only_when_asked_or_kept_whole():
    bands = noise(8, 8, 4)
    assert np.array_equal(opened(encode_picture(read(npy(bands)), find_format("png"))), bands)
    with pytest.raises(PixmillError, match="--color rgba"):
        encode_picture(read(npy(bands)), find_format("jpg"))
    assert np.array_equal(read(npy(bands), color="rgb").pixels[0], with_channels(bands, 3))
    assert np.array_equal(read(npy(bands), color="rgb", keep_bands=True).pixels[0], bands)


def test_rgb_that_nobody_asked_for_spares_only_bands():
    implied = ReadOptions(color="rgb", keep_bands=True)
    for channels in 1, 2, 4:
        assert in_color(picture_of(noise(1, 4, 4, channels)), implied).pixels.shape[3] == 3
    infrared = Picture(noise(1, 4, 4, 4))
    assert in_color(infrared, implied) is infrared
    assert np.array_equal(in_color(infrared, ReadOptions(color="rgb")).pixels, infrared.pixels[..., :3])


def test_a_pack_keeps_bands_and_makes_photographs_rgb(tmp_path):
    save(tmp_path / "bands/a.npy", noise(8, 8, 4))
    for name, shape in ("grey", (8, 8)), ("rgb", (8, 8, 3)), ("rgba", (8, 8, 4)):
        save(tmp_path / f"photos/{name}.png", noise(*shape))
    for folder in "bands", "photos":
        run_here(tmp_path / folder, tmp_path / f"{folder} out", pack="npy")
    assert np.array_equal(np.load(tmp_path / "bands out/images.npy"), [noise(8, 8, 4)])
    assert np.load(tmp_path / "photos out/images.npy").shape == (3, 8, 8, 3)


def test_a_deep_stack_becomes_a_video_only_from_a_known_range(tmp_path):
    (tmp_path / "s").mkdir()
    for name, level in ("bright", 128 * 257), ("dim", 4000):
        frames = Picture(np.full((2, 16, 16, 1), level, np.uint16))
        (tmp_path / f"s/{name}.png").write_bytes(encode_picture(frames, find_format("png")))
    assert counts(run_here(tmp_path / "s", tmp_path / "o", format="mp4")) == (1, 0, 1)
    assert np.abs(cv2.VideoCapture(str(tmp_path / "o/bright.mp4")).read()[1] - 128.0).max() <= 3


def twelve_bits(path):
    pixels = np.pad(np.full((8, 8), 4095, np.uint16), 4)
    path.parent.mkdir()
    tifffile.imwrite(path, pixels, extratags=[(281, "H", 1, 4095)])
    return pixels


def test_a_tiff_keeps_its_stated_range_when_an_edge_overshoots(tmp_path):
    twelve_bits(tmp_path / "s/a.tif")
    run_here(tmp_path / "s", tmp_path / "o", "resize:40:method=lanczos")
    picture = read((tmp_path / "o/a.tif").read_bytes())
    assert picture.white == picture.pixels.max() == 4095


def test_a_png_of_twelve_bits_stays_opaque_and_is_counted(tmp_path):
    pixels = twelve_bits(tmp_path / "s/a.tif")
    summary = run_here(tmp_path / "s", tmp_path / "o", format="png", color="rgba")
    written = cv2.imread(str(tmp_path / "o/a.png"), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(written[..., 0], pixels) and (written[..., 3] == 65535).all()
    assert "levels up to 4095" in str(summary.notes)
