from dataclasses import dataclass, replace

import numpy as np

from ...kernels.geometry import Integers, Triples, X, Y
from ...kernels.ops import Measuring, Sometimes, Window
from ..batch import MAX_LENGTH, Batch, mix
from ..errors import PixmillError
from .base import Step, argument, zyx
from .values import PLANE_SIZE, number

MAX_TILES = 250_000
"""Of one input, with its copies."""


@dataclass(frozen=True, eq=False)
class Tile(Step):
    """Cut each input into tiles, named NAME_X_Y by their corners. Labels and masks are cut with them.

    The last tile of a row or column is moved back to end at the edge. A side smaller than the tile stays
    whole. Later steps work on each tile alone.
    """

    name = "tile"
    example = "tile:640:overlap=0.2"

    size: tuple[int, ...] = argument(PLANE_SIZE, "A tile's size.")
    overlap: float = argument(
        number(0, MAX_LENGTH), "Of neighbours: below 1 a share of the tile, and else pixels.", default=0
    )
    empty: float = argument(number(0, 1), "The share of tiles without objects that is kept.", default=1)

    def check(self) -> None:
        if self.overlap >= 1 and self.overlap != int(self.overlap):
            raise PixmillError(f"overlap must be a share below 1, or whole pixels; got {self.overlap:g}")
        if self.overlap >= min(self.size):
            raise PixmillError(f"overlap must be less than the tile's side, {min(self.size)}")

    @property
    def is_random(self) -> bool:
        return 0 < self.empty < 1

    @property
    def may_cut(self) -> bool:
        return True

    @property
    def changes_count(self) -> bool:
        return True

    @property
    def needs_labels(self) -> bool:
        return self.empty < 1

    def unaugmented(self) -> list[Step]:
        return [replace(self, empty=1)]

    def apply(self, batch: Batch) -> Batch:
        if any(isinstance(op.op if isinstance(op, Sometimes) else op, Measuring) for op in batch.pending):
            batch = batch.computed()  # or each tile would count the whole picture again
        size = batch.sizes.copy()
        size[:, Y:] = np.minimum(size[:, Y:], zyx(self.size, 1)[Y:])
        rows, corners = self._corners(batch.sizes - size)
        tiles = batch.take(rows)
        tiles = _named(tiles.then(Window(corners, size[rows], tiles.each(False))), corners)
        return self._without_background(tiles) if self.needs_labels else tiles

    def _corners(self, spare: Triples) -> tuple[Integers, Triples]:
        """For each tile, the row that it is cut from and its first corner."""
        sides = np.array(zyx(self.size, 1))
        overlap = np.rint(self.overlap * sides) if self.overlap < 1 else self.overlap
        stride = np.maximum(sides - overlap, 1).astype(np.int64)
        grid = -(-spare // stride) + 1
        counts = grid.prod(axis=1)
        if counts.sum(dtype=float) > MAX_TILES:
            raise PixmillError(f"would give over {MAX_TILES:,} tiles; make them larger, or overlap less")
        rows = np.repeat(np.arange(len(spare)), counts)
        numbers = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        places = np.column_stack([np.zeros_like(rows), *np.divmod(numbers, grid[rows, X])])
        return rows, np.minimum(places * stride, spare[rows])

    def _without_background(self, tiles: Batch) -> Batch:
        assert tiles.find_objects
        is_kept = np.array(tiles.find_objects(tiles))
        if self.is_random:
            is_kept |= tiles.uniform(0) < self.empty
        reason = f"tile: no tile holds an object, and empty={self.empty:g}"
        return tiles.drop(dict.fromkeys(np.flatnonzero(~is_kept).tolist(), reason))


def _named(tiles: Batch, corners: Triples) -> Batch:
    """Each tile takes its name, and a seed of its own, from its corner."""
    names = np.array([f"_{x}_{y}" for _, y, x in corners.tolist()], object)
    places = (corners[:, Y] << 32 | corners[:, X]).astype(np.uint64)
    rows = tiles.rows
    return replace(tiles, rows=rows._replace(tiles=rows.tiles + names, seeds=mix(rows.seeds ^ places, 0)))
