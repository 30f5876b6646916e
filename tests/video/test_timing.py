from fractions import Fraction

import pytest

from pixmill.engine.codecs.video.timing import Clock, ticks


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([0, 1, 5, 90], [0, 1, 5, 90]),
        ([7, None, None, 12], [7, 8, 9, 12]),
        ([0, 2, 3, 1, 5, 6, 4, 8], [0, 2, 3, 4, 5, 6, 7, 8]),
        ([100, 101, 0, 1, 9], [100, 101, 102, 103, 111]),
    ],
    ids=["sound", "missing", "shuffled", "joined"],
)
def test_time_runs_forward(stamps, times):
    clock, tick = Clock(), Fraction(1, 25)
    assert [clock.time(stamp if stamp is None else stamp * tick, tick) / tick for stamp in stamps] == times


def test_times_a_tick_apart_stay_apart():
    assert [ticks(n + Fraction(1, 2), Fraction(1)) for n in range(-1, 3)] == [0, 1, 2, 3]
