"""Whether two inputs are one: a close look, at which every part of them must agree."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...kernels.geometry import Array
from .signatures import luma_of

PORTRAIT = 512
"""The longest side that is looked at."""
_WINDOW = 8
_LEAST_SIDE, _FRAME_SIDE = 64, 64
_MOST_GAIN, _MOST_OFFSET = 1.33, 56
_NEAR_WHITE, _SATURATED, _CLEAR_CONTRAST = 235, 250, 48
_SPOT_WINDOWS, _LEAST_SPOT, _SPOT_RATIO = 12, 0.05, 3


class Likeness(IntEnum):
    DIFFERENT = 0
    ALIKE = 1
    """The same but for a spot, as frames from a fixed camera are. Both stay, and they share a split."""
    COPIES = 2


class Portrait(NamedTuple):
    views: list[Array]
    """uint8 `[N, H, W, 3]`, from `views_of`."""
    size: tuple[int, int]
    """The input's own width and height."""


def likeness(first: Portrait, second: Portrait) -> Likeness:
    """Copies differ in size, compression, a mirror and brightness alone."""
    if len(first.views[0]) > 1 or len(second.views[0]) > 1:
        return Likeness.ALIKE if _are_frames_alike(first, second) else Likeness.DIFFERENT
    is_resized = first.size != second.size
    size = [_compared_side(min(sides), is_resized) for sides in zip(first.size, second.size, strict=True)]
    views = [(ours[0], theirs[0]) for ours, theirs in zip(first.views, second.views, strict=False)]
    for ours, theirs in views:
        if not _are_alike(_shrunk(ours, *size), _shrunk(theirs, *size), is_resized):
            return Likeness.DIFFERENT
    return Likeness.ALIKE if not is_resized and _differ_in_a_spot(*views[-1]) else Likeness.COPIES


