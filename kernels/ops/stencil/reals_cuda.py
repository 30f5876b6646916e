"""Correlation in real arithmetic: rolling.cu for small windows in a plane, and taps.cu for the rest."""

from collections import defaultdict

import numpy as np

from ...cuda.runtime import round_up, upload
from ...cuda.work import THREADS, Work, in_rounds
from ...geometry import Array, Integers, X, Y, Z
from ...levels import DType
from ...weights import Kernel, Taps
from . import Stencil

STEP_BYTES, STRIP_ROWS = 32, 128
MOST_ROLLED_WEIGHTS = 64
"""They stay in registers."""


def on_reals(op: Stencil, work: Work, choice: Integers) -> None:
    """Each job has its border, its centre, and the fill as its table."""
    alike = defaultdict(list)
    for chosen in sorted(set(choice.tolist())):
        kernel = op.kernels[chosen]
        alike[kernel.real_type(work.dtype), *(taps.weights.shape for taps in kernel.passes)].append(chosen)
    for (real, *_), numbers in alike.items():
        members, kernels = np.isin(choice, numbers), [op.kernels[number] for number in numbers]
        some, picks = work[members], np.searchsorted(numbers, choice[members])
        for part in in_rounds((some.jobs["size"] + kernels[0].extent - 1).prod(axis=1) * work.channels):
            _in_passes(op, some[part], kernels, picks[part], real)


def _in_passes(op: Stencil, work: Work, kernels: list[Kernel], picks: Integers, real: DType) -> None:
    passes, first = kernels[0].passes, 0
    while first < len(passes):
        rolled = 0 if op.skips_nan or op.keep_alpha else _rollable(passes[first:], work.channels)
        stop, current = first + (rolled or 1), work
        if later := passes[stop:]:
            current, work = work.split(work.jobs["size"] + Kernel(later).extent - 1, real)
        stages = [Kernel(kernel.passes[first:stop]) for kernel in kernels]
        memory, addresses = upload(*(_weights(stage, real) for stage in stages))
        current = current.setting(
            memory,
            weights=addresses[picks],
            divisors=np.array([[stage.passes[-1].divisor] for stage in stages])[picks],
            centre=np.where(np.array(stages[0].extent) > 1, current.jobs["centre"], 0),
        )
        if rolled:
            _roll(current, stages, real, op.is_drawn)
        else:
            current.launch_values(
                "ops/stencil/taps.cu",
                *np.array(stages[0].extent, np.int32),
                real=real,
                SKIPS_NAN=op.skips_nan,
                KEEPS_ALPHA=op.keep_alpha,
            )
        first = stop


def _rollable(passes: tuple[Taps, ...], channels: int) -> int:
    """How many of these passes rolling.cu can take at once: one in a plane, or one across and one down."""
    first, *rest = (taps.weights for taps in passes)
    if first.shape[Z] > 1 or first.size > MOST_ROLLED_WEIGHTS or (first.shape[X] - 1) * channels > THREADS:
        return 0
    is_pair = rest and first.size == first.shape[X] and rest[0].size == rest[0].shape[Y]
    return 2 if is_pair and first.size + rest[0].size <= MOST_ROLLED_WEIGHTS else 1


def _weights(stage: Kernel, real: DType) -> Array:
    return np.concatenate([taps.weights.astype(real).ravel() for taps in stage.passes])


def _roll(work: Work, stages: list[Kernel], real: DType, is_drawn: bool) -> None:
    extent, is_box = stages[0].extent, not is_drawn and all(stage.is_box for stage in stages)
    held = extent[Y] + (0 if is_box else len(_weights(stages[0], real)))
    registers, step = held * real.itemsize // 4, STEP_BYTES // real.itemsize
    work.launch_values(
        "ops/stencil/rolling.cu",
        rows=round_up(STRIP_ROWS + extent[Y] - 1, step) - extent[Y] + 1,
        real=real,
        BLOCKS=4 if registers <= 40 else 2 if registers <= 80 else 1,
        STEP=step,
        WIDTH=extent[X],
        HEIGHT=extent[Y],
        SEPARABLE=len(stages[0].passes) == 2,
        IS_BOX=is_box,
        DIVIDES=is_drawn or any(stage.passes[-1].divisor != 1 for stage in stages),
    )
