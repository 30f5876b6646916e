"""Compiled loops do what their bodies say in NumPy, touch nothing past an array, and outlast the process."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixmill.kernels.cpu.jit import compiled
from pixmill.kernels.cpu.vectors import VECTOR, deinterleave, full, interleave, load, rounded, store
from pixmill.kernels.ops.stencil.cpu import _store_quotient


@compiled
def arithmetic(values, out):
    for x in range(0, len(out) + VECTOR, VECTOR):
        here, ahead = load(values, x), load(values, x + 3)
        store(out, x, here * 0.5 - 3 * ahead + (rounded(here * 1.5) >> 1) + (rounded(ahead) & 6) + full(400))


@pytest.mark.parametrize(
    ("source", "target"), [("u1", "u1"), ("u1", "f4"), ("i4", "f4"), ("f4", "u1"), ("u2", "u2")]
)
def test_compiled_arithmetic_is_numpys_and_stays_inside_its_arrays(source, target):
    for length in (1, VECTOR - 1, VECTOR, VECTOR + 2, 3 * VECTOR + 7):
        values = np.random.default_rng(length).integers(1, 256, length + 2 * VECTOR).astype(source)[:length]
        got, wanted = np.full((2, length + 2 * VECTOR), 99, target)
        arithmetic(values, got[:length])
        arithmetic.__wrapped__(values, wanted[:length])
        assert np.array_equal(got, wanted) and (got[length:] == 99).all()


@compiled
def shuffles(values, mixed, parted):
    first, second = load(values, 0), load(values, VECTOR)
    for n in range(2):
        store(mixed, n * VECTOR, interleave(first, second)[n])
        store(parted, n * VECTOR, deinterleave(first, second)[n])


def test_shuffles_are_transpositions():
    values, mixed, parted = np.tile(np.arange(2 * VECTOR, dtype=np.uint8), (3, 1))
    shuffles(values, mixed, parted)
    assert np.array_equal(mixed, values.reshape(2, -1).T.ravel())
    assert np.array_equal(parted, values.reshape(-1, 2).T.ravel())


@compiled
def divide(totals, divisor, out):
    for x in range(0, len(out), VECTOR):
        _store_quotient(out, x, load(totals, x), divisor)


@given(st.integers(1, 2**14) | st.integers(1, 2**23) | st.integers(0, 30).map(lambda shift: 2**shift))
def test_quotients_are_exact_at_and_beside_every_tie(divisor):
    ties = np.arange(-3, 260) * divisor + divisor // 2
    totals = np.clip([*ties - 1, *ties, *ties + 1, 2**31, -(2**31)], -(2**31) + 1, 2**31 - 1).astype(np.int32)
    out = np.empty(len(totals), np.uint8)
    divide(totals, divisor, out)
    assert np.array_equal(out, np.rint(totals / divisor).clip(0, 255))


def compiles(cache):
    """Whether a fresh process needs Numba to count an image's levels."""
    script = """
import sys, numpy
from pixmill.kernels.cpu import histogram
assert histogram(numpy.full((1, 2, 3, 1), 7, numpy.uint8))[0, 7] == 6
print("numba" in sys.modules)"""
    environment = {**os.environ, "PIXMILL_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "True\n"


def test_a_loop_is_compiled_once_unless_its_file_is_damaged(tmp_path):
    assert compiles(tmp_path) and not compiles(tmp_path)
    (kept,) = (tmp_path / "cpu").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert compiles(tmp_path) and not compiles(tmp_path)


def test_loops_run_where_nothing_can_be_kept(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file")
