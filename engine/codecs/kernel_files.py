"""Filter kernels saved as .npy, or as rows of text."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError, explain
from .arrays import view_array
from .tables import COMMENT, Row, decimal_mark, find_delimiter, read_number, read_rows

MAX_KERNEL_BYTES = 64 << 20


def read_kernel_file(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_KERNEL_BYTES + 1)
        if len(data) > MAX_KERNEL_BYTES:
            raise PixmillError(f"a kernel file may hold at most {MAX_KERNEL_BYTES >> 20} MiB")
        return view_array(data) if path.suffix.lower() == ".npy" else _read_text(data)
    except (OSError, PixmillError) as error:
        raise PixmillError(f"{path}: {explain(error)}") from None


def _read_text(data: bytes) -> Array:
    lines = [Row(line, COMMENT.sub("", text).rstrip()) for line, text in read_rows(data)]
    blocks = [list(rows) for blank, rows in groupby(lines, lambda row: row.is_blank) if not blank]
    rows = [row for block in blocks for row in block]
    if not rows:
        raise PixmillError("holds no weights")
    delimiter = find_delimiter(rows)
    grid = [Row(line, text.rstrip(",;")).cells(delimiter) for line, text in rows]
    # A spreadsheet saves the empty columns beside a block of cells.
    filled = [[n for n, cell in enumerate(cells) if cell] or [0] for cells in grid]
    left = min(columns[0] for columns in filled)
    grid = [cells[left : columns[-1] + 1] for cells, columns in zip(grid, filled, strict=True)]
    numbers = [(row, cell) for row, cells in zip(rows, grid, strict=True) for cell in cells]
    weights, width = [read_number(*number) for number in numbers], len(grid[0])
    decimal_mark(numbers, delimiter)
    for row, cells in zip(rows, grid, strict=True):
        if len(cells) != width:
            raise PixmillError(f"line {rows[0].line} has {width} values, line {row.line} has {len(cells)}")
    if len(blocks) > 1 and width > 1 and all(len(block) == width for block in blocks):
        raise blocks[1][0].error("blocks may be one tall kernel or a 3D one; join them, or save 3D as .npy")
    if all(re.fullmatch(r"\s*-?0,\d+", row.text) for row in rows):
        raise rows[0].error(f"{rows[0].text[:40]!r} may be one number or two; write it as 0.25 or 0, 25")
    return np.reshape(weights, (-1, width))
