"""Correlation of a ragged batch. Each sample goes the way that suits its own kernel."""

from collections import defaultdict
from typing import TypeVar, get_args

import numpy as np

from ...cuda.copies import copy
from ...cuda.runtime import current_gpu, upload
from ...cuda.work import Share, Work, in_rounds
from ...geometry import Border, Integers, Z
from ...levels import UINT8
from ...weights import Kernel
from ..base import of_rows
from . import Stencil
from .methods import DirectPass, Method, Prepared, Room, direct_passes, for_tensor_cores
from .reals_cuda import on_reals

DIRECT_ROWS, DIRECT_RESIDENT = 16, 4
T = TypeVar("T")


def correlate(op: Stencil, work: Work, share: Share) -> None:
    choice, anchor, shift = op.choice[share.rows], op.anchor[share.rows], op.shift[share.rows]
    fill = of_rows(op.fill, share.rows, axes=1)
    work = work.setting(border=get_args(Border).index(op.border), centre=anchor + shift)
    if work.dtype == UINT8:
        work = work.setting(fill=share.of_channels(fill))
    else:
        work = work.with_table(fill.astype(np.float64), axes=1)
    if op.per_plane:
        work, owners = work.by_plane()
        choice, anchor = choice[owners] + work.jobs["start"][:, Z], anchor[owners]
    work = work.setting(start=work.jobs["start"] - anchor)
    (_on_bytes if work.dtype == UINT8 else on_reals)(op, work, choice)


def _on_bytes(op: Stencil, work: Work, choice: Integers) -> None:
    ways: dict[Method, dict[int, Prepared]] = defaultdict(dict)
    direct: dict[tuple[DirectPass, ...], dict[int, Kernel]] = defaultdict(dict)
    room = Room(current_gpu().shared_bytes, work.table_bytes)
    for chosen in sorted(set(choice.tolist())):
        kernel = op.kernels[chosen]
        if prepared := for_tensor_cores(kernel, work.channels, room, op.is_drawn):
            ways[prepared.method][chosen] = prepared
        else:
            direct[direct_passes(kernel, op.is_drawn)][chosen] = kernel
    for method, members in ways.items():
        _on_tensor_cores(method, *_share_of(members, work, choice))
    for passes, kernels in direct.items():
        _direct(passes, *_share_of(kernels, work, choice))


def _share_of(kernels: dict[int, T], work: Work, choice: Integers) -> tuple[Work, list[T], Integers]:
    """The jobs that have chosen one of those kernels, and the place of each one's among them."""
    members = np.isin(choice, list(kernels))
    return work[members], list(kernels.values()), np.searchsorted(list(kernels), choice[members])


def _on_tensor_cores(method: Method, work: Work, kernels: list[Prepared], choice: Integers) -> None:
    memory, addresses = upload(*(kernel.bands for kernel in kernels))
    divisors = np.array([kernel.divisors for kernel in kernels])
    work = work.setting(memory, weights=addresses[choice], divisors=divisors[choice])
    work.launch(method.file, method.rows, method.resident, method.shared, **dict(method.constants))


def _direct(passes: tuple[DirectPass, ...], work: Work, kernels: list[Kernel], choice: Integers) -> None:
    """Extend the samples by their borders, then take every window that fits, pass by pass."""
    extended = work.jobs["size"].astype(np.int64) + kernels[0].extent - 1
    memory, addresses = upload(*(taps.weights for kernel in kernels for taps in kernel.passes))
    weights = addresses.reshape(len(kernels), -1)[choice]
    divisors = np.array([[taps.divisor for taps in kernel.passes] for kernel in kernels])[choice]
    for part in in_rounds(extended.prod(axis=1) * work.channels):
        size = extended[part]
        extension, rest = work[part].split(size)
        copy(extension)
        for number, (shape, is_float, division) in enumerate(passes):
            size = size - np.array(shape) + 1
            current = rest
            if number < len(passes) - 1:
                current, rest = rest.split(size, np.dtype(np.int32))
            current.setting(
                memory, weights=weights[part, number], divisors=divisors[part, number, None]
            ).launch(
                "ops/stencil/direct.cu",
                DIRECT_ROWS,
                DIRECT_RESIDENT,
                Input="int" if number else "u8",
                Sum="float" if is_float else "int",
                DIVISION=division,
            )
