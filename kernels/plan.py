"""From operations to fused passes, and the region that each must compute. Fusing never changes a byte.

A pass reads memory once and writes it once:

    load    a crop of the previous result, through a table: equalize's, or that of retouches
    compute any one other operation, such as a stencil or a resize, or nothing
    store   retouched, cropped, padded, mirrored, through a table, in any layout

Only a pass on bytes has the tables and the retouches. For other types they are operations like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .geometry import Array, Region, Triples
from .levels import DType
from .ops import INTERLEAVED, UINT8, Equalize, Form, Layout, Lookup, Op, Retouch, Stencil, Window, look_up


@dataclass(frozen=True, eq=False)
class Load:
    """The `view` of the previous result that a pass takes for its whole input, borders included."""

    view: Region
    channels: int
    dtype: DType
    equalize: Equalize | None = None
    counted: Region | None = None
    """The part of the previous result whose histogram `equalize` takes."""
    retouches: tuple[Retouch, ...] = ()
    """In place of `equalize`. Each depends on single values, so a table can do for all."""


class Retouching(NamedTuple):
    """A retouch of what was computed. It sees `box` of that, with the flagged axes reversed."""

    op: Retouch
    box: Region
    flip: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Store:
    """The result: a window of `size` at `start` on what was computed, its flagged axes reversed.

    `inside` is the part of the result that holds pixels; the rest holds `fill`.
    """

    start: Triples
    size: Triples
    flip: NDArray[np.bool_]
    inside: Region
    channels: int
    dtype: DType
    fill: Array | None = None
    table: Array | None = None
    axes: tuple[int, ...] = INTERLEAVED
    retouches: tuple[Retouching, ...] = ()
    """They come before the table and the padding."""

    @classmethod
    def plain(cls, form: Form) -> "Store":
        whole, flip = Region.whole(form.sizes), np.zeros(form.sizes.shape, bool)
        return cls(whole.start, form.sizes, flip, whole, form.channels, form.dtype)

    @property
    def only_crops(self) -> bool:
        """Apart from its layout."""
        return self.table is None and self.fill is None and not self.retouches and not self.flip.any()

    def source_of(self, region: Region) -> Region:
        return region.mirrored(self.flip, self.size) + self.start

    def then_window(self, window: Window) -> "Store":
        taken = self.source_of(Region(window.start, window.start + window.size))
        inside = (self.inside - window.start).mirrored(window.flip, window.size)
        return replace(
            self,
            start=taken.start,
            size=window.size,
            flip=self.flip ^ window.flip,
            inside=inside & Region.whole(window.size),
            fill=self.fill if window.fill is None else window.fill,
        )

    def then_retouch(self, op: Retouch) -> "Store":
        box = Region(self.start, self.start + self.size)
        fill = self.fill
        if fill is not None:
            pixels = np.broadcast_to(fill, (len(self.size), self.channels))[:, None, None, None]
            fill = np.stack([op.formula(pixel, row).ravel() for row, pixel in enumerate(pixels)])
        return replace(self, retouches=(*self.retouches, Retouching(op, box, self.flip)), fill=fill)

    def then_lookup(self, table: Array) -> "Store":
        return replace(
            self,
            channels=table.shape[-2],
            dtype=table.dtype,
            table=table if self.table is None else look_up(table, self.table),
            fill=None if self.fill is None else look_up(table, self.fill[..., None])[..., 0],
        )


@dataclass(frozen=True, eq=False)
class Pass:
    load: Load
    operation: Op | None
    store: Store
    kept: Region
    """The part of the result that later passes need; only this is allocated."""

    @cached_property
    def placed(self) -> Region:
        """The part of `kept` that holds pixels."""
        return self.kept & self.store.inside

    @cached_property
    def is_blank(self) -> NDArray[np.bool_]:
        """The samples of which nothing but padding is needed."""
        return self.placed.is_empty

    @cached_property
    def computed(self) -> Region:
        """The part of the operation's output that lands in `placed`."""
        return self.store.source_of(self.placed)

    @cached_property
    def loaded(self) -> Region:
        """The part of the previous result that `computed` depends on."""
        view = self.load.view
        region = self.operation.reads(self.computed, view.size) if self.operation else self.computed
        return region + view.start

    @cached_property
    def counted(self) -> Region:
        """What equalize must count: with a table per plane, only the planes that are loaded."""
        assert self.load.equalize and self.load.counted
        return self.loaded.where([self.load.equalize.per_plane, False, False], self.load.counted)

    @property
    def reads(self) -> Region:
        """All that this pass needs of the previous result."""
        region = self.counted if self.load.equalize else self.loaded
        return Region.whole(np.zeros_like(region.start)).where(self.is_blank[:, None], region)

    @property
    def is_on_bytes(self) -> bool:
        return self.load.dtype == UINT8 and (not self.operation or self.operation.has_byte_kernel)

    @property
    def only_crops(self) -> bool:
        changes = self.operation or self.load.equalize or self.store.axes != INTERLEAVED
        return not changes and self.store.only_crops

    @property
    def channels(self) -> int:
        return self.store.channels

    @property
    def dtype(self) -> DType:
        return self.store.dtype

    @cached_property
    def shapes(self) -> Array:
        """Each sample's kept array as it lies in memory: `[samples, 4]`."""
        sizes = self.kept.size
        return np.column_stack([sizes, np.full(len(sizes), self.channels)])[:, self.store.axes]


