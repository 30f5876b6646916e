"""An operation needs only its class and its formula to run on the CPU, among the others."""

from dataclasses import dataclass

import numpy as np
import pytest
from chains import assert_same
from oracles import noise
from random_ops import MAKERS, Job, random_job, run_plan

from pixmill.kernels.geometry import Part, Region
from pixmill.kernels.ops import Op, Window
from pixmill.kernels.ops.base import InPlace, scaled_and_shifted


@dataclass(frozen=True)
class Gray(InPlace):
    def formula(self, sample, row):
        return (sample.sum(axis=-1, keepdims=True) // sample.shape[-1]).astype(np.uint8)

    def result(self, given):
        return given._replace(channels=1)

    def reads(self, region, source_size):
        return region


@dataclass(frozen=True, eq=False)
class Enlarge(Op):
    """Repeats each pixel, by a factor of each sample's own."""

    factors: np.ndarray

    def formula(self, sample, row):
        return sample.repeat(self.factors[row, 1], axis=1).repeat(self.factors[row, 2], axis=2)

    def result(self, given):
        return given._replace(sizes=given.sizes * self.factors)

    def reads(self, region, source_size):
        return Region(region.start // self.factors, -(-region.stop // self.factors))

    def transform(self, sizes):
        return scaled_and_shifted(self.factors, np.zeros_like(sizes))

    def picks(self, row, axis, length):
        return np.arange(length).repeat(self.factors[row, axis])

    def take(self, rows):
        return Enlarge(self.factors[rows])


def gray(rng, form, is_last):
    return Gray()


def enlarge(rng, form, is_last):
    return Enlarge(rng.integers(1, (2, 3, 4), form.sizes.shape))


def test_new_operations_run_among_the_others():
    for seed in range(150):
        job = random_job(seed, [*MAKERS, *[gray, enlarge] * 3], longest_side=12)
        assert_same(run_plan(job.plan(), job.samples, "cpu"), job.by_formula(), f"seed {seed}")


def test_one_is_a_pass_that_reads_only_what_is_needed():
    crop = Window(np.array([[0, 2, 3]]), np.array([[1, 4, 4]]), np.ones((1, 3), bool))
    first, second = Job([Gray(), Gray(), crop], [noise(1, 9, 9, 3)]).plan()
    assert (first.operation, first.channels, second.operation) == (Gray(), 1, Gray())
    assert (first.reads.start.tolist(), first.reads.stop.tolist()) == ([[0, 2, 3]], [[1, 6, 7]])


def test_one_that_moves_nothing_is_given_only_the_frames_that_are_needed():
    frames, size = noise(2, 4, 5, 3), np.array([1 << 40, 4, 5])
    region = Region(np.array([700, 0, 0]), np.array([702, 4, 5]))
    np.testing.assert_array_equal(
        Gray().on_cpu(Part(frames, region.start), size, region, 0), Gray().formula(frames, 0)
    )


def test_one_without_a_formula_cannot_be_made():
    class Vague(InPlace):
        result, reads = Gray.result, Gray.reads

    with pytest.raises(TypeError, match="formula"):
        Vague()


def test_a_formula_that_differs_from_its_result_is_an_error():
    class Unrounded(Gray):
        def formula(self, sample, row):
            return sample.mean(axis=-1, keepdims=True)

    job = Job([Unrounded()], [noise(1, 4, 4, 3)])
    with pytest.raises(TypeError, match="formula of Unrounded"):
        run_plan(job.plan(), job.samples, "cpu")


@pytest.mark.parametrize("stranger", ["blur:3", None, Gray])
def test_what_is_no_op_is_an_error(stranger):
    with pytest.raises(TypeError, match="only an Op"):
        Job([Gray(), stranger], [noise(1, 4, 4, 3)]).plan()
