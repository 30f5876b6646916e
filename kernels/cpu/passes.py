"""Run a plan on the CPU, one sample at a time so that it stays in the cache."""

from collections.abc import Sequence

import numpy as np

from ..geometry import Array, Part, Triples
from ..ops import Reflection, of_rows

# As modules, because they import this package in turn.
from ..ops.equalize import cpu as equalizing
from ..ops.lookup import cpu as lookups
from ..ops.window import cpu as windows
from ..plan import Pass, Plan


def run(plan: Plan, samples: Sequence[Array], origins: Triples | None = None) -> list[Array]:
    """Apply `plan` to `[D, H, W, C]` samples, which may be the parts that begin at `origins`."""
    results = []
    for index, sample in enumerate(samples):
        part = Part(sample, np.zeros(3, np.int64) if origins is None else origins[index])
        for current in plan:
            part = _run_pass(current, index, part)
        pixels = part.pixels.transpose(plan[-1].store.axes)
        results.append(pixels.copy() if np.may_share_memory(pixels, sample) else pixels)
    return results


def reflect(points: Array, reflection: Reflection) -> Array:
    return reflection.formula(points, 0)


def _run_pass(current: Pass, index: int, source: Part) -> Part:
    if current.is_blank[index]:
        return _store(current, index, None)
    loaded, view = current.loaded[index], current.load.view[index]
    pixels = source[loaded]
    if current.load.equalize:
        pixels = equalizing.equalized(current.load.equalize, pixels, source[current.counted[index]])
    if current.operation:
        part = Part(np.ascontiguousarray(pixels), loaded.start - view.start)
        pixels = current.operation.on_cpu(part, view.size, current.computed[index], index)
    return _store(current, index, pixels)


def _store(current: Pass, index: int, pixels: Array | None) -> Part:
    store, kept = current.store, current.kept[index]
    if pixels is not None:
        pixels = _retouched_and_flipped(current, index, pixels)
        if store.fill is None and store.table is None and pixels.transpose(store.axes).flags.c_contiguous:
            return Part(pixels, kept.start)

    out = Part(np.empty(current.shapes[index], current.dtype).transpose(np.argsort(store.axes)), kept.start)
    if store.fill is not None:
        out.pixels[...] = np.full_like(
            out.pixels[:1, :1], of_rows(store.fill, index, axes=1)
        )  # a row at a time
    if pixels is not None:
        target = out[current.placed[index]]
        if store.table is not None:
            lookups.look_up(pixels, of_rows(store.table, index, axes=2), target)
        else:
            target[...] = pixels
    return out


def _retouched_and_flipped(current: Pass, index: int, pixels: Array) -> Array:
    so_far = np.zeros(3, bool)
    for op, boxes, flips in current.store.retouches:
        box, flip = boxes[index], flips[index]
        region = (current.computed[index] - box.start).mirrored(flip, box.size)
        pixels = op.on_cpu(
            Part(windows.flipped(pixels, flip ^ so_far), region.start), box.size, region, index
        )
        so_far = flip
    return windows.flipped(pixels, current.store.flip[index] ^ so_far)
