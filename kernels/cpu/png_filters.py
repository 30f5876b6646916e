"""PNG's filters, which store each byte as its difference from a prediction by its neighbours.

Rows are bytes, and a pixel is `step` of them. A filtered row begins with the number of its filter.
"""

from typing import Any

import numpy as np

from ..geometry import Array
from .jit import Constant, compiled, inlined

NONE, SUB, UP, AVERAGE, PAETH = range(5)


def filtered(rows: Array, step: int) -> Array:
    """Paeth's filter throughout: choosing one for each row would save a hundredth."""
    lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    _filter(rows, step, np.zeros(rows.shape[1], np.uint8), lines)
    return lines


def unfiltered(lines: Array, step: int) -> Array:
    rows = np.empty((len(lines), lines.shape[1] - 1), np.uint8)
    _unfilter(lines, Constant(step), np.zeros(rows.shape[1], np.uint8), rows)
    return rows


@inlined
def _paeth(left: Any, up: Any, corner: Any) -> Any:
    """The one nearest to `left + up - corner`, in a form without branches."""
    left, up, corner = np.int16(left), np.int16(up), np.int16(corner)
    low, high = min(left, up), max(left, up)
    threshold = np.int16(3 * corner - left - up)
    nearest = low if high <= threshold else corner
    return high if threshold <= low else nearest


@compiled
def _filter(rows: Array, step: int, zeros: Array, lines: Array) -> None:
    for y in range(len(rows)):
        row, above = rows[y], rows[y - 1] if y else zeros
        lines[y, 0] = PAETH
        for x in range(step):
            lines[y, 1 + x] = row[x] - above[x]
        values, ups, line = row[step:], above[step:], lines[y, 1 + step :]
        for x in range(len(line)):
            line[x] = values[x] - _paeth(row[x], ups[x], above[x])


@compiled
def _unfilter(lines: Array, step: int, zeros: Array, rows: Array) -> None:
    for y in range(len(rows)):
        kind, line, row, above = lines[y, 0], lines[y, 1:], rows[y], rows[y - 1] if y else zeros
        for x in range(step):
            row[x] = line[x] + (0 if kind in (NONE, SUB) else above[x] >> (kind == AVERAGE))
        values, ups, line = row[step:], above[step:], line[step:]
        if kind == NONE:
            for x in range(len(line)):
                values[x] = line[x]
        elif kind == SUB:
            for x in range(len(line)):
                values[x] = line[x] + row[x]
        elif kind == UP:
            for x in range(len(line)):
                values[x] = line[x] + ups[x]
        elif kind == AVERAGE:
            for x in range(len(line)):
                values[x] = line[x] + (row[x] + ups[x] >> 1)
        else:
            for x in range(len(line)):
                values[x] = line[x] + _paeth(row[x], ups[x], above[x])
