"""The sink of a dry run: what would become of an input, without computing it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.ops import (
    INTERLEAVED,
    Alpha,
    Bands,
    Contrast,
    Extend,
    Linear,
    Op,
    Rank,
    Recolor,
    Resample,
    Sometimes,
    Stencil,
    Stretch,
    Warp,
)
from ...kernels.plan import Pass
from ..batch import AXIS_LETTERS, Batch, Kind, describe_size
from .base import Result
from .tree import Described

_ALPHA = {
    "multiply": "multiply by alpha",
    "divide": "divide by alpha",
    "hide": "mark transparent pixels",
}


@dataclass
class Outline:
    names: list[str]
    """Of all its results."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    channels: int
    """Of the first, as an array would hold it."""
    passes: list[str]
    """The first one's plan in words."""


class Outlining(Described):
    wants = "plan"

    def __init__(self) -> None:
        super().__init__()
        self._outlines: dict[str, Outline] = {}

    def write(self, result: Result) -> None:
        super().write(result)
        name, batch = result.item.name, result.batch
        if len(names := self._written[name].names) == 1:
            passes = [] if batch.kind == "points" else _passes(name, batch.take(np.array([result.row])))
            self._outlines[name] = Outline(
                names, result.array_shape, batch.form.dtype, batch.channels, passes
            )

    def close(self) -> dict[str, Any]:
        outlines, self._outlines = self._outlines, {}
        return {name: outlines[name] for name in super().close()}


def _operation(op: Op, kind: Kind) -> str:
    match op:
        case Sometimes():
            return f"by chance {_operation(op.op, kind)}"
        case Stencil():
            kernel = op.kernels[op.choice[0]]
            return f"{'box' if kernel.is_box else 'stencil'} {describe_size(np.array(kernel.extent), kind)}"
        case Resample():
            return f"resample to {describe_size(op.size[0], kind)} ({op.method})"
        case Warp():
            return f"warp ({op.method})"
        case Extend():
            return f"extend ({op.border})"
        case Rank():
            return f"{op.pick} of {describe_size(np.array(op.largest), kind)}"
        case Contrast():
            return "measure the mean, color"
        case Bands():
            return f"pick bands {','.join(map(str, op.channels))}"
        case Stretch():
            return "stretch from p{:g} to p{:g}".format(*op.percentiles)
        case Alpha():
            return _ALPHA[op.way]
        case Recolor():
            return "convert to sRGB"
        case Linear() if op.keeps_levels:
            return "convert" if op.nodata is None else "mark no-data"
        case Linear():
            return "scale and shift"
    return type(op).__name__.lower()


def _passes(name: str, batch: Batch) -> list[str]:
    heading = f"passes for {name} ({describe_size(batch.pixels.form.sizes[0], batch.kind)}):"
    return [heading, *(f"  {n}. {_describe(each, batch.kind)}" for n, each in enumerate(batch.plan, 1))]


def _describe(current: Pass, kind: Kind) -> str:
    store, words = current.store, [f"load {describe_size(current.loaded.size[0], kind)}"]
    if current.load.equalize:
        words.append("equalize")
    words += (_operation(op, kind) for op in current.load.retouches)
    if current.operation:
        words.append(_operation(current.operation, kind))
    words += (_operation(each.op, kind) for each in store.retouches)
    layout = "".join(AXIS_LETTERS[kind].rjust(4)[axis] for axis in store.axes).strip()
    fused = {
        "pad": store.fill is not None,
        "mirror": store.flip.any(),
        "look up": store.table is not None,
        f"lay out as {layout}": store.axes != INTERLEAVED,
    }
    words += (word for word, is_done in fused.items() if is_done)
    return ", ".join([*words, f"store {describe_size(current.kept.size[0], kind)} {current.dtype}"])
