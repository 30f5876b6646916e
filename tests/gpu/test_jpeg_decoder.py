"""The GPU's pixels and verdicts, against libjpeg-turbo's."""

import io
import re
from contextlib import suppress
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from pixmill.engine import PixmillError
from pixmill.engine.codecs.jpeg import read_header, read_jpeg
from pixmill.engine.codecs.orientation import upright
from pixmill.engine.codecs.picture import ReadOptions
from pixmill.kernels.cuda.jpeg.coding import CODING, SAMPLINGS

pytestmark = pytest.mark.gpu

GUARD = 0x5A
PHOTOGRAPH = data.astronaut()
WHOLE = ReadOptions()
ODD_SCANS = Path(__file__).with_name("odd-scans.jpg").read_bytes()
"""Made with `jpegtran -scans`: DC scans of one and of two components, uneven bands, and restarts."""


def decoded(files, codings, channels=3):
    """Each file's pixels, or None if it is in doubt. Nothing may be written between them."""
    import cupy

    from pixmill.kernels.cuda.jpeg.decoder.cuda import decode

    memory, lengths = cupy.asarray(np.frombuffer(b"".join(files), np.uint8)), np.array(list(map(len, files)))
    spans = np.array([np.prod(coding.size) * channels + 1 for coding in codings])
    target = cupy.full(int(spans.sum()), GUARD, np.uint8)
    addresses, targets = (each.data.ptr + n.cumsum() - n for each, n in [(memory, lengths), (target, spans)])
    doubts = decode(addresses, lengths, np.array([*codings], CODING), targets, channels).get()
    parts = np.split(target.get(), spans.cumsum()[:-1])
    assert all(part[-1] == GUARD for part in parts)
    return [
        None if is_in_doubt else part[:-1].reshape(*coding.size, channels)
        for part, coding, is_in_doubt in zip(parts, codings, doubts, strict=True)
    ]


def coding_of(file, options=WHOLE):
    return read_header(file).gpu_coding(0, options)


def by_pillow(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


def assert_as_pillow(files):
    for number, (file, pixels) in enumerate(
        zip(files, decoded(files, [*map(coding_of, files)]), strict=True)
    ):
        assert np.array_equal(pixels, by_pillow(file)), (number, coding_of(file), pixels is None)


def picture(random, height, width):
    """A photograph, noise, or hard edges on a flat ground."""
    match random.integers(4):
        case 0:
            return random.integers(0, 256, (height, width, 3), np.uint8)
        case 1:
            return (random.random((height, width, 3)) > 0.002).astype(np.uint8) * 255
    top, left = random.integers(0, 512, 2)
    return PHOTOGRAPH[np.ix_((top + np.arange(height)) % 512, (left + np.arange(width)) % 512)]


def encoded(pixels, quality=90, sampling=0x221111, progressive=0, optimize=0, restart=0):
    settings = {
        cv2.IMWRITE_JPEG_QUALITY: quality,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR: sampling,
        cv2.IMWRITE_JPEG_PROGRESSIVE: progressive,
        cv2.IMWRITE_JPEG_OPTIMIZE: optimize,
        cv2.IMWRITE_JPEG_RST_INTERVAL: restart,
    }
    return cv2.imencode(".jpg", pixels, np.ravel(list(settings.items())).tolist())[1].tobytes()


def random_file(random, least=1, most=90):
    pixels = picture(random, *random.integers(least, most, 2))
    return encoded(
        pixels[..., 0] if random.random() < 0.2 else pixels,
        random.choice([1, 20, 50, 75, 90, 95, 100]),
        random.choice([0x111111, 0x211111, 0x121111, 0x221111, 0x221111, 0x411111]),
        progressive=random.integers(2),
        optimize=random.integers(2),
        restart=random.choice([0, 0, 0, 1, 5, 64]),
    )


def by_ffmpeg(pixels, format):
    height, width, _ = pixels.shape
    codec = av.CodecContext.create("mjpeg", "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = width, height, format, 1
    return bytes(codec.encode(av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=format))[0])


@pytest.mark.parametrize(("count", "most"), [(150, 7), (150, 90), (10, 700)])
def test_sound_files_give_pillows_pixels(count, most):
    random = np.random.default_rng(most)
    assert_as_pillow([random_file(random, most=most) for _ in range(count)])


@pytest.mark.parametrize("settings", [{}, {"restart": 100}, {"optimize": 1}, {"progressive": 1}], ids=str)
def test_a_large_file_with_flat_parts(settings):
    pixels = np.tile(PHOTOGRAPH, (3, 3, 1))
    pixels[300:1200] = 255
    assert_as_pillow([encoded(pixels, 98, **settings), encoded(PHOTOGRAPH[:9, :9])])


def test_other_encoders_habits():
    pixels = np.ascontiguousarray(PHOTOGRAPH[:75, 100:183])
    plain, grey, wide = encoded(pixels), encoded(pixels[..., 0]), io.BytesIO()
    Image.fromarray(pixels).save(wide, "JPEG", qtables=[[3] * 32 + [300] * 32])
    square = encoded(pixels[:32, :32], sampling=0x221111)
    files = [
        *(by_ffmpeg(pixels, format) for format in ("yuvj420p", "yuvj422p", "yuvj444p")),
        wide.getvalue(),
        ODD_SCANS,
        plain + b"a phone's trailer" + square,
        plain.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),
        grey.replace(b"\1\1\x11\0", b"\1\1\x22\0"),
    ]
    assert len({plain, grey, *files}) == len(files) + 2
    assert_as_pillow(files)