Plan = tuple[Pass, ...]


def plan(ops: Sequence[Op], form: Form, wanted: Region | None = None) -> Plan:
    """Passes that apply `ops` to samples of `form`, and yield all of the result or the part `wanted`.

    The samples need only hold `plan[0].reads`, which is how clips and huge volumes go in slabs.
    """
    if strangers := [op for op in ops if not isinstance(op, Op)]:
        raise TypeError(f"only an Op can be planned, not {strangers[0]!r}")
    passes = [_copy(form)]
    for op in ops:
        last = passes[-1]
        if fused := _fuse(last, op):
            passes[-1] = fused
        else:
            fresh = _fuse(_copy(Form(last.store.size, last.channels, last.dtype)), op)
            assert fresh, "an empty pass takes any operation"
            passes.append(fresh)

    needed = wanted or Region.whole(passes[-1].store.size)
    for index in reversed(range(len(passes))):
        passes[index] = replace(passes[index], kept=needed)
        if index:
            needed = passes[index].reads
    return tuple(passes)


def _copy(form: Form) -> Pass:
    whole = Region.whole(form.sizes)
    return Pass(Load(whole, form.channels, form.dtype), None, Store.plain(form), whole)


def _fuse(current: Pass, op: Op) -> Pass | None:
    """`current` followed by `op` as one pass, if one pass can do both."""
    load, store = current.load, current.store
    only_loads = not current.operation and store.only_crops
    taken = Region(store.start, store.start + store.size) + load.view.start
    match op:
        case Window():
            if op.fill is None or store.fill is None or np.array_equal(op.fill, store.fill):
                return replace(current, store=store.then_window(op))
        case Layout():
            return replace(current, store=replace(store, axes=op.axes))
        case Lookup() if current.is_on_bytes and store.dtype == UINT8:
            return replace(current, store=store.then_lookup(op.table))
        case Retouch() if op.format.fits_tile:
            if (
                current.is_on_bytes
                and store.table is None
                and (store.fill is None or op.depends_on != "place")
            ):
                return replace(current, store=store.then_retouch(op))
        case Equalize(white=None, nodata=None) if store.dtype == UINT8:
            if only_loads and not load.equalize:
                return replace(current, load=replace(load, equalize=op, counted=taken))
        case Stencil() if load.equalize and load.equalize.per_plane and op.mixes_planes:
            pass  # a GPU loads one plane's table for each tile
        case _ if load.equalize and op.measures:
            pass  # it would measure the source without the table
        case _ if only_loads and (op.has_byte_kernel or not load.equalize):
            result = Store.plain(op.result(Form(store.size, load.channels, load.dtype)))
            return replace(current, load=replace(load, view=taken), operation=op, store=result)
        case _ if op.has_byte_kernel and not op.measures and (as_loading := _retouching_in_load(current)):
            return _fuse(as_loading, op)
    return None


def _retouching_in_load(current: Pass) -> Pass | None:
    """A pass that only crops and retouches, with its store free again, if a table can do the retouches."""
    ops, store = tuple(each.op for each in current.store.retouches), replace(current.store, retouches=())
    is_table = ops and all(op.depends_on == "value" for op in ops)
    if not is_table or current.operation or current.load.equalize or not store.only_crops:
        return None
    return replace(current, load=replace(current.load, retouches=ops), store=store)
