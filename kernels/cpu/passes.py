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
    passes, results = list(map(_Runner, plan)), []
    for index, sample in enumerate(samples):
        part = Part(sample, np.zeros(3, np.int64) if origins is None else origins[index])
        for current in passes:
            part = current.run(index, part)
        pixels = part.pixels.transpose(plan[-1].store.axes)
        results.append(pixels.copy() if np.may_share_memory(pixels, sample) else pixels)
    return results


def reflect(points: Array, reflection: Reflection) -> Array:
    return reflection.formula(points, 0)


class _Runner:
    """A pass, with its geometry worked out for all samples at once."""

    def __init__(self, current: Pass) -> None:
        self._pass, view = current, current.load.view
        self._origins, self._sizes = current.loaded.start - view.start, view.size
        self._flips = current.store.flip.tolist()
        self._retouches = [
            (op, (current.computed - box.start).mirrored(flip, box.size), box.size, flip.tolist())
            for op, box, flip in current.store.retouches
        ]

    def run(self, index: int, source: Part) -> Part:
        current = self._pass
        if current.is_blank[index]:
            return _store(current, index, None)
        pixels = source[current.loaded[index]]
        if current.load.equalize:
            pixels = equalizing.equalized(current.load.equalize, pixels, source[current.counted[index]])
        for op in current.load.retouches:
            loaded = current.loaded[index]
            pixels = op.on_cpu(Part(pixels, loaded.start), loaded.size, loaded, index)
        if current.operation:
            part = Part(np.ascontiguousarray(pixels), self._origins[index])
            pixels = current.operation.on_cpu(part, self._sizes[index], current.computed[index], index)
        return _store(current, index, self._retouched_and_flipped(index, pixels))

    def _retouched_and_flipped(self, index: int, pixels: Array) -> Array:
        so_far = [False] * 3
        for op, regions, sizes, flips in self._retouches:
            region, flip = regions[index], flips[index]
            part = Part(_reflipped(pixels, so_far, flip), region.start)
            pixels, so_far = op.on_cpu(part, sizes[index], region, index), flip
        return _reflipped(pixels, so_far, self._flips[index])


def _reflipped(pixels: Array, so_far: list[bool], wanted: list[bool]) -> Array:
    return pixels if so_far == wanted else windows.flipped(pixels, np.not_equal(so_far, wanted))


def _store(current: Pass, index: int, pixels: Array | None) -> Part:
    store, origin = current.store, current.kept.start[index]
    is_plain = store.fill is None and store.table is None
    if is_plain and pixels is not None and pixels.transpose(store.axes).flags.c_contiguous:
        return Part(pixels, origin)

    out = Part(np.empty(current.shapes[index], current.dtype).transpose(np.argsort(store.axes)), origin)
    if store.fill is not None:
        row = np.full_like(out.pixels[:1, :1], of_rows(store.fill, index, axes=1))
        out.pixels[...] = row  # far quicker than a pixel at a time
    if pixels is not None:
        target = out[current.placed[index]]
        if store.table is not None:
            lookups.look_up(pixels, of_rows(store.table, index, axes=2), target)
        else:
            target[...] = pixels
    return out
