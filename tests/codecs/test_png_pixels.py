import hashlib
import io
import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data as photographs

from pixmill.engine import PixmillError
from pixmill.engine.codecs.containers import PNG_SIGNATURE, png_chunk
from pixmill.engine.codecs.deflate import deflated
from pixmill.engine.codecs.formats import PNG
from pixmill.engine.codecs.picture import Picture, ReadOptions
from pixmill.engine.codecs.stills import encode_picture, read_picture

SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
KINDS = [(0, bits) for bits in (1, 2, 4, 8, 16)] + [(3, bits) for bits in (1, 2, 4, 8)]
KINDS += [(kind, bits) for kind in (2, 4, 6) for bits in (8, 16)]
PASSES = (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)


def file_of(stream, width, height, kind=0, bits=8, is_interlaced=False, chunks=(), step=1000):
    header = struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, is_interlaced)
    parts = [(b"IDAT", stream[at : at + step]) for at in range(0, len(stream), step)]
    return PNG_SIGNATURE + b"".join(
        png_chunk(*it) for it in [(b"IHDR", header), *chunks, *parts, (b"IEND", b"")]
    )


def random_lines(rng, width, height, pixel_bits):
    """Any bytes are valid after a row's filter."""
    lines = rng.integers(0, rng.choice([2, 256]), (height, 1 + -(-width * pixel_bits // 8)), np.uint8)
    lines[:, 0] = rng.integers(0, 5, height)
    return lines.tobytes() if width else b""


def read(data):
    return read_picture(data, ReadOptions()).pixels[0]


def written(pixels):
    pixels = np.atleast_3d(pixels)
    return encode_picture(Picture(pixels[None], alpha=pixels.shape[2] in (2, 4)), PNG)


@pytest.mark.parametrize(("kind", "bits"), KINDS)
def test_every_kind_and_filter_is_read_as_libpng_reads_it(kind, bits):
    rng = np.random.default_rng([kind, bits])
    for case in range(40):
        (width, height), is_interlaced = rng.integers(1, 20, 2).tolist(), case % 2
        passes = PASSES if is_interlaced else [(0, 0, 1, 1)]
        sizes = [(len(range(x, width, dx)), len(range(y, height, dy))) for x, y, dx, dy in passes]
        lines = b"".join(random_lines(rng, *size, bits * SAMPLES[kind]) for size in sizes)
        chunks = [(b"PLTE", rng.bytes(3 * 2**bits))] if kind == 3 else []
        if case % 4 > 1 and kind < 4:
            key = rng.integers(0, 2, SAMPLES[kind]).astype(">u2").tobytes()
            chunks.append((b"tRNS", rng.bytes(2**bits - 1) if kind == 3 else key))
        data = file_of(zlib.compress(lines), width, height, kind, bits, is_interlaced, chunks, step=case + 1)
        wanted = np.atleast_3d(imagecodecs.png_decode(data))
        assert read(data).dtype == wanted.dtype and np.array_equal(read(data), wanted)


def test_a_stream_may_go_on_or_lack_its_end_but_no_row():
    lines = b"\0abc\0def"
    for stream in (
        zlib.compress(lines + bytes(10**7)),
        zlib.compress(lines)[:-4],
        zlib.compress(lines) + b"more",
    ):
        assert read(file_of(stream, 3, 2)).tobytes() == b"abcdef"
    for stream, cause in [
        (zlib.compress(lines[:-1]), "truncated"),
        (zlib.compress(lines)[:6], "truncated"),
        (zlib.compress(lines)[:-1] + b"?", "damaged"),
        (zlib.compress(b"\5" + lines[1:]), "unknown filter"),
    ]:
        with pytest.raises(PixmillError, match=cause):
            read(file_of(stream, 3, 2, step=1))


@pytest.mark.parametrize("header", [(0, 2), (3, 0), (3, 2, 1), (3, 2, 2, 4), (3, 2, 3), (3, 2, 0, 3)])
def test_a_header_that_cannot_be_is_refused(header):
    with pytest.raises(PixmillError, match="header"):
        read(file_of(zlib.compress(bytes(99)), *header))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 1), (401, 703)])
def test_libpng_reads_what_was_written(size, channels, dtype):
    steps = np.random.default_rng(0).normal(0, 9, (*size, channels))
    pixels = steps.cumsum(1).astype(int).astype(dtype)
    assert np.array_equal(np.atleast_3d(imagecodecs.png_decode(written(pixels))), pixels)


def test_zlib_inflates_any_distribution():
    rng = np.random.default_rng(0)
    for case in range(24):
        data = rng.geometric(rng.uniform(0.005, 0.7), 140_000 + case).astype(np.uint8)
        data[:2000] = rng.integers(0, 256, 2000)  # where no sample is taken
        stream = deflated(data)
        assert zlib.decompress(stream) == data.tobytes() == imagecodecs.deflate_decode(stream)


def test_a_photograph_has_the_same_bytes_on_every_processor():
    noise = np.frombuffer(hashlib.shake_128().digest(300 * 400 * 3), np.uint8).reshape(300, 400, 3)
    data = written((noise // 16).cumsum(1, np.uint8))
    assert b"IDAT\x78\x01" in data, "it must not depend on libdeflate's version"
    assert hashlib.sha256(data).hexdigest().startswith("ad7ed19c6c189a57")


def page(mode, size):
    image, words = Image.new(mode, (800, 1000), "white"), Path(__file__).read_text().split()
    for number, top in enumerate(range(40, 960, size * 3 // 2)):
        line = " ".join(words[10 * number :][:10])
        ImageDraw.Draw(image).text((40, top), line, "black", ImageFont.load_default(size))
    return np.asarray(image)


def test_files_are_little_larger_than_pillows():
    coffee, camera = photographs.coffee(), photographs.camera()
    others = cv2.blur(coffee, (5, 5)), np.dstack([camera] * 3), np.pad(coffee, [(99, 99), (0, 0), (0, 0)])
    cases = [
        (each, 1.15) for each in (coffee, camera, photographs.rocket(), photographs.astronaut(), *others)
    ]
    for pixels, most in [
        *cases,
        (page("L", 14), 1.3),
        (page("RGB", 24), 1.3),
        (page("1", 20) * np.uint8(255), 1.3),
    ]:
        Image.fromarray(pixels).save(pillows := io.BytesIO(), "PNG")
        assert len(written(pixels)) <= most * pillows.tell()
