"""ICC profiles put together by hand, and what Little CMS makes of them through Pillow."""

import io
import struct

import numpy as np
from PIL import Image, ImageCms

D50 = 0.9642, 1, 0.8249
SRGB_COLORANTS = (0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410)
P3_COLORANTS = (0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)
ADOBE_COLORANTS = (0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)


def fixed(*values):
    return b"".join(struct.pack(">i", round(65536 * value)) for value in values)


def assembled(kind, space, connection, tags):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(*D50), **tags}
    index, body = len(tags).to_bytes(4), b""
    for name, content in tags.items():
        index += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    head = (128 + len(index + body)).to_bytes(4) + b"\0\0\0\0\2\x40\0\0" + kind + space + connection
    return (head + bytes(12) + b"acsp" + bytes(28) + fixed(*D50)).ljust(128, b"\0") + index + body


def gamma(power):
    return b"curv\0\0\0\0\0\0\0\1" + round(256 * power).to_bytes(2)


def sampled_srgb(points):
    x = np.linspace(0, 1, points)
    light = np.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92)
    return b"curv\0\0\0\0" + points.to_bytes(4) + np.rint(light * 65535).astype(">u2").tobytes()


SRGB_CURVE = b"para\0\0\0\0\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def matrix_profile(colorants, curve):
    tags = {}
    for letter, xyz in zip((b"r", b"g", b"b"), colorants, strict=True):
        tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + fixed(*xyz), letter + b"TRC": curve}
    return assembled(b"mntr", b"RGB ", b"XYZ ", tags)


def table_profile(space, nodes, to_xyz):
    """With one table of 16 bits, from `[..., inputs]` in 0..1 to XYZ."""
    inputs = len(space.strip())
    grid = to_xyz(np.moveaxis(np.indices([nodes] * inputs), 0, -1) / (nodes - 1))
    table = b"mft2\0\0\0\0" + bytes([inputs, 3, nodes, 0]) + fixed(*np.eye(3).flat) + b"\0\2\0\2"
    table += (
        b"\0\0\xff\xff" * inputs + np.rint(grid.clip(0) * 32768).astype(">u2").tobytes() + b"\0\0\xff\xff" * 3
    )
    return assembled(b"scnr" if inputs == 3 else b"prtr", space, b"XYZ ", {b"A2B0": table})


P3 = matrix_profile(P3_COLORANTS, SRGB_CURVE)
ADOBE = matrix_profile(ADOBE_COLORANTS, gamma(2.2))
GREY = assembled(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": gamma(1.8)})
SCANNER = table_profile(
    b"RGB ", 33, lambda rgb: (0.9 * rgb + 0.1 * rgb.mean(axis=-1, keepdims=True)) ** 2 @ ADOBE_COLORANTS
)
PRESS = table_profile(
    b"CMYK", 5, lambda inks: ((1 - 0.8 * inks[..., :3]) * (1 - inks[..., 3:])) ** 2 @ SRGB_COLORANTS
)


def by_little_cms(pixels, icc, flags=ImageCms.Flags.NOOPTIMIZE):
    """uint8 `[H, W, C]` as sRGB. Unoptimised, it takes no short cuts."""
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[pixels.shape[2]]
    image = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    srgb = ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(icc), srgb, outputMode="RGB", flags=flags))


def largest_error(got, wanted):
    assert got.shape == wanted.shape
    return np.abs(got.astype(float) - wanted).max()
