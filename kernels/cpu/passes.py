"""Run a plan on the CPU, one sample at a time so that it stays in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry import FILL, Array, Border, Region, Triples, Z, border_indices
from ..ops import Reflection, Resample, Stencil
from ..plan import Pass, Plan
from .flips import flipped
from .resample import resample
from .stencil import correlate
from .tones import equalizing_table, histogram, look_up


@dataclass(frozen=True)
class Part:
    """The part of one sample that is in memory: its pixels from `origin` on."""

    pixels: Array
    origin: Array

    def __getitem__(self, region: Region) -> Array:
        start, stop = (region.start - self.origin).tolist(), (region.stop - self.origin).tolist()
        return self.pixels[tuple(map(slice, start, stop))]


def run(plan: Plan, samples: Sequence[Array], origins: Triples | None = None) -> list[Array]:
    """Apply `plan` to uint8 `[D, H, W, C]` samples, which may be the parts that begin at `origins`."""
    results = []
    for index, sample in enumerate(samples):
        part = Part(sample, np.zeros(3, np.int64) if origins is None else origins[index])
        for current in plan:
            part = _run_pass(current, index, part)
        pixels = part.pixels.transpose(plan[-1].store.axes)
        results.append(pixels.copy() if np.may_share_memory(pixels, sample) else pixels)
    return results


def reflect(points: Array, reflection: Reflection) -> Array:
    return np.where(reflection.columns, 2 * reflection.center - points, points)


def _run_pass(current: Pass, index: int, source: Part) -> Part:
    if current.is_blank[index]:
        return _store(current, index, None)
    loaded, view = current.loaded[index], current.load.view[index]
    pixels = source[loaded]
    if current.load.equalize:
        pixels = _equalize(pixels, source[current.counted[index]], current)
    region, origin = current.computed[index], loaded.start - view.start
    match current.operation:
        case Stencil() as stage:
            pixels = _stencil(Part(np.ascontiguousarray(pixels), origin), view.size, region, stage, index)
        case Resample() as stage:
            pixels = resample(
                np.ascontiguousarray(pixels), origin, view.size, stage.size[index], region, stage
            )
    return _store(current, index, pixels)


def _equalize(pixels: Array, counted: Array, current: Pass) -> Array:
    stage = current.load.equalize
    assert stage
    out = np.empty(pixels.shape, np.uint8)
    for planes in [slice(z, z + 1) for z in range(len(out))] if stage.per_plane else [slice(None)]:
        look_up(pixels[planes], equalizing_table(histogram(counted[planes]), stage.keep_alpha), out[planes])
    return out


def _stencil(source: Part, size: Array, region: Region, stage: Stencil, index: int) -> Array:
    first = stage.choice[index]
    kernel = stage.kernels[first]
    start = region.start - stage.anchor[index]
    axes = np.array([start, start + region.size + kernel.extent - 1, size, source.origin]).T.tolist()
    indices = [_indices(stage.border, *axis) for axis in axes]

    out = np.empty((*region.size, len(stage.fill)), stage.dtype)
    if kernel.extent[Z] > 1:
        correlate(source.pixels, indices, stage.fill, kernel, out)
    else:
        for z in range(len(out)):
            kernel = stage.kernels[first + (region.start[Z] + z) * stage.per_plane]
            correlate(
                source.pixels, [indices[Z][z : z + 1], *indices[1:]], stage.fill, kernel, out[z : z + 1]
            )
    if stage.keep_alpha:
        out[..., -1] = source[region + stage.shift[index]][..., -1]
    return out


def _indices(border: Border, start: int, stop: int, length: int, origin: int) -> Array:
    """What `border` shows at these positions of an axis, counted from `origin`."""
    if start >= 0 and stop <= length:
        return np.arange(start - origin, stop - origin)
    shown = border_indices(np.arange(start, stop), length, border)
    return np.where(shown == FILL, FILL, shown - origin)


def _store(current: Pass, index: int, pixels: Array | None) -> Part:
    store, kept = current.store, current.kept[index]
    if pixels is not None:
        pixels = flipped(pixels, store.flip[index])
        if store.fill is None and store.table is None and pixels.transpose(store.axes).flags.c_contiguous:
            return Part(pixels, kept.start)

    out = Part(np.empty(current.shapes[index], current.dtype).transpose(np.argsort(store.axes)), kept.start)
    if store.fill is not None:
        out.pixels[...] = np.full_like(out.pixels[:1, :1], store.fill)  # rows copy far faster than pixels
    if pixels is not None:
        target = out[current.placed[index]]
        if store.table is not None:
            look_up(pixels, store.table, target)
        else:
            target[...] = pixels
    return out
