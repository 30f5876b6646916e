"""The two forms of a metadata file, read as rows and written again with some cells changed."""

import csv
import io
import json
import re
from typing import Any

from ..errors import PixmillError

_FILE_CELL = re.compile(r'("((?:\w+_)?file_name)"\s*:\s*)("(?:[^"\\]|\\.)*")')
FILE_COLUMN = re.compile(r"(?:\w+_)?file_name")
_SEPARATOR = re.compile(r'file_name"? *([,;\t|] *)|([,;\t|] *)"?\w*file_name', re.IGNORECASE)


class JsonLines:
    """Rows stay text, so that numbers and escapes are kept as they were typed."""

    header = ""

    def __init__(self, name: str, text: str) -> None:
        self.rows: list[Any] = []
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if not (line := line.strip()):
                continue
            try:
                if not isinstance(json.loads(line), dict):
                    raise ValueError("is not a JSON object")
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise PixmillError(
                    f"{name}, line {number}: {cause}; each line must hold one object"
                ) from None
            self.rows.append(line)

    def cells(self, row: str) -> dict[str, Any]:
        return dict(json.loads(row))

    def renamed(self, row: str, names: dict[str, str]) -> str:
        cells = self.cells(row)

        def new(cell: re.Match[str]) -> str:
            if cell[2] in names and json.loads(cell[3]) == cells[cell[2]]:
                return cell[1] + json.dumps(names[cell[2]], ensure_ascii=not names[cell[2]].isprintable())
            return cell[0]

        return _FILE_CELL.sub(new, row) + "\n"

    def with_cells(self, row: str, cells: dict[str, Any]) -> str:
        return json.dumps(self.cells(row) | cells)


class Csv:
    def __init__(self, name: str, text: str) -> None:
        self.rows: list[Any] = []
        self._columns: list[str] = []
        mark = _SEPARATOR.search(text)
        gap = mark[1] or mark[2] if mark else ","
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=gap[0], skipinitialspace=len(gap) > 1, strict=True)
        try:
            for row in reader:
                if not self._columns:
                    columns = [_column(cell) for cell in row]
                    self._columns = columns if any(map(FILE_COLUMN.fullmatch, columns)) else []
                elif "".join(row[len(self._columns) :]).strip():
                    raise csv.Error(
                        "has more cells than the header; put a cell that holds a separator in quotes"
                    )
                elif "".join(row).strip():
                    self.rows.append(row[: len(self._columns)])
        except csv.Error as error:
            raise PixmillError(f"{name}, line {reader.line_num}: {error}") from None
        self.header = _csv_line(self._columns)

    def cells(self, row: list[str]) -> dict[str, Any]:
        return dict(zip(self._columns, row, strict=False))

    def renamed(self, row: list[str], names: dict[str, str]) -> str:
        return _csv_line(self.with_cells(row, names))

    def with_cells(self, row: list[str], cells: dict[str, Any]) -> list[str]:
        return [cells.get(column, cell) for column, cell in zip(self._columns, row, strict=False)]


def read_table(name: str, text: str) -> JsonLines | Csv:
    return Csv(name, text) if name.lower().endswith(".csv") else JsonLines(name, text)


def _column(cell: str) -> str:
    name = cell.strip().strip('"')
    return "file_name" if name.lower() == "file_name" else cell.strip()


def _csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # it quotes a lone CR or LF only if its own line end has both
    return line.getvalue().removesuffix("\r\n") + "\n"
