"""What the steps should give, worked out by NumPy, SciPy, OpenCV and Pillow."""

import cv2
import numpy as np
from PIL import Image
from scipy import signal

PAD_MODES = {"reflect101": "reflect", "reflect1001": "symmetric", "clamp": "edge", "wrap": "wrap"}
SCIPY_MODES = {
    "reflect101": "mirror",
    "reflect1001": "reflect",
    "clamp": "nearest",
    "wrap": "wrap",
    "constant": "constant",
}
TYPES = ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32"]
RAGGED = [(1, 1), (1, 9), (7, 1), (2, 3), (16, 16), (37, 53), (70, 131)]


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, 256, shape, np.uint8)


def full_range(dtype):
    return (0, 1) if np.dtype(dtype).kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def typed_noise(dtype, *shape, seed=0):
    """Over all of an integer type's levels; floats lie between -100 and 100."""
    low, high = (-100, 100) if np.dtype(dtype).kind == "f" else full_range(dtype)
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(dtype)


def ragged(channels=3):
    """Images from one pixel up, odd widths included."""
    return [noise(*size, channels) for size in RAGGED]


def to_uint8(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def correlate(pixels, kernel, anchor=None, border="reflect101", fill=0):
    """The float64 sums over `[..., C]` pixels. `anchor` is in array order."""
    kernel = np.asarray(kernel, np.float64)
    anchor = [side // 2 for side in kernel.shape] if anchor is None else anchor
    margins = [(at, side - 1 - at) for at, side in zip(anchor, kernel.shape, strict=True)]
    sums = []
    for plane, value in zip(np.moveaxis(pixels, -1, 0), np.broadcast_to(fill, pixels.shape[-1]), strict=True):
        how = {"constant_values": value} if border == "constant" else {"mode": PAD_MODES[border]}
        sums.append(signal.correlate(np.pad(plane, margins, **how).astype(float), kernel, "valid", "direct"))
    return np.stack(sums, axis=-1)


def blur(pixels, extent, *args, **kwargs):
    return to_uint8(correlate(pixels, np.ones(extent), *args, **kwargs) / np.prod(extent))


def equalize(pixels):
    """One table for each channel of `[..., C]`."""
    planes = [cv2.equalizeHist(plane.reshape(-1, 1).copy()) for plane in np.moveaxis(pixels, -1, 0)]
    return np.stack(planes, axis=-1).reshape(pixels.shape)


def resize(pixels, width, height, method="bilinear"):
    """`[H, W, C]`, every channel alike."""
    planes = [Image.fromarray(plane.copy()) for plane in np.moveaxis(pixels, -1, 0)]
    return np.stack([resize_picture(plane, width, height, method) for plane in planes], axis=-1)


def resize_picture(picture, width, height, method):
    """One axis at a time in Pillow 13's order, which gives its bytes with any version of Pillow."""
    is_vertical_first = picture.height - height > max(0, 2 * (picture.width - width))
    between = (picture.width, height) if is_vertical_first else (width, picture.height)
    resampling = Image.Resampling[method.upper()]
    return picture.resize(between, resampling).resize((width, height), resampling)


def assert_rounds(result, exact, slack):
    """`result` is the nearest level to a value within `slack` of `exact`."""
    assert (result.dtype, result.shape) == (np.uint8, exact.shape)
    assert np.abs(result - np.clip(exact, 0, 255)).max() <= 0.5 + slack
