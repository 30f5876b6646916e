"""What the tiled kernels are given: a table with a job for each sample, and how they load and store."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..geometry import Array, Integers, Triples, X, Y, Z
from ..ops import UINT8
from ..plan import Pass
from .batch import Batch, Grid, with_channels
from .compiler import Program
from .runtime import launch, number_blocks, upload

TILE_VALUES, CHUNK, THREADS = 384, 16, 256
MAX_CHANNELS = 4

JOB = np.dtype(
    [
        ("source", "i8"),  # the address of pixel (0, 0, 0), which need not be in memory
        ("source_strides", "i8", 2),
        ("target", "i8"),  # the address of the first result
        ("target_strides", "i8", 4),
        ("tones", "i8"),  # equalize's table for plane 0
        ("table", "i8"),
        ("weights", "i8"),
        ("bounds", "i4", 3),  # the source's size, where borders begin
        ("start", "i4", 3),  # the first source pixel of the first result
        ("size", "i4", 3),  # of the results
        ("tones_plane", "i4"),
        ("first_tile", "i4"),
        ("divisors", "i4", 2),
        ("fill", "u1", MAX_CHANNELS),
        ("border", "u1"),
        ("is_vertical", "?"),
        ("has_alpha", "?"),
    ],
    align=True,
)


class Share(NamedTuple):
    """The samples and channels of a pass that one Work computes."""

    of: Pass
    rows: Integers
    channels: range


@dataclass(frozen=True)
class Storing:
    """The form of the results: see store.cuh."""

    channels: int
    itemsize: int = 1
    has_table: bool = False
    layout: str = "INTERLEAVED"


@dataclass(frozen=True, eq=False)
class Work:
    jobs: Array
    channels: int
    equalizes: bool
    storing: Storing
    keeps: tuple[Any, ...] = ()
    """The memory that `jobs` point into."""

    @property
    def table_bytes(self) -> int:
        """The shared memory that equalize's table and the store's take."""
        loading = self.channels if self.equalizes else 0
        storing = self.storing.channels * self.storing.itemsize if self.storing.has_table else 0
        return 256 * (loading + storing)

    def __getitem__(self, chosen: Any) -> "Work":
        return replace(self, jobs=self.jobs[chosen])

    def setting(self, *keeps: Any, **fields: Any) -> "Work":
        jobs = _copied(self.jobs)
        for name, value in fields.items():
            jobs[name] = value
        return replace(self, jobs=jobs, keeps=(*self.keeps, *keeps))

    def reading(self, source: Grid, *keeps: Any) -> "Work":
        return self.setting(*keeps, source=source.corners, source_strides=source.strides[:, :2])

    def writing(self, target: Grid, *keeps: Any) -> "Work":
        return self.setting(*keeps, target=target.corners, target_strides=target.strides)

    def split(self, size: Triples, dtype: np.dtype[Any] = UINT8) -> tuple["Work", "Work"]:
        """Two halves: one writes an interim result of `size` to scratch memory, and one reads it."""
        scratch = Batch.empty(with_channels(size, self.channels), dtype)
        grid = scratch.grid
        first = self.writing(grid, scratch).setting(size=size)
        second = self.reading(grid, scratch).setting(start=0, bounds=size)
        plainly = Storing(self.channels, dtype.itemsize)
        return replace(first, storing=plainly), replace(second, equalizes=False)

    def by_plane(self) -> tuple["Work", Integers]:
        """A job for each plane, and the job that each came from."""
        firsts, owners = number_blocks(self.jobs["size"][:, Z])
        jobs, planes = self.jobs[owners], np.arange(len(owners)) - firsts[owners]
        jobs["target"] += planes * jobs["target_strides"][:, Z]
        jobs["start"][:, Z] += planes
        jobs["size"][:, Z] = 1
        return replace(self, jobs=jobs), owners

    def launch(self, file: str, rows: int, resident: int, shared: int = 0, **constants: int | str) -> None:
        """Queue the file's kernel on tiles of `rows` rows, with registers for `resident` blocks."""
        storing, jobs = self.storing, _copied(self.jobs)
        program = Program.of(
            file,
            THREADS=THREADS,
            BLOCKS=resident,
            ROWS=rows,
            CHANNELS=self.channels,
            EQUALIZES=self.equalizes,
            OUT_CHANNELS=storing.channels,
            Element=f"u{8 * storing.itemsize}",
            HAS_TABLE=storing.has_table,
            LAYOUT=storing.layout,
            **constants,
        )
        size = jobs["size"].astype(np.int64)
        tiles = size[:, Z] * -(-size[:, Y] // rows) * -(-size[:, X] // (TILE_VALUES // self.channels))
        jobs["first_tile"], owners = number_blocks(tiles)
        tiles_each = np.uint32(tiles[0] if len(tiles) and (tiles == tiles[0]).all() else 0)
        _memory, addresses = upload(jobs, np.empty(0) if tiles_each else owners)
        launch(program, program.name, len(owners), THREADS, *addresses, tiles_each, shared=shared)


def _copied(jobs: Array) -> Array:
    """As bytes, since NumPy copies records field by field."""
    return jobs.view(np.uint8).copy().view(JOB)


def window(depth: int, height: int, width: int) -> dict[str, int]:
    """The constants of load.cuh."""
    return {"WINDOW_DEPTH": depth, "WINDOW_HEIGHT": height, "WINDOW_WIDTH": width}