def _are_frames_alike(first: Portrait, second: Portrait) -> bool:
    """Small and grey, since video codecs blur more than JPEG does, and converters shift colours."""
    halves = (min(sides) // 2 for sides in zip(first.size, second.size, strict=True))
    size = [min(max(half // _WINDOW, 1) * _WINDOW, _FRAME_SIDE) for half in halves]
    ours, theirs = (
        [_shrunk(luma_of(frame), *size)[..., None].repeat(3, axis=-1) for frame in each.views[-1]]
        for each in (first, second)
    )
    if len(ours) != len(theirs):
        return False
    pairs = list(zip(ours, theirs, strict=True))
    # The frames of a fade, or the empty slices of a scan, count only if there are no others.
    clear = [pair for pair in pairs if max(map(np.ptp, pair)) >= _CLEAR_CONTRAST]
    return all(_are_alike(*pair, is_resized=True) for pair in clear or pairs)


def _differ_in_a_spot(first: Array, second: Array) -> bool:
    """Compression and noise touch all of a picture's detail. A digit or a far object touches one place."""
    height, width = (side // _WINDOW * _WINDOW for side in first.shape[:2])
    if height * width < _LEAST_SIDE**2:
        return False
    luma, other = luma_of(first), luma_of(second)
    ours, *theirs = (_windows(each[:height, :width]) for each in (luma, other, other[:, ::-1]))
    errors = min((ours - each for each in theirs), key=np.var)
    if abs(errors.mean()) > 1:  # a change of brightness cuts off highlights, which are spots too
        return False
    spreads = np.stack([ours.std(axis=-1), (ours - errors).std(axis=-1)])
    strengths = np.sqrt(np.square(errors).mean(axis=-1)) / (spreads.max(axis=0) + 16)
    usual = np.sort(strengths)[-max(_SPOT_WINDOWS, len(strengths) // 64)]
    if (is_detailed := spreads.min(axis=0) > 8).any():  # an icon's detail may be no larger than a spot
        usual = max(usual, np.quantile(strengths[is_detailed], 0.75))
    return bool(strengths.max() > max(_LEAST_SPOT, _SPOT_RATIO * usual))


def _are_alike(first: Array, second: Array, is_resized: bool) -> bool:
    dark, bright = sorted((first, second), key=np.sum)
    luma = luma_of(bright).astype(np.float32)
    dark = min(dark, dark[:, ::-1], key=lambda each: np.var(luma_of(each) - luma))
    return any(_agree(dark, bright, tones, is_resized) for tones in _brightenings(dark, bright))


def _compared_side(side: int, is_resized: bool) -> int:
    """A little under the smaller picture's, where filters and compression matter less."""
    side = min(max(side * 3 // 4 if is_resized else side // 2, min(side, _LEAST_SIDE)), PORTRAIT)
    return max(side // _WINDOW, 1) * _WINDOW


def _shrunk(pixels: Array, width: int, height: int) -> Array:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def _brightenings(dark: Array, bright: Array) -> list[Array]:
    """As tables of levels: the gain, and the offset, that best take one to the other."""
    levels = np.arange(256)
    ours, theirs = (each[::2, ::2].ravel() for each in (dark, bright))
    is_free = (ours > 16) & (theirs < _NEAR_WHITE)
    if not is_free.any() or _is_plain_on_white(dark):
        return [levels.astype(np.uint8)]
    ours, theirs = ours[is_free].astype(np.float32), theirs[is_free].astype(np.float32)
    gain = np.clip(np.median(theirs / ours), 1, _MOST_GAIN)
    offset = np.clip(np.median(theirs - ours), 0, _MOST_OFFSET)
    tables = [levels * gain, levels + offset] if offset else [levels * gain]
    return [np.rint(each).clip(0, 255).astype(np.uint8) for each in tables]


def _is_plain_on_white(pixels: Array) -> bool:
    """A thing of one flat tone. Brighter, it is as likely the same thing in another shade."""
    windows = _windows(luma_of(pixels))
    inside = windows[windows.max(axis=-1) < _NEAR_WHITE]
    if not len(inside) or (windows.min(axis=-1) >= 250).mean() < 0.1:
        return False
    return bool((abs(inside - np.median(inside)) <= 1).mean() > 0.7)


def _agree(dark: Array, bright: Array, tones: Array, is_resized: bool) -> bool:
    toned = tones[dark]
    before, after, seen = (_windows(luma_of(each)) for each in (dark, toned, bright))
    spread = np.maximum(after.std(axis=-1), seen.std(axis=-1))
    noise = min(3.5, 0.15 * float(seen.std()))

    # What went past white was cut off before the picture was shrunk, so there it gained less.
    rise = after.mean(axis=-1) - before.mean(axis=-1)
    is_cut = _windows(np.maximum(np.maximum(toned[..., 0], toned[..., 1]), toned[..., 2])).max(axis=-1) >= 200
    shortfall = rise * is_cut

    misfit = np.minimum(_misfit(after, seen), np.where(is_cut, _misfit(before, seen), np.inf))
    if (misfit > noise + spread * (0.2 if is_resized else 0.1) + 0.2 * shortfall).any():
        return False
    if np.square(misfit).mean() > 0.1 * seen.var():
        return False
    for channel in range(3):
        low, high, level = (_windows(each[..., channel]) for each in (dark, toned, bright))
        # JPEG's coarse colours overshoot in a saturated channel, which cuts them off.
        is_vivid = ((np.maximum(high, level) >= _SATURATED) & (seen < _NEAR_WHITE)).any(axis=-1)
        slack = 1.8 * noise + np.where(is_vivid, 0.5, 0.3) * np.maximum(level.std(axis=-1), spread)
        low, high, level = (each.mean(axis=-1) for each in (low, high, level))
        low = np.where(is_cut & (spread > noise), low, high)
        if ((level < low - slack) | (level > high + slack)).any():
            return False
    return True


def _windows(plane: Array) -> Array:
    """`[N, values]`."""
    height, width = plane.shape
    tiles = plane.reshape(height // _WINDOW, _WINDOW, width // _WINDOW, _WINDOW).swapaxes(1, 2)
    return tiles.reshape(-1, _WINDOW * _WINDOW).astype(np.float32)


def _misfit(ours: Array, theirs: Array) -> Array:
    """What is left in each window, as a root mean square, when its level and contrast are made to fit."""
    ours, theirs = (each - each.mean(axis=-1, keepdims=True) for each in (ours, theirs))
    own, shared, other = (
        np.einsum("nv,nv->n", *each) for each in ((ours, ours), (ours, theirs), (theirs,) * 2)
    )
    slope = (shared / (own + 1)).clip(0.75, 1.33)
    return np.asarray(np.sqrt((other - 2 * slope * shared + slope**2 * own).clip(0) / _WINDOW**2))
