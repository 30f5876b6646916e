"""Stills that state their colours by number: Display P3, PQ and HLG."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from job.folders import noise, pixels_of, run_here
from made_files import chunk
from made_profiles import ADOBE, P3, by_little_cms, largest_error
from PIL import Image

from pixmill.engine.codecs import jpegxl
from pixmill.engine.codecs.color_tables import recolored
from pixmill.engine.codecs.formats import JXL
from pixmill.engine.codecs.hdr import HLG, PQ, tone_table
from pixmill.engine.codecs.picture import Picture
from pixmill.engine.codecs.stills import encode_picture

RAMP = np.tile(np.arange(300, 620, dtype=np.uint16)[None, :, None], (16, 1, 3))
"""Of 10 bits, around the reference white."""


def png(pixels, *chunks):
    data = imagecodecs.png_encode(pixels)
    return b"".join([data[:33], *chunks, data[33:]])


def cicp(primaries, transfer, is_full_range=True):
    return chunk(b"cICP", bytes([primaries, transfer, 0, is_full_range]))


def sixteen(levels):
    return np.rint(levels * (65535 / 1023)).astype(np.uint16)


def avif(pixels, primaries, transfer):
    bits = 8 if pixels.dtype == np.uint8 else 10
    return imagecodecs.avif_encode(
        pixels, 100, bitspersample=bits, primaries=primaries, transfer=transfer, speed=10
    )


def heic(pixels, primaries, transfer):
    mode, held = ("RGB", pixels) if pixels.dtype == np.uint8 else ("RGB;16", pixels << 6)
    file, tags = io.BytesIO(), {"color_primaries": primaries, "transfer_characteristics": transfer}
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], held.tobytes())
    image.save(file, quality=-1, chroma=444, matrix_coefficients=0, **tags)
    return file.getvalue()


def written(src, files):
    src.mkdir(exist_ok=True)
    for name, data in files.items():
        (src / name).write_bytes(data)
    return src


def test_display_p3_is_a_profile(src, dst, tmp_path):
    pixels = noise(shape=(16, 32, 3))
    adobe = chunk(b"iCCP", b"x\0\0" + imagecodecs.zlib_encode(ADOBE))
    files = {
        "a.png": png(pixels, cicp(12, 13), adobe),
        "b.avif": avif(pixels, 12, 13),
        "c.heic": heic(pixels, 12, 13),
    }
    run_here(written(src, files), dst, format="npy")
    run_here(src, tmp_path / "png", format="png")
    for name in "abc":
        assert largest_error(np.load(dst / f"{name}.npy"), by_little_cms(pixels, P3)) <= 1
        with Image.open(tmp_path / f"png/{name}.png") as image:
            assert (np.asarray(image) == pixels).all()
            assert (
                largest_error(by_little_cms(pixels, image.info["icc_profile"]), by_little_cms(pixels, P3))
                <= 1
            )


def test_srgb_and_unknown_code_points_change_nothing(src, dst):
    pixels = noise(shape=(16, 32, 3))
    files = {
        "a.png": png(pixels, cicp(1, 13)),
        "b.avif": avif(pixels, 2, 2),
        "c.png": png(pixels, cicp(99, 99)),
    }
    assert not run_here(written(src, files), dst, format="npy").notes
    assert all((np.load(dst / f"{name}.npy") == pixels).all() for name in "abc")


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_is_tone_mapped_from_all_its_bits(src, dst, transfer):
    narrow = np.rint(RAMP / 1023 * 219 * 256 + 16 * 256).astype(np.uint16)
    files = {
        "a.png": png(sixteen(RAMP), cicp(9, transfer)),
        "b.avif": avif(RAMP, 9, transfer),
        "c.heic": heic(RAMP, 9, transfer),
        "d.png": png(narrow, cicp(9, transfer, is_full_range=False)),
    }
    summary = run_here(written(src, files), dst, format="bmp")
    assert summary.notes["HDR tone-mapped to sRGB"] == len(files)
    wanted = recolored(sixteen(RAMP), tone_table(transfer, 9))
    for name in files:
        got = pixels_of(dst / f"{name[0]}.bmp")
        assert largest_error(got, wanted) <= 1
        assert len(np.unique(got)) > 81  # which is what 8 bits leave of the ramp


def test_an_hdr_avif_keeps_its_frames_and_its_alpha(src, dst):
    frames = np.stack([np.dstack([RAMP + step, RAMP[..., 0]]) for step in (0, 100)])
    run_here(written(src, {"a.avif": avif(frames, 9, PQ)}), dst, format="npy")
    assert (np.load(dst / "a.npy") == recolored(sixteen(frames), tone_table(PQ, 9))).all()


def test_an_hdr_png_keeps_its_levels_and_tags_unless_its_depth_goes(src, dst, tmp_path):
    tags = cicp(9, PQ), chunk(b"cLLI", struct.pack(">II", 4000 * 10_000, 0))
    written(src, {"a.png": png(sixteen(RAMP), *tags)})
    run_here(src, dst, ["flip:x"])
    data = (dst / "a.png").read_bytes()
    assert (imagecodecs.png_decode(data) == sixteen(RAMP)[:, ::-1]).all() and all(tag in data for tag in tags)
    run_here(src, tmp_path / "eight", depth=8)
    assert b"cICP" not in (tmp_path / "eight/a.png").read_bytes()
    assert (pixels_of(tmp_path / "eight/a.png") == recolored(sixteen(RAMP), tone_table(PQ, 9, 4000))).all()
    run_here(src, tmp_path / "stored", format="npy", as_stored=True)
    assert (np.load(tmp_path / "stored/a.npy") == sixteen(RAMP)).all()
    assert "HDR tone-mapped to sRGB" in run_here(src, tmp_path / "stretched", ["rescale:p1,p99"]).notes
    assert b"cICP" not in (tmp_path / "stretched/a.png").read_bytes()


def test_an_hdr_jpeg_xl_is_tone_mapped(src, dst, monkeypatch):
    def pq(info, is_linear):
        encoding = srgb(info, is_linear)
        encoding.primaries, encoding.transfer_function = 9, PQ
        return encoding

    srgb = jpegxl._srgb
    monkeypatch.setattr(jpegxl, "_srgb", pq)
    data = encode_picture(Picture(RAMP[None], white=1023), JXL)
    monkeypatch.undo()
    run_here(written(src, {"a.jxl": data}), dst, format="bmp")
    assert largest_error(pixels_of(dst / "a.bmp"), recolored(sixteen(RAMP), tone_table(PQ, 9))) <= 1
