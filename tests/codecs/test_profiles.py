"""Conversions to sRGB, against Little CMS."""

import imagecodecs
import numpy as np
import pytest
from job.folders import run_here, save
from made_files import noise, opened, read, saved
from made_profiles import (
    ADOBE,
    GREY,
    P3,
    PRESS,
    SCANNER,
    SRGB_COLORANTS,
    SRGB_CURVE,
    by_little_cms,
    gamma,
    largest_error,
    matrix_profile,
    sampled_srgb,
)
from PIL import Image

from pixmill.engine.codecs.formats import BMP, JPG
from pixmill.engine.codecs.icc import differs_from_srgb
from pixmill.engine.codecs.inks import inks_to_rgb
from pixmill.engine.codecs.picture import Picture, Planes
from pixmill.engine.codecs.profiles import in_srgb

PROFILES = {"p3": P3, "adobe": ADOBE, "linear": matrix_profile(SRGB_COLORANTS, gamma(1)), "table": SCANNER}


def converted(pixels, icc, **fields):
    return in_srgb(Picture(pixels[None], icc=icc, **fields)).pixels[0]


@pytest.mark.parametrize("name", PROFILES)
def test_every_colour_is_within_a_level(name):
    dark, vivid = noise(100, 300, 3) // 16, noise(101, 300, 3) // 128 * 240 + noise(101, 300, 3) % 16
    pixels = np.vstack([noise(300, 300, 3), dark, vivid])
    assert largest_error(converted(pixels, PROFILES[name]), by_little_cms(pixels, PROFILES[name])) <= 1


def test_a_profile_is_applied_before_white_shows_through():
    pixels, icc = noise(20, 30, 4), PROFILES["linear"]
    opacity = pixels[..., 3:] / 255
    wanted = by_little_cms(pixels[..., :3], icc) * opacity + 255 * (1 - opacity)
    data = saved(pixels, "PNG", icc_profile=icc)
    assert largest_error(read(data, keep_alpha=False, output=BMP).pixels[0], wanted) <= 1.5
    assert read(data, keep_alpha=False, output=JPG).icc == icc


@pytest.mark.parametrize("format", ["avif", "heic"])
def test_grey_with_alpha_keeps_its_look_where_it_is_widened(tmp_path, format):
    pixels = np.full((16, 16, 2), (100, 200), np.uint8)
    save(tmp_path / "s/a.png", pixels, icc_profile=GREY)
    run_here(tmp_path / "s", tmp_path / "o", format=format)
    result = in_srgb(read((tmp_path / f"o/a.{format}").read_bytes())).pixels[0, ..., :1]
    assert largest_error(result, by_little_cms(pixels[..., :1], GREY)[..., :1]) <= 2


def test_grey_stays_grey_and_alpha_is_untouched():
    pixels = noise(30, 40, 2)
    result = converted(pixels, GREY)
    assert largest_error(result[..., :1], by_little_cms(pixels[..., :1], GREY)[..., 1:2]) <= 1
    assert (result[..., 1] == pixels[..., 1]).all()
    bands = noise(30, 40, 5)
    assert (converted(bands, P3) == np.dstack([converted(bands[..., :3], P3), bands[..., 3:]])).all()


@pytest.mark.parametrize(("name", "limit"), [("p3", 3), ("adobe", 3), ("table", 257)])
def test_sixteen_bits_keep_their_depth(name, limit):
    pixels = np.vstack([noise(100, 100, 3, dtype=np.uint16), noise(20, 100, 3, dtype=np.uint16) >> 6])
    signals, srgb = (pixels / 65535).astype(np.float32), imagecodecs.cms_profile("srgb")
    exact = imagecodecs.cms_transform(signals, PROFILES[name], srgb, colorspace="rgb", outcolorspace="rgb")
    result = converted(pixels, PROFILES[name])
    assert result.dtype == np.uint16
    assert largest_error(result, exact.clip(0, 1) * 65535) <= limit


def test_a_stated_range_and_floats_give_the_same_colours():
    pixels = noise(30, 40, 3)
    wanted = by_little_cms(pixels, ADOBE)
    twelve = converted(np.rint(pixels * (4095 / 255)).astype(np.uint16), ADOBE, white=4095)
    assert largest_error(twelve * (255 / 4095), wanted) < 1.5
    floats = converted((pixels / 255).astype(np.float32), ADOBE)
    assert floats.dtype == np.float32 and floats.min() < 0
    assert largest_error(floats.clip(0, 1) * 255, wanted) < 1


def test_planes_are_converted_as_they_come():
    stack = noise(3, 5, 7, 3)
    lazy = in_srgb(Picture(Planes(stack.shape, lambda: iter(stack)), icc=P3)).pixels
    assert (lazy[:] == [converted(plane, P3) for plane in stack]).all()


def test_the_variants_of_srgb_and_damaged_profiles_change_nothing():
    by_colord = (0.43585, 0.22238, 0.01392), (0.38533, 0.71703, 0.09714), (0.14302, 0.06059, 0.71384)
    harmless = [
        imagecodecs.cms_profile("srgb"),
        Image.open("sample_data/photos/animals/cat.png").info["icc_profile"],
        matrix_profile(by_colord, SRGB_CURVE),
        matrix_profile(SRGB_COLORANTS, sampled_srgb(26)),
        GREY.replace(gamma(1.8), b"curv"),
        matrix_profile(np.zeros((3, 3)), SRGB_CURVE),
        *(P3[:length] for length in range(1, len(P3) - 4, 7)),
    ]
    assert not any(map(differs_from_srgb, harmless))
    assert differs_from_srgb(matrix_profile(SRGB_COLORANTS, gamma(2.2)))


def test_a_changed_byte_in_a_profile_fails_no_picture():
    random, pixels = np.random.default_rng(0), noise(4, 4, 3)
    for _ in range(200):
        icc = bytearray(P3)
        icc[random.integers(len(icc))] = random.integers(256)
        assert converted(pixels, bytes(icc)).shape == pixels.shape


def test_a_profile_is_applied_before_the_colours_go():
    pixels = noise(20, 30, 3)
    data = saved(pixels, "PNG", icc_profile=ADOBE)
    wanted = np.asarray(Image.fromarray(by_little_cms(pixels, ADOBE)).convert("L"))
    assert largest_error(read(data, color="gray").pixels[0, ..., 0], wanted) <= 1
    assert (read(data, color="gray", as_stored=True).pixels[0, ..., 0] == opened(data).convert("L")).all()


def test_cmyk_goes_through_its_profile():
    inks = noise(24, 32, 4)
    data = saved(Image.frombytes("CMYK", (32, 24), inks.tobytes()), "JPEG", icc_profile=PRESS)
    picture = read(data)
    assert (picture.pixels[0] == by_little_cms(np.asarray(opened(data)), PRESS, flags=0)).all()
    assert (picture.icc, picture.notes) == (None, ("CMYK converted to RGB",))
    assert largest_error(read(data, as_stored=True).pixels[0], np.asarray(opened(data).convert("RGB"))) <= 1
    for icc in (PRESS, PRESS[:300], None):
        assert largest_error(inks_to_rgb(inks * np.uint16(257), icc) / 257, inks_to_rgb(inks, icc)) <= 1
