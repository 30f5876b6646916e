from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

from pixmill.engine.sinks.tally import added, tallies_of
from pixmill.kernels.levels import PIXEL_TYPES


def random_plane(random, dtype, side):
    if dtype.kind == "f":
        return (random.normal(random.normal(0, 50), random.choice([0, 0.01, 9]), (side, side, 2))).astype(
            dtype
        )
    ends = np.sort(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 2))
    return random.integers(*ends, (side, side, 2), dtype, endpoint=True)


@pytest.mark.parametrize("dtype", PIXEL_TYPES, ids=str)
def test_tallies_agree_with_numpy_in_any_order(dtype):
    random = np.random.default_rng(0)
    planes = [random_plane(random, dtype, side) for side in (1, 7, 20, 260, 3)]
    nodata = planes[2][0, 0, 0].item()
    parts = [tallies_of(plane, [nodata, None]) for plane in planes]
    wholes = [reduce(added, [parts[n] for n in random.permutation(5)]) for _ in range(4)]
    everything = np.concatenate([plane.reshape(-1, 2) for plane in planes]).astype(float).T
    for channel, values in enumerate([everything[0][everything[0] != nodata], everything[1]]):
        tallies = [whole[channel] for whole in wholes]
        assert len({(each.total, each.squares, each.bins.power) for each in tallies}) == 1
        for each in tallies:
            assert (each.mean, each.std) == pytest.approx((values.mean(), values.std()), rel=1e-12)
            assert (each.least, each.most) == (values.min(), values.max())
            assert (each.count, each.missing) == (len(values), everything.shape[1] - len(values))
            assert np.array_equal(each.bins.counts, np.histogram(values, each.bins.edges)[0])
        if dtype.kind != "f" and dtype.itemsize <= 2:
            assert tallies[0].squares == Fraction(int((values.astype(np.int64) ** 2).sum()))
