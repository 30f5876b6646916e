"""metadata.jsonl and metadata.csv, as Hugging Face's imagefolder has them: a row for each picture."""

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
from .metadata_tables import FILE_COLUMN, read_table
from .stated_sizes import new_sides, sides_among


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


def _rows_in(piece: bytes) -> list[dict[str, Any]]:
    fields = json.loads(piece)
    return list(fields.get("rows", [fields]))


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
        self._tables = {name: read_table(name, read_text(source, name)) for name in found}
        self._rows: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._sides: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for name, table in self._tables.items():
            strays = []
            for row in table.rows:
                paths = self._paths(name, cells := table.cells(row))
                if not (image := self._image(paths)):
                    strays.append(next(iter(paths.values()), "one without a file_name"))
                elif member:
                    self._rows[image].append((name, row))
                elif (sides := sides_among(cells)) and sides not in self._sides[image]:
                    self._sides[image].append(sides)
                if len(paths) > 1 and len(together := self._inputs.intersection(paths.values())) > 1:
                    self.partners.append(together)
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
            if FILE_COLUMN.fullmatch(column) and isinstance(cell, str) and cell.strip()
        }

    def _image(self, paths: dict[str, str]) -> str | None:
        candidates = [paths["file_name"]] if "file_name" in paths else paths.values()
        return next((path for path in candidates if path in self._inputs), None)

    def ticket(self, name: str) -> RowTicket | None:
        if name in self._sides:
            return RowTicket(Rows(self._sides[name]), "")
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
                stated = sides_among(cells)
                pieces = outputs.pieces(image) if stated else []
                for number, results in enumerate(self._results(image, paths, outputs)):
                    sides = _rows_in(pieces[number])[self._sides[image].index(stated)] if pieces else stated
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
        if all(columns.values()):  # or one of its inputs has failed or was dropped
            if other := next((paths[it] for it in columns if len(columns[it]) != len(results)), None):
                raise PixmillError(
                    f"a row pairs {image} with {other}, but they give different numbers of results; "
                    "resize them to one size first"
                )
            for names in zip(*columns.values(), strict=True):
                yield dict(zip(columns, names, strict=True))
