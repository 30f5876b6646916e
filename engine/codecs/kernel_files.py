"""Filter kernels saved as .npy, or as rows of text."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from .arrays import view_array
from .tables import COMMENT, Row, find_delimiter, read_numbers, read_table

KERNEL_SUFFIXES = (".npy", ".csv", ".txt")
MAX_KERNEL_BYTES = 64 << 20


def read_kernel_file(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_KERNEL_BYTES + 1)
        if len(data) > MAX_KERNEL_BYTES:
            raise PixmillError(f"a kernel file may hold at most {MAX_KERNEL_BYTES >> 20} MiB")
        return view_array(data) if path.suffix.lower() == ".npy" else _read_text(data)
    except OSError as error:
        raise PixmillError(f"{path}: {error.strerror}") from None
    except PixmillError as error:
        raise PixmillError(f"{path}: {error}") from None


def _read_text(data: bytes) -> Array:
    lines = [Row(row.line, COMMENT.sub("", row.text)) for row in read_table(data).rows]
    blocks = [list(block) for is_blank, block in groupby(lines, lambda row: row.is_blank) if not is_blank]
    rows = [row for block in blocks for row in block]
    if not rows:
        raise PixmillError("holds no weights")
    delimiter = find_delimiter(rows)
    grid = _without_margins([Row(row.line, row.text.rstrip().rstrip(",;")).cells(delimiter) for row in rows])
    cells = [(row.line, cell) for row, contents in zip(rows, grid, strict=True) for cell in contents]
    weights, _ = read_numbers(cells, delimiter)
    width = len(grid[0])
    for row, contents in zip(rows, grid, strict=True):
        if len(contents) != width:
            raise PixmillError(
                f"rows must be equally long: line {rows[0].line} has {width} values, "
                f"line {row.line} has {len(contents)}"
            )
    _check_shape_is_plain(blocks, width)
    return np.reshape(weights, (-1, width))


def _without_margins(grid: list[list[str]]) -> list[list[str]]:
    """A spreadsheet saves the empty columns beside a block of cells."""
    filled = [[column for column, cell in enumerate(cells) if cell] or [0] for cells in grid]
    left = min(columns[0] for columns in filled)
    return [cells[left : columns[-1] + 1] for cells, columns in zip(grid, filled, strict=True)]


def _check_shape_is_plain(blocks: list[list[Row]], width: int) -> None:
    if len(blocks) > 1 < width and all(len(block) == width for block in blocks):
        raise PixmillError(
            f"{len(blocks)} separate blocks of {width}x{width} may be one tall kernel or a 3D one; "
            "remove the lines between them, or save a 3D kernel as .npy"
        )
    if all(re.fullmatch(r"-?0,\d+", row.text.strip()) for block in blocks for row in block):
        first = blocks[0][0]
        raise PixmillError(
            f"line {first.line}: {first.text.strip()[:40]!r} may be one number or two; "
            "write a decimal point, or put a space after the comma"
        )
