"""Both devices' kernels for colour tables, against the formula."""

import numpy as np
import pytest
from chains import assert_same
from random_ops import layout, random_job, recolor, run_plan, window


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_the_kernels_equal_the_formula(device, dtype):
    for seed in range(40):
        makers, side = [recolor, recolor, window, layout], 300 if seed % 10 == 0 else 24
        job = random_job(seed, makers, side, most_ops=3, dtype=np.dtype(dtype))
        assert_same(run_plan(job.plan(), job.samples, device), job.by_formula(), f"seed {seed}")
