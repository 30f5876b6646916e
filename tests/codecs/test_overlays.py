"""Animations whose frames are drawn over one another."""

import struct
import zlib

import numpy as np
import pytest
from made_files import chunk, read, saved
from PIL import GifImagePlugin, Image

KEEP, CLEAR, RESTORE = range(3)
SIDE = 8


def random_overlays(rng, alphas):
    for number in range(6):
        left, top = rng.integers(0, SIDE, 2) if number else (0, 0)
        width, height = rng.integers(1, [SIDE - left + 1, SIDE - top + 1]) if number else (SIDE, SIDE)
        pixels = rng.integers(0, 256, (height, width, 4), np.uint8)
        pixels[..., 3] = rng.choice(alphas, (height, width))
        yield pixels, int(left), int(top), int(rng.integers(3)), bool(rng.integers(2))


def drawn_by_pillow(overlays):
    canvas = Image.new("RGBA", (SIDE, SIDE))
    for pixels, left, top, disposal, blends in overlays:
        before, image = canvas.copy(), Image.fromarray(pixels)
        (canvas.alpha_composite if blends else canvas.paste)(image, (left, top))
        yield np.array(canvas)
        if disposal == CLEAR:
            canvas.paste(Image.new("RGBA", image.size), (left, top))
        elif disposal == RESTORE:
            canvas = before


def visible(frames):
    frames = np.array(frames, float)
    return np.concatenate([frames[..., :3] * frames[..., 3:] / 255, frames[..., 3:]], axis=-1)


def apng(overlays, bits):
    data = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBB3x", SIDE, SIDE, bits, 6))
    data += chunk(b"acTL", struct.pack(">II", len(overlays), 0))
    for number, (pixels, left, top, disposal, blends) in enumerate(overlays):
        fields = max(2 * number - 1, 0), *pixels.shape[1::-1], left, top, 1, 10, disposal, blends
        rows = zlib.compress(b"".join(b"\0" + row.repeat(bits // 8).tobytes() for row in pixels))
        data += chunk(b"fcTL", struct.pack(">5I2H2B", *fields))
        data += chunk(b"fdAT", (2 * number).to_bytes(4) + rows) if number else chunk(b"IDAT", rows)
    return data + chunk(b"IEND", b"")


@pytest.mark.parametrize("bits", [8, 16])
def test_apng_is_blended_and_disposed_of(bits):
    for seed in range(30):
        overlays = list(random_overlays(np.random.default_rng(seed), [0, 90, 200, 255]))
        frames = read(apng(overlays, bits), depth=8).pixels
        assert np.abs(visible(frames) - visible(list(drawn_by_pillow(overlays)))).max() <= 2


def gif(overlays):
    data = struct.pack("<6sHH3x", b"GIF89a", SIDE, SIDE)
    for pixels, left, top, disposal, _ in overlays:
        indices = np.arange(pixels[..., 0].size, dtype=np.uint8).reshape(pixels.shape[:2])
        image = Image.fromarray(np.where(pixels[..., 3], indices, np.uint8(255)))
        image.putpalette(pixels[..., :3].tobytes().ljust(768, b"\0"))
        # 0 says nothing, which is to keep it, whatever the frame before said.
        settings = {"transparency": 255, "disposal": (0, 2, 3)[disposal], "include_color_table": True}
        data += b"".join(GifImagePlugin.getdata(image, (left, top), **settings))
    return data + b";"


def test_gif_is_disposed_of():
    for seed in range(30):
        overlays = [(*each[:4], True) for each in random_overlays(np.random.default_rng(seed), [0, 255, 255])]
        frames = read(gif(overlays), color="rgba").pixels
        assert np.array_equal(visible(frames), visible(list(drawn_by_pillow(overlays))))


def test_a_webp_is_transparent_where_no_frame_covers_it():
    frames = np.zeros((3, 16, 16, 4), np.uint8)
    for number, frame in enumerate(frames):
        frame[4 * number : 4 * number + 4, 2:8] = 255, 40 * number, 0, 255
    assert np.array_equal(read(saved(list(frames), "WEBP", lossless=True)).pixels, frames)
    assert np.array_equal(read(saved(list(frames[..., :3]), "WEBP", lossless=True)).pixels, frames[..., :3])
