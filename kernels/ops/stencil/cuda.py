"""Correlation of a ragged batch. Each sample goes the way that suits its own kernel."""

from collections import defaultdict
from dataclasses import replace
from typing import get_args

import numpy as np

from ...cuda.copies import copy, gather
from ...cuda.runtime import current_gpu, upload
from ...cuda.work import MAX_CHANNELS, Share, Storing, Work
from ...geometry import Array, Border, Integers, Z
from ...weights import Kernel
from ..base import store
from ..lookup.cuda import through
from . import Stencil
from .methods import Method, Prepared, Room, division, for_tensor_cores

DIRECT_ROWS, DIRECT_RESIDENT = 16, 4
SCRATCH_VALUES = 1 << 27
"""The direct way takes about this many values at a time, however far a huge window extends small samples."""


def correlate(op: Stencil, work: Work, share: Share) -> None:
    first = share.channels.start
    _correlate(op, work, share.rows, op.fill.take(np.arange(first, first + work.channels), mode="clip"))
    if op.keep_alpha:
        _restore_alpha(op, work, share)


def _restore_alpha(op: Stencil, work: Work, share: Share) -> None:
    """Overwrite the filtered alpha by the source's."""
    table, dtype, jobs, alpha = share.of.store.table, share.of.dtype, work.jobs, work.channels - 1
    work = work.setting(
        source=jobs["source"] + alpha,
        target=jobs["target"] + alpha * jobs["target_strides"][:, -1],
        start=jobs["start"] + op.shift[share.rows],
    )
    work = replace(work, channels=1, equalizes=False, storing=Storing(1, dtype.itemsize, layout="SCATTERED"))
    levels = store(np.arange(256)[None], dtype) if table is None else table[alpha : alpha + 1]
    gather(through(work, levels), alpha + 1, 0)


def _correlate(op: Stencil, work: Work, rows: Integers, fill: Array) -> None:
    choice, anchor = op.choice[rows], op.anchor[rows]
    if op.per_plane:
        work, owners = work.by_plane()
        choice, anchor = choice[owners] + work.jobs["start"][:, Z], anchor[owners]
    work = work.setting(
        start=work.jobs["start"] - anchor,
        border=get_args(Border).index(op.border),
        fill=np.resize(fill, MAX_CHANNELS),
    )

    ways: dict[Method, dict[int, Prepared]] = defaultdict(dict)
    room = Room(current_gpu().shared_bytes, work.table_bytes)
    for chosen in sorted(set(choice.tolist())):
        if prepared := for_tensor_cores(op.kernels[chosen], work.channels, room):
            ways[prepared.method][chosen] = prepared
        else:
            _direct(work[choice == chosen], op.kernels[chosen])
    for method, kernels in ways.items():
        members = np.isin(choice, list(kernels))
        _on_tensor_cores(
            work[members], method, [*kernels.values()], np.searchsorted([*kernels], choice[members])
        )


def _on_tensor_cores(work: Work, method: Method, kernels: list[Prepared], choice: Integers) -> None:
    memory, addresses = upload(*(kernel.bands for kernel in kernels))
    divisors = np.array([kernel.divisors for kernel in kernels])
    work = work.setting(memory, weights=addresses[choice], divisors=divisors[choice])
    work.launch(method.file, method.rows, method.resident, method.shared, **dict(method.constants))


def _direct(work: Work, kernel: Kernel) -> None:
    """Extend the samples by their borders, then take every window that fits, pass by pass."""
    extended = work.jobs["size"].astype(np.int64) + kernel.extent - 1
    rounds = extended.prod(axis=1).cumsum() * work.channels // SCRATCH_VALUES
    memory, addresses = upload(*(taps.weights for taps in kernel.passes))
    for part in set(rounds.tolist()):
        size = extended[rounds == part]
        extension, rest = work[rounds == part].split(size)
        copy(extension)
        for taps, weights in zip(kernel.passes, addresses, strict=True):
            size = size - taps.weights.shape + 1
            current = rest
            if taps is not kernel.passes[-1]:
                current, rest = rest.split(size, np.dtype(np.int32))
            current.setting(memory, weights=weights, divisors=taps.divisor).launch(
                "ops/stencil/direct.cu",
                DIRECT_ROWS,
                DIRECT_RESIDENT,
                Input="u8" if taps is kernel.passes[0] else "int",
                Sum="float" if taps.is_float else "int",
                DIVISION=division(taps, None),
            )
