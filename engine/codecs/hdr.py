"""PQ and HLG (ITU-R BT.2100), tone-mapped to sRGB by the curve of ITU-R BT.2390."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import ColorTable
from .color_tables import Levels, grid_table
from .primaries import BT2020, CHROMATICITIES, to_srgb, to_xyz

PQ, HLG = 16, 18
"""As ITU-T H.273 numbers transfer functions."""
REFERENCE_WHITE, USUAL_PEAK, _PQ_PEAK = 203, 1000, 10_000
"""In nits. sRGB's white stands for the first."""

_NODES = 65
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
_A, _B, _C = 0.17883277, 0.28466892, 0.55991073
_HLG_GAMMA = 1.2
"""Of a display of the usual peak."""


class Hdr(NamedTuple):
    transfer: int
    primaries: int
    peak: float | None = None
    """In nits, if the file states it."""


@lru_cache(maxsize=8)
def tone_table(
    transfer: int, primaries: int, peak: float | None = None, given: Any = np.uint16, wanted: Any = np.uint8
) -> ColorTable:
    """For `recolored`: from full-range RGB of the type `given` to sRGB of the type `wanted`.

    Unknown primaries are BT.2020's. `peak` is the content's, in nits; HLG has none of its own.
    """
    primaries = primaries if primaries in CHROMATICITIES else BT2020
    top = min(max(peak, REFERENCE_WHITE), _PQ_PEAK) if peak and transfer == PQ else USUAL_PEAK

    def light(linear: Array) -> Array:
        nits = top * linear
        if transfer == HLG:
            nits *= (linear @ to_xyz(primaries)[1])[..., None] ** (_HLG_GAMMA - 1)
        # All channels are dimmed as the brightest is, which keeps the hue.
        brightest = np.maximum(nits.max(axis=-1, keepdims=True), 1e-6)
        gain = _rolled_off(brightest, top) / brightest / REFERENCE_WHITE
        return np.asarray(nits * gain @ to_srgb(primaries).T)

    signals = Levels.of(given).signals()
    linear = _pq_nits(signals) / top if transfer == PQ else _hlg_scene(signals)
    nodes = np.linspace(0, 1, _NODES) ** 3  # spaced about as the eye tells light apart
    return grid_table(nodes, np.interp(linear, nodes, range(_NODES)), light, Levels.of(wanted))


def _rolled_off(nits: Array, peak: float) -> Array:
    """Light stays as it is up to a knee, from where a spline brings `peak` down to sRGB's white."""
    if peak <= REFERENCE_WHITE:
        return nits
    scale = _pq_signal(peak)
    signal, white = _pq_signal(nits) / scale, _pq_signal(REFERENCE_WHITE) / scale
    knee = 1.5 * white - 0.5
    t = (signal - knee) / (1 - knee)
    spline = knee + (t**3 - 2 * t**2 + t) * (1 - knee) + (3 * t**2 - 2 * t**3) * (white - knee)
    return _pq_nits(np.where(signal < knee, signal, spline) * scale)


def _pq_nits(signal: Array) -> Array:
    power = signal ** (1 / _M2)
    return np.asarray(_PQ_PEAK * (np.maximum(power - _C1, 0) / (_C2 - _C3 * power)) ** (1 / _M1))


def _pq_signal(nits: Array | float) -> Array:
    power = (nits / _PQ_PEAK) ** _M1
    return np.asarray(((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2)


def _hlg_scene(signal: Array) -> Array:
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - _C) / _A) + _B) / 12)
