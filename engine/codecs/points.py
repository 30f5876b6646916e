"""Point files: a .npy of coordinates, or a .csv in which nothing but the moved coordinates changes."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from .arrays import encode_array, view_array
from .formats import CSV, NPY, Format
from .tables import DELIMITERS, SAMPLED_ROWS, Row, Table, find_delimiter, is_number, read_numbers, read_table

AXES = "xyz"
_AXIS_NAME = re.compile(r"(?:#|//)?\s*([xyz])(?:\s*[(\[].*[)\]])?", re.IGNORECASE)
_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_NAME_THEM = "add a header that names the columns x, y and z"


@dataclass(frozen=True)
class _Sheet:
    """Where a text file holds its points."""

    table: Table
    delimiter: str
    rows: list[Row]
    columns: dict[int, int]
    """The file's column for each axis of the points."""
    decimal_mark: str


@dataclass(frozen=True, eq=False)
class PointFile:
    points: Array
    """float32 `[N, 1 to 3]`. A coordinate that the file leaves out is NaN."""
    named: bool = False
    """Whether a header names the columns. The points are then x, y, z, whatever their order in the file."""
    sheet: _Sheet | None = None


def read_points(data: bytes, format: Format) -> PointFile:
    if format == CSV:
        return _read_csv(data)
    array = view_array(data)
    if array.dtype.str[1:] != "f4" or array.ndim != 2 or not 1 <= array.shape[1] <= len(AXES):
        mend = "" if array.dtype == np.float32 else "; save them with .astype('float32')"
        raise PixmillError(
            f"points must be float32 [N,1], [N,2] or [N,3], not {array.dtype}{list(array.shape)}{mend}"
        )
    return PointFile(np.array(array, np.float32, order="C"))


def encode_points(file: PointFile, points: Array, format: Format) -> bytes:
    """`file` with `points` in place of its own."""
    if format == NPY:
        return encode_array(points)
    if format != CSV:
        raise PixmillError(f"points cannot be written as {format.name}; use --format csv or npy")
    if (sheet := file.sheet) is None:
        return "".join(",".join(map(_shortest, point)) + "\n" for point in points).encode()
    moved: dict[Row, dict[int, str]] = defaultdict(dict)
    for index, axis in np.argwhere((points != file.points) & ~np.isnan(file.points)).tolist():
        text = _shortest(points[index, axis]).replace(".", sheet.decimal_mark)
        moved[sheet.rows[index]][sheet.columns[axis]] = text
    return sheet.table.encode({row.line: row.with_cells(sheet.delimiter, new) for row, new in moved.items()})


def _shortest(value: np.float32) -> str:
    return np.format_float_positional(value, trim="-")


def _read_csv(data: bytes) -> PointFile:
    if not data:
        raise PixmillError("the file is empty")
    table = read_table(data)
    rows = [row for row in table.rows if not row.is_blank]
    if header := _find_header(rows):
        start, delimiter = header
        names = rows[start].cells(delimiter)
        names = names[1:] if delimiter == " " and names[0] == "#" else names
        columns = _named_columns(names, rows[start].line)
        rows = [row for row in rows[start + 1 :] if _holds_point(row, delimiter, names)]
    else:
        rows = [row for row in rows if not row.is_comment]
        delimiter = find_delimiter(rows)
        names = rows[0].cells(delimiter) if rows else []
        columns = _numeric_columns(rows[:SAMPLED_ROWS], delimiter) if rows else {0: 0}
    if len(rows) > 2 and _TOTALS & {cell.lower().rstrip(":") for cell in rows[-1].cells(delimiter)}:
        raise PixmillError(
            f"line {rows[-1].line}: looks like a row of totals, not a point; delete or rename it"
        )
    cells = [(row.line, cell) for row in rows for cell in _coordinates(row, delimiter, columns, len(names))]
    values, decimal_mark = _read_coordinates(cells, delimiter)
    points = np.full((len(rows), max(columns) + 1), np.nan, np.float32)
    points[:, list(columns)] = values.reshape(len(rows), len(columns))
    return PointFile(points, header is not None, _Sheet(table, delimiter, rows, columns, decimal_mark))


