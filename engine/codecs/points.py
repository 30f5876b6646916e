"""Point files: a .npy of coordinates, or a .csv in which nothing but the moved coordinates changes."""

import codecs
import re
from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError
from . import arrays, tables
from .formats import CSV, NPY, Format
from .tables import NUMBER, SAMPLED_ROWS, Row

_AXIS_NAME = re.compile(r"(?:#|//)?\s*([xyz])(?:\s*[(\[].*[)\]])?", re.IGNORECASE)
_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})
_NAME_THEM = "add a header that names the columns x, y and z"
_TOTAL = re.compile(r"(totals?|grand total|sum):*", re.IGNORECASE)


class PointFile(NamedTuple):
    points: Array  # float32 [N, 1 to 3]; a coordinate that the file leaves out is NaN
    named: bool = False  # by a header; the points are then x, y, z, whatever their order in the file
    sheet: "_Sheet | None" = None


def read_points(data: bytes, format: Format) -> PointFile:
    if not data:
        raise PixmillError("the file is empty")
    if format == CSV:
        sheet = _Sheet(data)
        return PointFile(sheet.points, sheet.header is not None, sheet)
    array = arrays.view_array(data)
    if array.dtype.str[1:] != "f4" or array.shape[1:] not in ((1,), (2,), (3,)):
        mend = "" if array.dtype == np.float32 else "; save them with .astype('float32')"
        raise PixmillError(f"points must be float32 [N,1 to 3], not {array.dtype}{list(array.shape)}{mend}")
    return PointFile(np.array(array, np.float32, order="C"))


def encode_points(file: PointFile, points: Array, format: Format) -> bytes:
    """`file` with `points` in place of its own."""
    if format == NPY:
        return arrays.encode_array(points)
    if format != CSV:
        raise PixmillError(f"points cannot be written as {format.name}; use --format csv or npy")
    if file.sheet:
        return file.sheet.encode(points)
    return "".join(",".join(map(_shortest, point)) + "\n" for point in points).encode()


def _shortest(value: np.float32) -> str:
    return np.format_float_positional(value, trim="-")


class _Sheet:
    def __init__(self, data: bytes) -> None:
        self.encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        self.all_rows = tables.read_rows(data)
        rows = [row for row in self.all_rows if not row.is_blank]
        self.header, self.delimiter = _find_header(rows[:SAMPLED_ROWS])
        if self.header:
            names = _names(self.header, self.delimiter)
            self.rows = [row for row in rows if row.line > self.header.line and self._is_point(row, names)]
            self.columns = _named_columns(self.header, names)
        else:
            self.rows = [row for row in rows if not row.is_comment]
            names = self.rows[0].cells(self.delimiter) if self.rows else []
            self.columns = _unnamed_columns(self.rows[:SAMPLED_ROWS], self.delimiter)
        if len(self.rows) > 2 and any(map(_TOTAL.fullmatch, self.rows[-1].cells(self.delimiter))):
            raise self.rows[-1].error("looks like a row of totals, not a point; delete or rename it")
        self.points = np.full((len(self.rows), max(self.columns) + 1), np.nan, np.float32)
        numbers = []
        for point, row in zip(self.points, self.rows, strict=True):
            cells = row.cells(self.delimiter)
            if len(cells) <= max(self.columns.values()) or any(cells[len(names) :]):
                raise row.error(f"has {len(cells)} cells, not {len(names)}; quote any with a separator")
            for axis, column in self.columns.items():
                if cells[column].lower() not in _MISSING:
                    point[axis] = tables.read_number(row, cells[column])
                    numbers.append((row, cells[column]))
        self.decimal_mark = tables.decimal_mark(numbers, self.delimiter)

    def _is_point(self, row: Row, names: list[str]) -> bool:
        """A row that starts with # is a comment, unless that is a label such as #12 in a full row."""
        if not row.is_comment or _AXIS_NAME.fullmatch(names[0]):
            return not row.is_comment
        cells = row.cells(self.delimiter)
        return len(cells) == len(names) and any(map(NUMBER.fullmatch, cells))

    def encode(self, points: Array) -> bytes:
        texts = {row.line: row.text for row in self.all_rows}
        for index, axis in np.argwhere((points != self.points) & ~np.isnan(self.points)).tolist():
            line, new = self.rows[index].line, _shortest(points[index, axis]).replace(".", self.decimal_mark)
            texts[line] = Row(line, texts[line]).with_number(self.delimiter, self.columns[axis], new)
        return "".join(texts.values()).encode(self.encoding, "surrogateescape")


def _find_header(rows: list[Row]) -> tuple[Row | None, str]:
    """The row above the points that names the most axes, and the delimiter. Titles may come before it."""
    uncommented = [row for row in rows if not row.is_comment]
    header, delimiter, most = None, tables.find_delimiter(uncommented), 0
    for row in rows:
        last = uncommented[-1] if uncommented else row
        below = next((other for other in uncommented if other.line > row.line), last)
        numbers = 0 if row.is_comment else len(_number_columns([row], tables.find_delimiter([row])))
        for mark in tables.DELIMITERS:
            names = _names(row, mark)
            count = sum(1 for name in names if _AXIS_NAME.fullmatch(name))
            # Prose mentions x too, so a comment or words between spaces must match the row below.
            is_prose = (row.is_comment or mark == " ") and len(names) != len(_names(below, mark))
            if count > max(most, 1 if numbers else 0) and not is_prose:  # one x beside numbers is a label
                header, delimiter, most = row, mark, count
        if row != header and numbers > (0 if header else 1):  # one number alone may be part of a title
            break
    return header, delimiter


def _names(row: Row, delimiter: str) -> list[str]:
    return Row(row.line, row.text.lstrip("# ")).cells(delimiter)


def _named_columns(header: Row, names: list[str]) -> dict[int, int]:
    """The file's column for each axis."""
    columns: dict[int, int] = {}
    for column, match in enumerate(map(_AXIS_NAME.fullmatch, names)):
        if match and columns.setdefault("xyz".index(match[1].lower()), column) != column:
            raise header.error(f"two columns are named {match[1].lower()}; rename one")
    return columns


def _unnamed_columns(rows: list[Row], delimiter: str) -> dict[int, int]:
    if rows and not _number_columns(rows[:1], delimiter):
        raise rows[0].error(f"no column is named x, y or z; {_NAME_THEM}")
    columns = _number_columns(rows, delimiter) or [0]
    if len(columns) > 3:
        raise PixmillError(f"{len(columns)} columns hold numbers; {_NAME_THEM}")
    return dict(enumerate(columns))


def _number_columns(rows: list[Row], mark: str) -> list[int]:
    return sorted({n for row in rows for n, text in enumerate(row.cells(mark)) if NUMBER.fullmatch(text)})
