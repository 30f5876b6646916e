"""A plan in words, for a dry run."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from ...kernels.ops import INTERLEAVED, Resample, Stencil
from ...kernels.plan import Pass
from ..chain import Lowered
from ..errors import explain
from ..samples import describe_size
from ..timers import Timers
from .compute import CpuCompute
from .messages import Chunk, Setup
from .tasks import find_task
from .tasks.base import Context, items_of

_MOST_TRIED = 8


def outlines(setup: Setup, candidates: Iterable[Chunk]) -> Iterator[tuple[str, Lowered | str | None]]:
    """What the chain would do to each input's pixels, or why it would fail."""
    timers = Timers()
    context = Context(setup.settings, setup.source, setup.destination, CpuCompute(timers), timers, print)
    for chunk in candidates:
        (item,) = items_of(chunk)
        try:
            yield item.source, find_task(chunk.kind).outline(context, item)
        except Exception as error:
            yield item.source, explain(error)


def describe_passes(setup: Setup, candidates: Iterable[Chunk]) -> list[str]:
    """For the first input that can be read, and why those before it cannot."""
    lines = []
    for source, lowered in outlines(setup, islice(candidates, _MOST_TRIED)):
        if isinstance(lowered, str):
            lines.append(f"{source} would fail: {lowered}")
            continue
        if lowered:
            first = lowered.states[0]
            lines.append(f"passes for {source} ({describe_size(first.sizes[0], first.kind)}):")
            lines += (f"  {n}. {_describe(each, lowered)}" for n, each in enumerate(lowered.plan, 1))
        break
    return lines


def _describe(current: Pass, lowered: Lowered) -> str:
    kind, store = lowered.result.kind, current.store
    words = [f"load {describe_size(current.loaded.size[0], kind)}"] + ["equalize"] * bool(
        current.load.equalize
    )
    match current.operation:
        case Stencil() as stage:
            kernel = stage.kernels[stage.choice[0]]
            words.append(
                f"{'box' if kernel.is_box else 'stencil'} {describe_size(np.array(kernel.extent), kind)}"
            )
        case Resample() as stage:
            words.append(f"resample to {describe_size(stage.size[0], kind)} ({stage.method})")
    fused = {
        "pad": store.fill is not None,
        "mirror": store.flip.any(),
        "look up": store.table is not None,
        f"lay out as {lowered.result.layout}": store.axes != INTERLEAVED,
    }
    words += (word for word, is_done in fused.items() if is_done)
    return ", ".join([*words, f"store {describe_size(current.kept.size[0], kind)} {current.dtype}"])
