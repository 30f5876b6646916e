"""What the tiled kernels are given: a table with a job for each sample, and how they load and store."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..geometry import Array, Integers, Triples, X, Y, Z
from ..levels import UINT8, DType, real_type
from ..plan import Pass
from .batch import Batch, Grid, with_channels
from .compiler import Program
from .runtime import launch, number_blocks, upload

TILE_VALUES, CHUNK, THREADS = 384, 16, 256
MAX_CHANNELS = 4
STRIP_ROWS = 16
SCRATCH_VALUES = 1 << 27
"""About so many at a time, however far a huge window extends small samples."""

C_TYPES = {
    "uint8": "u8",
    "int8": "i8",
    "uint16": "u16",
    "int16": "short",
    "int32": "int",
    "float16": "f16",
    "float32": "float",
    "float64": "double",
}

JOB = np.dtype(
    [
        ("source", "i8"),  # the address of pixel (0, 0, 0), which need not be in memory
        ("source_strides", "i8", 2),
        ("target", "i8"),  # the address of the first result
        ("target_strides", "i8", 4),
        ("tones", "i8"),  # equalize's table for plane 0
        ("table", "i8"),
        ("weights", "i8"),
        ("retouches", "i8"),  # the record of ops/retouch/tile.cuh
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
        ("centre", "i4", 3),  # the tap of a window that its result stands for
        ("columns", "i4"),  # of a strip of values.cuh
        ("first_plane", "i4"),  # of its sample's results, where each plane is a job
    ],
    align=True,
)


class Share(NamedTuple):
    """The samples and channels of a pass that one Work computes."""

    of: Pass
    rows: Integers
    channels: range

    def of_channels(self, values: Array) -> Array:
        """Its own along the last axis, filled up to the MAX_CHANNELS that a job has room for."""
        return values.take(self.channels.start + np.arange(MAX_CHANNELS), axis=-1, mode="clip")


@dataclass(frozen=True)
class Storing:
    """The form of the results: see store.cuh."""

    channels: int
    dtype: DType = UINT8
    has_table: bool = False
    layout: str = "INTERLEAVED"
    retouches: str = ""
    """Their structs, as a list in C++."""


@dataclass(frozen=True, eq=False)
class Work:
    jobs: Array
    channels: int
    equalizes: bool
    storing: Storing
    dtype: DType = UINT8
    """Of the source."""
    keeps: tuple[Any, ...] = ()
    """The memory that `jobs` point into."""

    @property
    def table_bytes(self) -> int:
        """The shared memory that equalize's table and the store's take."""
        loading = self.channels if self.equalizes else 0
        storing = self.storing.channels * self.storing.dtype.itemsize if self.storing.has_table else 0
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

    def with_table(self, table: Array, axes: int) -> "Work":
        """A table of so many axes serves all jobs. With one more in front, each has its own."""
        memory, (address,) = upload(table)
        own = 0 if table.ndim == axes else np.arange(len(table)) * (table.nbytes // max(len(table), 1))
        return self.setting(memory, table=address + own)

    def whole(self, per_plane: bool) -> "Work":
        """The same jobs on all of their sources, or of the planes that they begin at."""
        along, jobs = [per_plane, False, False], self.jobs
        return self.setting(start=np.where(along, jobs["start"], 0), size=np.where(along, 1, jobs["bounds"]))

    def split(self, size: Triples, dtype: DType = UINT8) -> tuple["Work", "Work"]:
        """Two halves: one writes an interim result of `size` to scratch memory, and one reads it."""
        scratch = Batch.empty(with_channels(size.astype(np.int64), self.channels), dtype)
        grid = scratch.grid
        first = self.writing(grid, scratch).setting(size=size)
        second = self.reading(grid, scratch).setting(start=0, bounds=size)
        plainly = Storing(self.channels, dtype)
        return replace(first, storing=plainly), replace(second, equalizes=False, dtype=dtype)

    def by_plane(self) -> tuple["Work", Integers]:
        """A job for each plane, and the job that each came from."""
        firsts, owners = number_blocks(self.jobs["size"][:, Z])
        jobs, planes = self.jobs[owners], np.arange(len(owners)) - firsts[owners]
        jobs["target"] += planes * jobs["target_strides"][:, Z]
        jobs["start"][:, Z] += planes
        jobs["first_plane"] += planes
        jobs["size"][:, Z] = 1
        return replace(self, jobs=jobs), owners

    def launch(self, file: str, rows: int, resident: int, shared: int = 0, **constants: int | str) -> None:
        """Queue the file's kernel on tiles of `rows` rows, with registers for `resident` blocks."""
        storing = self.storing
        program = Program.of(
            file,
            THREADS=THREADS,
            BLOCKS=resident,
            ROWS=rows,
            CHANNELS=self.channels,
            EQUALIZES=self.equalizes,
            OUT_CHANNELS=storing.channels,
            Element=f"u{8 * storing.dtype.itemsize}",
            HAS_TABLE=storing.has_table,
            LAYOUT=storing.layout,
            **constants,
        )
        if storing.retouches:
            retouching = (*program.constants, ("RETOUCHES", storing.retouches))
            program = Program(file, retouching, headers=("ops/retouch/tile.cuh",))
        self._queue(program, program.name, rows, TILE_VALUES // self.channels * self.channels, (), shared)

    def launch_values(
        self,
        file: str,
        *arguments: Any,
        rows: int = STRIP_ROWS,
        columns: Integers | int = THREADS,
        real: DType | None = None,
        entry: str = "",
        **constants: int | str,
    ) -> Program:
        """Queue a kernel of values.cuh on strips of so many rows and values. `arguments` are scalars."""
        types = {"Source": self.dtype, "Result": self.storing.dtype, "Real": real or real_type(self.dtype)}
        program = Program.of(
            file,
            THREADS=THREADS,
            ROWS=rows,
            CHANNELS=self.channels,
            OUT_CHANNELS=self.storing.channels,
            **{name: C_TYPES[dtype.name] for name, dtype in types.items()},
            **constants,
        )
        replace(self, channels=self.storing.channels)._queue(
            program, entry or program.name, rows, columns, arguments
        )
        return program

    def _queue(
        self,
        program: Program,
        entry: str,
        rows: int,
        columns: Integers | int,
        arguments: tuple[Any, ...],
        shared: int = 0,
    ) -> None:
        jobs = _copied(self.jobs)
        size = jobs["size"].astype(np.int64)
        tiles = size[:, Z] * -(-size[:, Y] // rows) * -(-size[:, X] * self.channels // columns)
        (jobs["first_tile"], owners), jobs["columns"] = number_blocks(tiles), columns
        tiles_each = np.uint32(tiles[0] if len(tiles) and (tiles == tiles[0]).all() else 0)
        _memory, addresses = upload(jobs, np.empty(0) if tiles_each else owners)
        launch(program, entry, len(owners), THREADS, *addresses, tiles_each, *arguments, shared=shared)


def in_rounds(scratch_values: Integers) -> list[Integers]:
    """The jobs that need so much scratch memory each, as groups that fit at a time."""
    ends = np.flatnonzero(np.diff(scratch_values.cumsum() // SCRATCH_VALUES)) + 1
    return [part for part in np.split(np.arange(len(scratch_values)), ends) if len(part)]


def _copied(jobs: Array) -> Array:
    """As bytes, since NumPy copies records field by field."""
    return jobs.view(np.uint8).copy().view(JOB)


def window(depth: int, height: int, width: int) -> dict[str, int]:
    """The constants of load.cuh."""
    return {"WINDOW_DEPTH": depth, "WINDOW_HEIGHT": height, "WINDOW_WIDTH": width}
