"""Correlation of a ragged batch. Each sample goes the way that suits its own kernel."""

from collections import defaultdict
from typing import get_args

import numpy as np

from ..geometry import Array, Border, Integers, Z
from ..ops import Stencil
from ..weights import Kernel
from . import copies
from .methods import Method, Prepared, Room, division, for_tensor_cores
from .runtime import current_gpu, upload
from .work import MAX_CHANNELS, Work

DIRECT_ROWS, DIRECT_RESIDENT = 16, 4
SCRATCH_VALUES = 1 << 27
"""The direct way takes about this many values at a time, however far a huge window extends small samples."""


def correlate(work: Work, stage: Stencil, samples: Integers, fill: Array) -> None:
    """`work` has one job for each of the stage's `samples`."""
    choice, anchor = stage.choice[samples], stage.anchor[samples]
    if stage.per_plane:
        work, owners = work.by_plane()
        choice, anchor = choice[owners] + work.jobs["start"][:, Z], anchor[owners]
    work = work.setting(
        start=work.jobs["start"] - anchor,
        border=get_args(Border).index(stage.border),
        fill=np.resize(fill, MAX_CHANNELS),
    )

    ways: dict[Method, dict[int, Prepared]] = defaultdict(dict)
    room = Room(current_gpu().shared_bytes, work.table_bytes)
    for chosen in sorted(set(choice.tolist())):
        if prepared := for_tensor_cores(stage.kernels[chosen], work.channels, room):
            ways[prepared.method][chosen] = prepared
        else:
            _direct(work[choice == chosen], stage.kernels[chosen])
    for method, kernels in ways.items():
        members = np.isin(choice, list(kernels))
        _on_tensor_cores(
            work[members], method, [*kernels.values()], np.searchsorted([*kernels], choice[members])
        )


def _on_tensor_cores(work: Work, method: Method, kernels: list[Prepared], choice: Integers) -> None:
    memory, addresses = upload(*(kernel.bands for kernel in kernels))
    divisors = np.array([kernel.divisors for kernel in kernels])
    work = work.setting(memory, weights=addresses[choice], divisors=divisors[choice])
    work.launch(method.entry, method.rows, method.resident, method.shared, **dict(method.constants))


def _direct(work: Work, kernel: Kernel) -> None:
    """Extend the samples by their borders, then take every window that fits, pass by pass."""
    extended = work.jobs["size"].astype(np.int64) + kernel.extent - 1
    rounds = extended.prod(axis=1).cumsum() * work.channels // SCRATCH_VALUES
    memory, addresses = upload(*(taps.weights for taps in kernel.passes))
    for part in set(rounds.tolist()):
        size = extended[rounds == part]
        extension, rest = work[rounds == part].split(size)
        copies.copy(extension)
        for taps, weights in zip(kernel.passes, addresses, strict=True):
            size = size - taps.weights.shape + 1
            current = rest
            if taps is not kernel.passes[-1]:
                current, rest = rest.split(size, np.dtype(np.int32))
            current.setting(memory, weights=weights, divisors=taps.divisor).launch(
                "direct",
                DIRECT_ROWS,
                DIRECT_RESIDENT,
                Input="u8" if taps is kernel.passes[0] else "int",
                Sum="float" if taps.is_float else "int",
                DIVISION=division(taps, None),
            )
