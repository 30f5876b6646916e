"""The whole numbers that stand for a kernel's weights."""

import math
from functools import reduce

import numpy as np
import pytest
from chains import random_kernel

from pixmill.kernels import weights


def real_weights(kernel):
    return reduce(np.multiply, (taps.weights / taps.divisor for taps in kernel.passes))


@pytest.mark.parametrize(
    ("values", "divisor"),
    [([[0, -1, 0], [-1, 5, -1]], 1), ([[0.25, 0.125, -1.5]], 1), ([[1, 2, 4]], 7), ([[-1, -2, -4]], -7)],
)
def test_whole_numbers_and_binary_fractions_stay_exact(values, divisor):
    kernel = weights.fixed_point(np.array([values]), divisor)
    assert kernel.is_exact
    assert np.array_equal(real_weights(kernel), np.array([values]) / divisor)


@pytest.mark.parametrize(("side", "passes"), [(3, 1), (5, 2), (7, 2)])
def test_separable_kernels_are_split_where_that_is_less_work(side, passes):
    line = np.array([math.comb(side - 1, k) for k in range(side)])
    whole = np.outer(line, line)[None]
    kernel = weights.fixed_point(whole, whole.sum())
    assert len(kernel.passes) == passes
    assert np.array_equal(kernel.merged().passes[0].weights, whole)


def test_weights_beyond_32_bit_sums_stay_float():
    [taps] = weights.fixed_point(np.array([[[1e9, -1e9]]])).passes
    assert taps.is_float


def test_random_kernels_are_close_and_overflow_nothing():
    rng = np.random.default_rng(0)
    for _ in range(400):
        given = random_kernel(rng, (rng.choice([1, 1, 3]), *rng.integers(1, 20, 2)))
        kernel = weights.fixed_point(given)
        assert kernel.extent == given.shape
        assert 255 * np.abs(real_weights(kernel) - given).sum() <= (
            1 / 32 if len(kernel.passes) == 1 else 1 / 8
        )
        if kernel.passes[0].is_float:
            continue
        largest = 255
        for taps in kernel.passes:
            assert largest * taps.gain < 2**31
            largest = math.ceil(largest * taps.gain / taps.divisor)
            assert kernel.is_exact or taps is kernel.passes[-1] or largest < 2**15