def test_grey_can_stay_grey():
    file = encoded(PHOTOGRAPH[:70, :99, 0])
    assert np.array_equal(decoded([file], [coding_of(file)], channels=1)[0], by_pillow(file)[..., :1])


def test_orientations():
    file = encoded(PHOTOGRAPH[:70, :131])
    codings = [coding_of(file)._replace(orientation=turn) for turn in range(1, 9)]
    for turn, pixels in enumerate(decoded([file] * 8, codings), 1):
        assert np.array_equal(pixels, upright(by_pillow(file), turn))


@pytest.mark.parametrize("shrink", [2, 4, 8])
def test_drafts_are_the_cpus(shrink):
    random = np.random.default_rng(shrink)
    options = ReadOptions(color="rgb", draft=lambda width, height: (width / shrink, height / shrink))
    files = [random_file(random, 8, most) for most in [20, 90] * 40]
    files += [by_ffmpeg(picture(random, 37, 51), format) for format in ("yuvj422p", "yuvj444p")]
    codings = [coding_of(file, options) for file in files]
    assert {coding.sampling for coding in codings} == SAMPLINGS
    for file, coding, pixels in zip(files, codings, decoded(files, codings), strict=True):
        assert coding.shrink == shrink and np.array_equal(pixels, read_jpeg(file, options).pixels[0]), coding


def test_a_file_that_is_not_as_told_is_in_doubt():
    file = encoded(PHOTOGRAPH[:40, :40])
    lies = [
        {"height": 8},
        {"width": 400},
        {"sampling": 0x111111},
        {"sampling": 0x110000},
        {"is_progressive": 1},
    ]
    assert decoded([file] * len(lies), [coding_of(file)._replace(**lie) for lie in lies]) == [None] * len(
        lies
    )


def mutated(file, random):
    """With a changed bit or byte, a gap, a repeat or a cut: anywhere, or just after a marker."""
    markers = [found.start() for found in re.finditer(rb"\xff[^\0]", file)]
    near_a_marker = min(random.choice(markers) + random.integers(random.choice([3, 20])), len(file) - 1)
    at, other = random.choice([random.integers(len(file)), near_a_marker]), random.choice(markers)
    match random.integers(10):
        case 0:
            return file[:at] + file[at + random.choice([1, 2, 50]) :]
        case 1:
            return file[:at] + random.choice([b"", b"\xff\xd9"])
        case 2:
            return file[: random.choice(markers)] + file[other:]
        case 3:
            return file[:at] + random.bytes(random.integers(1, 4)) + file[at:]
        case 4 | 5 | 6:
            return file[:at] + bytes([file[at] ^ 1 << random.integers(8)]) + file[at + 1 :]
    return file[:at] + bytes([random.choice([0, 255, random.integers(256)])]) + file[at + 1 :]


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_file_is_in_doubt_or_has_the_cpus_pixels(seed):
    random, cases = np.random.default_rng(seed), []
    shrink = [1, 1, 1, 2, 4, 8][seed % 6]
    options = ReadOptions(color="rgb", max_pixels=10**5, draft=lambda *size: np.divide(size, shrink))
    sound = [ODD_SCANS, *(random_file(random, 8, 64) for _ in range(50))]
    while len(cases) < 1000:
        file = mutated(sound[random.integers(len(sound))], random)
        with suppress(PixmillError):
            if (coding := coding_of(file, options)) and coding.height * coding.width <= options.max_pixels:
                cases.append((file, coding))
    results = zip(cases, decoded(*zip(*cases, strict=True)), strict=True)
    accepted = [(file, pixels) for (file, _), pixels in results if pixels is not None]
    assert 100 < len(accepted) < 700
    for file, pixels in accepted:
        assert np.array_equal(pixels, read_jpeg(file, options).pixels[0]), file