def _find_header(rows: list[Row]) -> tuple[int, str] | None:
    """The row above the points that names the most axes, and its delimiter. Titles may come before it."""
    header, most, rows = None, 0, rows[:SAMPLED_ROWS]
    for index, row in enumerate(rows):
        numbers = 0 if row.is_comment else sum(map(is_number, row.cells(find_delimiter([row]))))
        below = next((row for row in rows[index + 1 :] if not row.is_comment), None)
        counts = {mark: _count_axes(row, mark) for mark in DELIMITERS if _may_head(row, below, mark)}
        delimiter = max(counts, key=counts.__getitem__, default=",")
        count = counts.get(delimiter, 0)
        # One x beside numbers is a point's label, and one number alone may be part of a title.
        if count > max(most, min(numbers, 1)):
            header, most = (index, delimiter), count
        elif numbers > (header is None):
            break
    return header


def _count_axes(row: Row, delimiter: str) -> int:
    return sum(bool(_AXIS_NAME.fullmatch(name)) for name in row.cells(delimiter))


def _may_head(row: Row, below: Row | None, delimiter: str) -> bool:
    """Prose mentions x too, so a comment or words between spaces must match the row below, cell for cell."""
    if below is None or (delimiter != " " and not row.is_comment):
        return True
    names = Row(row.line, row.text.lstrip("# ")).cells(delimiter)
    return len(names) == len(below.cells(delimiter))


def _named_columns(names: list[str], line: int) -> dict[int, int]:
    columns: dict[int, int] = {}
    for column, name in enumerate(names):
        match = _AXIS_NAME.fullmatch(name)
        if match and columns.setdefault(AXES.index(match[1].lower()), column) != column:
            raise PixmillError(f"line {line}: two columns are named {match[1].lower()}; rename one")
    return columns


def _numeric_columns(rows: list[Row], delimiter: str) -> dict[int, int]:
    numeric = [{n for n, cell in enumerate(row.cells(delimiter)) if is_number(cell)} for row in rows]
    columns = sorted(set[int]().union(*numeric))
    if not numeric[0]:
        raise PixmillError(f"line {rows[0].line}: no column is named x, y or z; {_NAME_THEM}")
    if len(columns) > len(AXES):
        raise PixmillError(f"{len(columns)} columns hold numbers; {_NAME_THEM}")
    return dict(enumerate(columns))


def _holds_point(row: Row, delimiter: str, names: list[str]) -> bool:
    """A row that starts with # is a comment, unless that is a label such as #12 in a full row."""
    if not row.is_comment:
        return True
    cells = row.cells(delimiter)
    return not _AXIS_NAME.fullmatch(names[0]) and len(cells) == len(names) and any(map(is_number, cells[1:]))


def _coordinates(row: Row, delimiter: str, columns: dict[int, int], width: int) -> list[str]:
    cells = row.cells(delimiter)
    if len(cells) <= max(columns.values()) or any(cells[width:]):
        raise PixmillError(
            f"line {row.line}: has {len(cells)} cells, but the first row has {width}; "
            "quote any text or number that holds the delimiter"
        )
    return [cells[column] for column in columns.values()]


def _read_coordinates(cells: list[tuple[int, str]], delimiter: str) -> tuple[Array, str]:
    present = [index for index, (_, cell) in enumerate(cells) if cell.lower() not in _MISSING]
    numbers, decimal_mark = read_numbers([cells[index] for index in present], delimiter)
    values = np.full(len(cells), np.nan)
    values[present] = numbers
    for index in np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)[:1]:
        raise PixmillError(f"line {cells[index][0]}: {cells[index][1][:40]!r} is too large for float32")
    return values, decimal_mark
