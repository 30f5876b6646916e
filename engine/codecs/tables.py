"""Tables of numbers as editors and spreadsheets save them, with every character kept for writing back."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ..errors import PixmillError

DELIMITERS = ("\t", ";", "|", ",", " ")
"""In order of precedence: beside any of the first three, a comma is a decimal mark."""

COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
"""Not a spreadsheet's error, such as #DIV/0!."""
SAMPLED_ROWS = 100
"""How many rows decide a table's delimiter, header and columns."""

_BOM = "\ufeff"
_QUOTED = r'"(?:[^"]|"")*+"'
# A quote opens a cell only at the cell's start, so 5" is plain text.
_RECORD = re.compile(rf'(?:(?<![^\s,;|]){_QUOTED}(?![^\s,;|])|[^"\r\n]++|")*+(?:\r\n?|\n|\Z)')
_NUMBER = r"[-+\u2212]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][-+]?\d++)?"
_IS_NUMBER = re.compile(rf"{_NUMBER}(?:/[1-9]\d*)?")
_SPACED_NUMBERS = re.compile(rf"{_NUMBER}(?:(?<!,) +(?!,){_NUMBER})+")
_LIKE_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")
_EXCEL_HINT = re.compile(r"sep=.\s*")


class Row(NamedTuple):
    line: int
    """Where it starts in the file, from 1."""
    text: str
    """With its line ending."""

    @property
    def is_blank(self) -> bool:
        return not self.text.strip(' \t\r\n\xa0\x1a,;|"') or bool(_EXCEL_HINT.fullmatch(self.text))

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.text.lstrip()))

    def cells(self, delimiter: str) -> list[str]:
        """Each cell without its quotes and padding."""
        return [_content(cell[1]) for cell in self._find_cells(delimiter)]

    def with_cells(self, delimiter: str, contents: Mapping[int, str]) -> str:
        """The row's text with the contents of some cells replaced."""
        text = self.text
        for column, cell in reversed(list(enumerate(self._find_cells(delimiter)))):
            if column in contents:
                changed = cell[1].replace(_content(cell[1]), contents[column], 1)
                if delimiter in changed and '"' not in changed:
                    changed = f'"{changed.strip()}"'
                text = text[: cell.start(1)] + changed + text[cell.end(1) :]
        return text

    def _find_cells(self, delimiter: str) -> Iterator[re.Match[str]]:
        return _cell_pattern(delimiter).finditer(self.text.rstrip("\r\n"))


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    if delimiter == " ":
        return re.compile(rf"({_QUOTED}|\S+)")
    return re.compile(rf"(?:^|(?<=[{delimiter}]))((?: *{_QUOTED})?[^{delimiter}]*)")


def _content(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].strip() if cell.startswith('"') and cell.endswith('"') else cell


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    bom: str

    def encode(self, changed: Mapping[int, str]) -> bytes:
        """The file again, with new text for the rows that start on some lines."""
        text = self.bom + "".join(changed.get(row.line, row.text) for row in self.rows)
        return text.encode("utf-8", "surrogateescape")


def read_table(data: bytes) -> Table:
    """Bytes that are not UTF-8 are kept as they are, since only the numbers are read."""
    if b"\0" in data:
        raise PixmillError("not UTF-8 text; save it as CSV UTF-8")
    text, rows, line = data.decode("utf-8", "surrogateescape"), [], 1
    for record in filter(None, _RECORD.findall(text.removeprefix(_BOM))):
        rows.append(Row(line, record))
        line += record.count("\n") or 1
    return Table(rows, _BOM if text.startswith(_BOM) else "")


def find_delimiter(rows: Sequence[Row]) -> str:
    """The delimiter that most of these rows of numbers use. Spaces and tabs may be mixed."""
    votes = Counter(filter(None, (_delimiter_in(row.text) for row in rows[:SAMPLED_ROWS])))
    if votes.keys() == {" ", "\t"}:
        return " "
    return votes.most_common(1)[0][0] if votes else ","


def _delimiter_in(text: str) -> str | None:
    text = re.sub(_QUOTED, "0", text).strip().rstrip(",;")
    if _SPACED_NUMBERS.fullmatch(text.replace("\t", " ")):
        return " " if " " in text or "\t\t" in text else "\t"
    text = re.sub(r"(?<=[,;])\t", "", text)
    return next((delimiter for delimiter in DELIMITERS if delimiter in text), None)


def is_number(cell: str) -> bool:
    return bool(_IS_NUMBER.fullmatch(cell))


def read_numbers(cells: Sequence[tuple[int, str]], delimiter: str) -> tuple[list[float], str]:
    """The values of cells, each given with its line, and the decimal mark that they use."""
    for line, cell in cells:
        if not is_number(cell):
            what = f"{cell[:40]!r} is not" if cell else "an empty cell stands in place of"
            raise PixmillError(f"line {line}: {what} a plain number such as -1234.5")
    return [_value(cell) for _, cell in cells], _decimal_mark(cells, delimiter)


def _value(cell: str) -> float:
    numerator, _, denominator = cell.replace(",", ".").replace("\u2212", "-").partition("/")
    value = float(numerator) / float(denominator or 1)
    return math.inf if math.isnan(value) else value


def _decimal_mark(cells: Sequence[tuple[int, str]], delimiter: str) -> str:
    commas = [(line, cell) for line, cell in cells if "," in cell]
    has_points = any("." in cell for _, cell in cells)
    if not commas:
        return "," if delimiter == ";" and not has_points else "."
    if has_points or (delimiter != ";" and all(_LIKE_THOUSANDS.fullmatch(cell) for _, cell in commas)):
        line, cell = commas[0]
        raise PixmillError(
            f"line {line}: the comma in {cell[:40]!r} may mark decimals or thousands; "
            "write every number with a decimal point and no thousands separator"
        )
    return ","
