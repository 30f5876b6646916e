"""What an ICC profile means, as Little CMS tells it. A damaged profile means nothing."""

from functools import cache, lru_cache, partial

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import ColorTable
from .color_tables import Levels, ToLight, additive_table, grid_table, srgb_light, srgb_signal
from .primaries import BT709, CHROMATICITIES

_NODES = 33
_PROBE = np.concatenate([np.indices((6, 6, 6)).reshape(3, -1).T / 5, np.linspace([0, 0, 0], [1, 1, 1], 52)])
"""Colours by which a profile is judged. White comes last."""
_SAME_SIGNAL, _SAME_LIGHT = 1.5 / 255, 0.003
"""The variants of sRGB differ by so much in their curves, and by this share in their primaries."""


@lru_cache(maxsize=256)
def differs_from_srgb(icc: bytes) -> bool:
    """Whether a grey or RGB profile is sound, and changes how pixels look."""
    from imagecodecs import CmsError

    signals = _PROBE[:, [0, 0, 0]] if is_grey(icc) else _PROBE
    try:
        light = to_light(icc, signals)
    except CmsError:
        return False
    if not np.isfinite(light).all() or (light[-1] - light[0]).min() < 0.1:
        return False
    expected = srgb_light(signals)
    is_same = np.abs(srgb_signal(light) - signals) <= _SAME_SIGNAL
    is_same |= np.abs(light - expected) <= _SAME_LIGHT * expected.max(axis=1, keepdims=True)
    return not is_same.all()


@lru_cache(maxsize=16)
def profile_table(icc: bytes, levels: Levels) -> ColorTable:
    """For a profile that `differs_from_srgb`. That of a grey one also takes its grey as RGB."""
    light, signals = partial(to_light, icc), levels.signals()
    if _is_additive(light):
        return additive_table(_shares(light, np.tile(signals[:, None], 3)), levels)
    # Within a cell, levels are spaced as their light is, which leaves little to interpolate.
    nodes = np.linspace(0, 1, _NODES)
    ramp = np.maximum.accumulate(light(np.tile(signals[:, None], 3))[:, 1]) + 1e-3 * signals
    positions = np.interp(ramp, np.interp(nodes, signals, ramp), range(_NODES))
    return grid_table(nodes, positions, light, levels)


def to_light(icc: bytes, signals: Array) -> Array:
    """`[..., 3]` signals as linear sRGB, by the perceptual intent, as viewers take them."""
    from imagecodecs import cms_transform

    given = np.ascontiguousarray(signals, np.float32).reshape(1, -1, 3)
    transform = partial(cms_transform, outcolorspace="rgb", outdtype=np.float32, intent=0)
    if is_grey(icc):
        light = transform(given.reshape(1, -1), icc, _linear_srgb(), colorspace="gray")[..., 1]
    else:
        light = transform(given, icc, _linear_srgb(), colorspace="rgb")
    return np.asarray(light, np.float64).reshape(signals.shape)


def is_grey(icc: bytes) -> bool:
    return icc[16:20] == b"GRAY"


def _shares(light: ToLight, signals: Array) -> Array:
    """What each channel of `[N, 3]` signals adds by itself, with a third of black's light: `[3, N, 3]`."""
    return np.asarray(light(np.eye(3)[:, None] * signals) - light(np.zeros(3)) * 2 / 3)


def _is_additive(light: ToLight) -> bool:
    return np.allclose(_shares(light, _PROBE).sum(axis=0), light(_PROBE), rtol=0, atol=1e-5)


@cache
def _linear_srgb() -> bytes:
    """Its straight curves let light beyond the gamut through."""
    from imagecodecs import cms_profile

    *primaries, white = ((x, y, 1) for x, y in CHROMATICITIES[BT709])
    return bytes(cms_profile("rgb", whitepoint=white, primaries=np.ravel(primaries).tolist(), gamma=1.0))
