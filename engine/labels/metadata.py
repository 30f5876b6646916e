"""metadata.jsonl and metadata.csv, as Hugging Face's imagefolder has them: a row for each picture."""

import csv
import io
import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import PixmillError
from ..motion import Motion
from ..sources import Listing, Source
from ..sources.base import ANYONE, shared_mode
from .base import Figure, LabelSet, Outputs, Ticket, lacked, read_file, read_text, some, stamps
from .stated_sizes import SIDES, new_sides

_FILE_CELL = re.compile(r'("((?:\w+_)?file_name)"\s*:\s*)("(?:[^"\\]|\\.)*")')
_FILE_COLUMN = re.compile(r"(?:\w+_)?file_name")
_SEPARATOR = re.compile(r'file_name"? *([,;\t|] *)|([,;\t|] *)"?\w*file_name', re.IGNORECASE)


class Rows(NamedTuple):
    """The cells of one picture's rows."""

    rows: list[dict[str, Any]]

    def moved(self, motion: Motion, tally: Counter[str]) -> "Rows":
        return Rows([cells | new_sides(cells, motion) for cells in self.rows])

    @property
    def has_objects(self) -> bool:
        return False

    def encoded(self) -> bytes:
        return json.dumps(self.rows[0] if len(self.rows) == 1 else {"rows": self.rows}).encode()

    def figures(self, width: int, height: int) -> list[Figure]:
        return []


@dataclass
class RowTicket(Ticket):
    """A tree has one file for all rows, so that editing one redoes no picture. Only their sides travel."""

    rows: Rows
    member: str
    """Empty for a tree."""
    mode: int = ANYONE

    is_positional = False

    @property
    def version(self) -> object:
        return self.rows.encoded() if self.member else None

    def load(self, source: Source) -> Rows:
        return self.rows


class _JsonLines:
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


class _Csv:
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
                    self._columns = columns if any(map(_FILE_COLUMN.fullmatch, columns)) else []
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


def _column(cell: str) -> str:
    name = cell.strip().strip('"')
    return "file_name" if name.lower() == "file_name" else cell.strip()


def _csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # it quotes a lone CR or LF only if its own line end has both
    return line.getvalue().removesuffix("\r\n") + "\n"


def _sides_among(cells: dict[str, Any]) -> dict[str, Any]:
    return {side: cells[side] for side in SIDES} if all(side in cells for side in SIDES) else {}


def has_file_names(source: Source, name: str) -> bool:
    """Other tables are called metadata.csv too."""
    head = read_file(source, name)[: 1 << 16].replace(b"\0", b"")
    return bool(re.search(rb"(?i)file_name\b", head))


class MetadataSet(LabelSet):
    has_positions = False

    def __init__(
        self,
        source: Source,
        files: Listing,
        images: Listing,
        member: str | None,
        tickets: Callable[[str], tuple[Ticket, ...]],
    ) -> None:
        """`member` is the rows' in a shard, or None for a tree. `tickets` gives an input's masks."""
        super().__init__()
        self._inputs, self._member, self._tickets = set(images.names), member, tickets
        found = stamps(files)
        self.version, self.mode = found, shared_mode(stamp.mode for stamp in found.values())
        self.files = [] if member else list(found)
        self._tables = {
            name: (_Csv if name.endswith(".csv") else _JsonLines)(name, read_text(source, name))
            for name in found
        }
        self._rows: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._sides: dict[str, dict[str, Any]] = {}
        for name, table in self._tables.items():
            strays = []
            for row in table.rows:
                paths = self._paths(name, cells := table.cells(row))
                if not (image := self._image(paths)):
                    strays.append(next(iter(paths.values()), "one without a file_name"))
                elif member:
                    self._rows[image].append((name, row))
                elif sides := _sides_among(cells):
                    self._sides.setdefault(image, sides)
            if strays:
                self.warnings.append(f"{name}: no input was found for {some(strays, 'of its rows')}")
                self.orphans += lacked(name, strays)
        self.has_pieces = bool(self._sides)

    def _paths(self, name: str, cells: dict[str, Any]) -> dict[str, str]:
        """The files that a row names, by column, as SRC has them."""
        folder = posixpath.dirname(name)
        return {
            column: posixpath.normpath(posixpath.join(folder, cell.strip().replace("\\", "/")))
            for column, cell in cells.items()
            if _FILE_COLUMN.fullmatch(column) and isinstance(cell, str) and cell.strip()
        }

    def _image(self, paths: dict[str, str]) -> str | None:
        candidates = [paths["file_name"]] if "file_name" in paths else paths.values()
        return next((path for path in candidates if path in self._inputs), None)

    def ticket(self, name: str) -> RowTicket | None:
        if name in self._sides:
            return RowTicket(Rows([self._sides[name]]), "")
        if not self._member or name not in self._rows:
            return None
        rows = [self._tables[table].cells(row) for table, row in self._rows[name]]
        return RowTicket(Rows(rows), self._member, self.mode)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        table, folder = self._tables[name], f"/{posixpath.dirname(outputs.pooled(name))}"
        with Path(path).open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(table.header)
            for row in table.rows:
                paths = self._paths(name, cells := table.cells(row))
                if not (image := self._image(paths)):
                    continue
                stated = _sides_among(cells)
                pieces = outputs.pieces(image) if stated == self._sides.get(image) else []
                for number, results in enumerate(self._results(image, paths, outputs)):
                    sides = json.loads(pieces[number]) if pieces else stated
                    names = {
                        column: posixpath.relpath(f"/{outputs.pooled(each)}", folder)
                        for column, each in results.items()
                    }
                    own: Any = row if sides == stated else table.with_cells(row, sides)
                    file.write(table.renamed(own, names))

    def _results(self, image: str, paths: dict[str, str], outputs: Outputs) -> Iterator[dict[str, str]]:
        """For each result, the new names in a row. It may name other inputs, and its picture's masks."""
        results = outputs.names.get(image, [])
        followers = (
            {each.file[0]: each for each in self._tickets(image) if each.file} if len(paths) > 1 else {}
        )
        columns = {}
        for column, path in paths.items():
            if path in self._inputs:
                columns[column] = outputs.names.get(path, [])
            elif path in followers:
                columns[column] = list(map(followers[path].output, results))
        if all(len(names) == len(results) for names in columns.values()):
            for names in zip(*columns.values(), strict=True):
                yield dict(zip(columns, names, strict=True))
