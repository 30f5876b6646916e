"""The GPU's JPEG files against libjpeg-turbo's, byte for byte."""

import numpy as np
import pytest

from pixmill.engine.codecs.jpeg import encode_jpeg
from pixmill.kernels.cuda.jpeg.encoder.image import image_table
from pixmill.kernels.cuda.jpeg.encoder.template import Template

pytestmark = pytest.mark.gpu


@pytest.fixture(params=[(1, "444"), (3, "420"), (3, "444")], ids=["grey", "420", "444"])
def check(request):
    """Encodes `[H, W, 3]` pictures as one batch, from odd addresses and with `gap` bytes between rows."""
    import cupy

    from pixmill.kernels.cuda.jpeg.encoder.cuda import encode

    channels, subsampling = request.param

    def check(pictures, quality=90, gap=0):
        pictures = [np.ascontiguousarray(picture[..., :channels], np.uint8) for picture in pictures]
        rows = [np.pad(picture.reshape(len(picture), -1), ((0, 0), (0, gap))) for picture in pictures]
        memory = cupy.asarray(np.concatenate([np.zeros(1, np.uint8), *(each.ravel() for each in rows)]))
        addresses = memory.data.ptr + np.cumsum([1, *(each.size for each in rows[:-1])])
        sizes = np.array([picture.shape[:2] for picture in pictures])
        template = Template.of(encode_jpeg(np.zeros((1, 1, channels), np.uint8), quality, subsampling))
        files = encode(image_table(addresses, sizes[:, 1] * channels + gap, sizes), template)
        for picture, file in zip(pictures, np.split(files.memory.get(), files.offsets[1:-1]), strict=True):
            same = file.tobytes() == encode_jpeg(picture, quality, subsampling)
            assert same, f"{picture.shape} at quality {quality}"

    return check


def noise(height, width):
    return np.random.default_rng([height, width]).integers(0, 256, (height, width, 3), np.uint8)


def scene(height, width):
    """Slopes, edges and a little grain: short blocks and long ones."""
    y, x = np.indices((height, width))
    smooth = np.stack([x + y, 255 * (np.sin(x / 9) * np.cos(y / 7) > 0), x * y // 64], axis=-1)
    return (smooth % 248 + noise(height, width) // 32).astype(np.uint8)


def test_every_small_size(check):
    check([noise(height, width) for height in range(1, 35) for width in range(1, 35)])


def test_a_ragged_batch_with_padded_rows(check):
    sizes = [(224, 224), (1, 1), (375, 500), (64, 128), (96, 128), (3, 2001), (1999, 5), (333, 217)]
    check([scene(*size) for size in sizes], gap=5)


def test_flat_images(check):
    colors = [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (0, 0, 255), (0, 255, 0)]
    check([np.full((side, 136, 3), color) for color in colors for side in (8, 97)])


def test_the_longest_codes_at_quality_100(check):
    y, x = np.indices((48, 80))
    checkers = [(y // side + x // side) % 2 for side in (1, 2, 4, 8, 16)]
    extremes = [each[..., None] * [255, 255, -255] + [0, 0, 255] for each in checkers]
    check([noise(200, 301), noise(64, 64) // 128 * 255, *extremes], quality=100)


def test_long_runs_of_zeros(check):
    waves = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8)
    one_frequency_to_a_block = 128 + 100 * np.outer(waves, waves)
    check([one_frequency_to_a_block[..., None].repeat(3, axis=-1)], quality=50)


def test_every_quality(check):
    for quality in range(1, 101):
        check([scene(40, 56), noise(23, 41)], quality)


def test_the_longest_sides(check):
    check([scene(1, 65500), scene(65500, 2)])
