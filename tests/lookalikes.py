"""Seeded pictures that are easily mistaken for each other, and the changes that make a copy."""

import io
import string
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

PHOTOGRAPHS = "astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry", "camera", "coins", "brick"
PHOTOGRAPHS += "grass", "gravel", "hubble_deep_field", "retina"


@cache
def _photograph(name):
    from skimage import data

    return Image.fromarray(getattr(data, name)()).convert("RGB")


def view(random, size=(400, 300)):
    """A part of one of twelve photographs, zoomed and turned. Many overlap, as shots of one scene do."""
    whole = _photograph(random.choice(PHOTOGRAPHS))
    reach = min(whole.size) * random.uniform(0.25, 0.49)
    x, y = (random.uniform(reach, side - reach) for side in whole.size)
    turn = np.exp(1j * random.uniform(0, 2 * np.pi)) * 2 * reach / np.hypot(*size)
    corner = x + 1j * y - turn * complex(*size) / 2
    terms = turn.real, -turn.imag, corner.real, turn.imag, turn.real, corner.imag
    return whole.transform(size, Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR)


@cache
def _letters():
    font, cells = ImageFont.load_default(13), []
    for letter in string.ascii_lowercase + " " * 5:
        cell = Image.new("L", (8, 18), 255)
        ImageDraw.Draw(cell).text((4, 13), letter, 20, font, anchor="ms")
        cells.append(np.asarray(cell))
    return np.array(cells)


def typed(letters):
    """A page with the `[lines, columns]` letters, each a number below 31."""
    lines, columns = letters.shape
    text = _letters()[letters].swapaxes(1, 2).reshape(lines * 18, columns * 8)
    return Image.fromarray(np.pad(text, 48, constant_values=255)).convert("RGB")


def page(random):
    """All have one layout, and full lines."""
    return typed(random.integers(31, size=(40, 64)))


def product(random):
    """One of three shapes in the middle of a white ground, in a shaded colour, with a small label."""
    picture = Image.new("RGB", (400, 400), "white")
    draw, shape, colour = ImageDraw.Draw(picture), random.integers(3), tuple(random.integers(0, 230, 3))
    if shape == 0:
        draw.ellipse((110, 110, 290, 290), colour)
    else:
        draw.rounded_rectangle((145, 110 + 40 * shape, 255, 330), 20, colour)
        draw.rectangle((185, 70 + 40 * shape, 215, 110 + 40 * shape), "black")
    pixels, light = np.asarray(picture), np.cos((np.arange(400)[:, None] - 180) / 110)
    picture = Image.fromarray(np.where(pixels < 255, pixels * light, pixels).astype(np.uint8))
    picture.paste(typed(random.integers(26, size=(2, 8))).crop((44, 44, 116, 88)), (164, 205))
    return picture


def encoded(picture, quality):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


KINDS = {"views of photographs": view, "pages of text": page, "products on white": product}
CHANGES = {
    "quality 50": lambda picture: encoded(picture, 50),
    "0.4 of the size": lambda picture: ImageOps.scale(picture, 0.4),
    "mirrored": ImageOps.mirror,
    "20% brighter": lambda picture: ImageEnhance.Brightness(picture).enhance(1.2),
    "20% darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.8),
}
