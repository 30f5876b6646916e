"""The CUDA kernels give the CPU's bytes."""

import re
from dataclasses import replace

import numpy as np
import pytest
from chains import assert_same, random_case
from dry_gpu import TURING
from kernel_cases import CASES
from oracles import noise
from random_ops import Job, random_deep_job, random_job, run_plan
from random_tones import random_tone_job

from pixmill.engine import Pipeline
from pixmill.kernels import cpu
from pixmill.kernels.ops import Window

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", CASES)
def test_sizes_around_tile_edges(name):
    assert_same(CASES[name].fused("gpu"), CASES[name].fused("cpu"), name)


@pytest.mark.parametrize("name", [name for name in CASES if re.search("dense|separable|volume|widest", name)])
def test_with_turings_instructions_and_shared_memory(name, monkeypatch):
    from pixmill.kernels.cuda import compiler, runtime

    gpus = [replace(gpu, shared_bytes=TURING.shared_bytes) for gpu in runtime.find_gpus()]
    monkeypatch.setattr(runtime, "find_gpus", lambda: gpus)
    monkeypatch.setattr(compiler, "OPTIONS", (*compiler.OPTIONS, "-DAS_TURING"))
    assert_same(CASES[name].fused("gpu"), CASES[name].fused("cpu"), name)


@pytest.mark.parametrize("seed", range(5000, 5060))
def test_random_chains(seed):
    case = random_case(seed, longest_side=200)
    assert_same(case.fused("gpu"), case.step_by_step("cpu"), case)


@pytest.mark.parametrize("seed", range(30))
def test_copies_that_share_a_source_equal_the_formulas(seed):
    job = random_job(seed, longest_side=150)
    copies = job.take(np.random.default_rng(seed).integers(0, len(job.samples), 7))
    assert_same(run_plan(copies.plan(), copies.samples, "gpu"), copies.by_formula(), f"seed {seed}")


@pytest.mark.parametrize("seed", range(140))
def test_every_type_equals_the_cpu(seed):
    job = random_deep_job(seed, longest_side=300 if seed % 2 else 30)
    assert_same(*(run_plan(job.plan(), job.samples, device) for device in ("gpu", "cpu")), f"seed {seed}")


@pytest.mark.parametrize("seed", range(100))
def test_tones_of_every_format_equal_the_cpu(seed):
    job = random_tone_job(seed, longest_side=200 if seed % 4 < 2 else 30)
    assert_same(*(run_plan(job.plan(), job.samples, device) for device in ("gpu", "cpu")), f"seed {seed}")


@pytest.mark.parametrize("seed", range(30, 50))
def test_overlapping_tiles_of_one_source_equal_the_formulas(seed):
    rng, tiles = np.random.default_rng(seed), random_job(seed, longest_side=150)
    sizes, channels = tiles.form.sizes, tiles.form.channels
    start = rng.integers(0, np.array([4, 160, 160]) - sizes + 1)
    cut = Window(start, sizes, np.zeros(sizes.shape, bool))
    job = Job([cut, *tiles.ops], [noise(4, 160, 160, channels)] * len(sizes))
    assert_same(run_plan(job.plan(), job.samples, "gpu"), job.by_formula(), f"seed {seed}")


@pytest.mark.parametrize("channels", [3, 5])
def test_histograms_of_samples_that_share_a_source(channels):
    import cupy

    from pixmill.kernels.cuda.batch import Batch
    from pixmill.kernels.cuda.passes import histograms

    samples, rows = [noise(1, 70, 131, channels), noise(2, 9, 5, channels)], [1, 0, 1, 1, 0]
    uploaded = [cupy.asarray(sample) for sample in samples]
    counts = histograms(Batch.of([uploaded[row] for row in rows])).get()
    assert np.array_equal(counts, [cpu.histogram(samples[row]) for row in rows])


@pytest.mark.parametrize(
    "steps", ["equalize flip:xy", "blur:3", "gaussian:2", "resize:150x41", "clahe:tiles=2"]
)
def test_samples_at_any_address(steps):
    import cupy

    memory, shape = noise(16 + 21 * 133 * 3), (21, 133, 3)
    on_host, on_device = (
        [whole[skew : skew - 16].reshape(shape) for skew in range(16)]
        for whole in (memory, cupy.asarray(memory))
    )
    results = [result.get() for result in Pipeline(steps, "gpu")(on_device)]
    assert_same(results, Pipeline(steps, "cpu")(on_host))


@pytest.mark.parametrize(
    ("steps", "resized"),
    [("equalize blur:5:border=wrap flip:xy", False), ("gaussian:2:border=wrap", False), ("", True)],
)
def test_a_sample_past_two_gigabytes(steps, resized):
    """A pattern repeated 256 times each way gives its own result, repeated."""
    import cupy

    def chain(repeats):
        return f"resize:{75 * repeats}x{38 * repeats}:method=box" if resized else steps

    pattern = noise(152, 75, 3) // 3
    sample = cupy.tile(cupy.asarray(pattern), (256, 256, 1))
    assert sample.nbytes > 2**31
    [result], [expected] = Pipeline(chain(256), "gpu")([sample]), Pipeline(chain(1), "cpu")([pattern])
    for band in result.reshape(16, -1, len(expected), 256, expected[0].size):
        assert (band == cupy.asarray(np.expand_dims(expected.reshape(len(expected), -1), 1))).all()
