"""The colour primaries that ITU-T H.273 numbers, as video, AVIF, HEIC and PNG's cICP state them."""

import numpy as np

from ...kernels.geometry import Array

BT709, BT2020 = 1, 9
D50 = 0.9642, 1.0, 0.8249
"""XYZ of the white that ICC profiles are relative to."""

_D65, _C, _DCI = (0.3127, 0.3290), (0.310, 0.316), (0.314, 0.351)
_SMPTE_C = (0.630, 0.340), (0.310, 0.595), (0.155, 0.070)
_P3 = (0.680, 0.320), (0.265, 0.690), (0.150, 0.060)
CHROMATICITIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65),
    4: ((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), _C),
    5: ((0.64, 0.33), (0.29, 0.60), (0.15, 0.06), _D65),
    6: (*_SMPTE_C, _D65),
    7: (*_SMPTE_C, _D65),
    8: ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049), _C),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65),
    11: (*_P3, _DCI),
    12: (*_P3, _D65),
    22: ((0.630, 0.340), (0.295, 0.605), (0.155, 0.077), _D65),
}
"""x and y of red, green, blue and white."""
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def to_xyz(primaries: int) -> Array:
    """The matrix from linear RGB to XYZ."""
    x, y = np.transpose(CHROMATICITIES[primaries])
    xyz = np.stack([x, y, 1 - x - y]) / y
    return np.asarray(xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3]))


def adaptation(primaries: int) -> Array:
    """The matrix from XYZ under their white to XYZ under D50."""
    gains = _BRADFORD @ D50 / (_BRADFORD @ to_xyz(primaries).sum(axis=1))
    return np.asarray(np.linalg.solve(_BRADFORD, gains[:, None] * _BRADFORD))


def colorants(primaries: int) -> Array:
    """The matrix from linear RGB to XYZ under D50."""
    return np.asarray(adaptation(primaries) @ to_xyz(primaries))


def to_srgb(primaries: int) -> Array:
    """The matrix from linear RGB to linear sRGB."""
    return np.asarray(np.linalg.solve(colorants(BT709), colorants(primaries)))
