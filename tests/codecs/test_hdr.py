"""Tone mapping, against the formulas of BT.2100 and BT.2390 and the matrix of BT.2087."""

import numpy as np
import pytest

from pixmill.engine.codecs.color_tables import recolored
from pixmill.engine.codecs.hdr import HLG, PQ, tone_table

BT709_TO_BT2020 = np.array(
    [[0.627404, 0.329283, 0.043313], [0.069097, 0.919540, 0.011362], [0.016391, 0.088013, 0.895595]]
)


def pq(nits):
    y = (np.asarray(nits, float) / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y)) ** 78.84375


def pq_nits(signal):
    e = signal ** (1 / 78.84375)
    return 10000 * (np.maximum(e - 0.8359375, 0) / (18.8515625 - 18.6875 * e)) ** (1 / 0.1593017578125)


def hlg_nits(signal):
    scene = np.where(
        signal > 0.5, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12, signal**2 / 3
    )
    return 1000 * scene * (scene @ [0.2627, 0.6780, 0.0593])[..., None] ** 0.2


def shown(nits, peak):
    """sRGB levels from 0 to 255."""
    nits = nits.clip(1e-9, peak)
    most = nits.max(axis=-1, keepdims=True)
    e, top = pq(most) / pq(peak), pq(203) / pq(peak)
    ks = 1.5 * top - 0.5
    t = (e - ks) / (1 - ks)
    p = (2 * t**3 - 3 * t**2 + 1) * ks + (t**3 - 2 * t**2 + t) * (1 - ks) + (-2 * t**3 + 3 * t**2) * top
    light = nits / most * pq_nits(np.where(e < ks, e, p) * pq(peak)) / 203
    light = (light @ np.linalg.inv(BT709_TO_BT2020).T).clip(0, 1)
    return 255 * np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)


def grey(signal):
    return np.full((1, 3), round(float(signal) * 65535), np.uint16)


@pytest.mark.parametrize(("transfer", "peak"), [(PQ, None), (PQ, 400), (PQ, 4000), (PQ, 10000), (HLG, None)])
def test_the_table_follows_the_formulas(transfer, peak):
    random = np.random.default_rng(0)
    levels = (random.random((50_000, 1)) * 65535 * random.uniform(0.7, 1, (50_000, 3))).astype(np.uint16)
    expected = shown((pq_nits if transfer == PQ else hlg_nits)(levels / 65535), peak or 1000)
    errors = np.abs(recolored(levels, tone_table(transfer, 9, peak)) - expected)
    assert np.quantile(errors, 0.999) < 1
    assert errors.max() < (3.5 if peak == 10000 else 2)
    deep = recolored(levels, tone_table(transfer, 9, peak, wanted=np.uint16))
    assert np.abs(deep / 257 - expected).mean() < 0.1


@pytest.mark.parametrize("peak", [None, 0, 100, 203, 1000, 10000, 65535])
def test_reference_white_is_bright_and_black_is_black(peak):
    table = tone_table(PQ, 2, peak)
    assert recolored(grey(pq(203)), table).min() >= 180
    assert recolored(grey(0), table).max() == 0
    assert recolored(grey(1), table).min() == 255


def test_both_curves_agree_on_reference_white():
    by_hlg, by_pq = recolored(grey(0.75), tone_table(HLG, 9)), recolored(grey(pq(203)), tone_table(PQ, 9))
    assert by_hlg.tolist() == by_pq.tolist() == [[229] * 3]


def test_alpha_is_only_scaled():
    pixels = np.array([[30000, 30000, 30000, 257 * 77]], np.uint16)
    assert recolored(pixels, tone_table(PQ, 9))[0, 3] == 77
