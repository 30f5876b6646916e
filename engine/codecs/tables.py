"""Tables of numbers as editors and spreadsheets save them, with every character kept for writing back."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from ..errors import PixmillError

DELIMITERS = "\t;|, "  # by precedence: beside any of the first three, a comma is a decimal mark
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # not a spreadsheet's error, such as #DIV/0!
NUMBER = re.compile(r"[-+\u2212]?(\d++[.,]?\d*+|[.,]\d++)([eE][-+]?\d++)?(/[1-9]\d*)?")
SAMPLED_ROWS = 100  # these decide a table's delimiter, header and columns

_LARGEST_FLOAT32 = 3.4028235e38
_QUOTED = r'(?<![^\s,;|])"(?:[^"]|"")*+"(?![^\s,;|])'  # a whole cell, so that 5" is plain text
_ROW = re.compile(rf'(?!\Z)(?:{_QUOTED}|[^"\r\n]++|")*+(?:\r\n?|\n|\Z)')


class Row(NamedTuple):
    line: int
    text: str

    @property
    def is_blank(self) -> bool:
        """Or Excel's hint of the delimiter."""
        return bool(re.fullmatch(r'(sep=.)?[\s\x1a,;|"]*', self.text))

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.text.lstrip()))

    def cells(self, delimiter: str) -> list[str]:
        text = " ".join(self.text.splitlines() if delimiter == "\t" else self.text.split())
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise self.error(str(error)) from None
        return [cell.strip() for cell in cells]

    def with_number(self, delimiter: str, column: int, number: str) -> str:
        """The text with one number replaced. csv.writer would change the quotes and padding of the rest."""
        cells, at = self.cells(delimiter), 0
        for letter in filter(str.isalnum, "".join(cells[:column])):
            at = self.text.index(letter, at) + 1
        before, old, after = self.text[at:].partition(cells[column])
        if not old:
            raise self.error(f"a quote stands inside the number {cells[column][:40]}")
        if delimiter in number and not before.rstrip().endswith('"'):
            before, number, after = before.rstrip(), f'"{number}"', after.lstrip(" \t")
        return self.text[:at] + before + number + after

    def error(self, cause: str) -> PixmillError:
        return PixmillError(f"line {self.line}: {cause}")


def read_rows(data: bytes) -> list[Row]:
    """Split before the delimiter is known. Bytes that are not UTF-8 are kept, as only numbers are read."""
    if b"\0" in data:
        raise PixmillError("not UTF-8 text; save it as CSV UTF-8")
    rows, line = [], 1
    for text in _ROW.findall(data.decode("utf-8-sig", "surrogateescape")):
        rows.append(Row(line, text))
        line += text.count("\n") or 1
    return rows


def find_delimiter(rows: list[Row]) -> str:
    """The delimiter that most of these rows of numbers use. Spaces and tabs may be mixed."""
    votes: Counter[str] = Counter()
    for row in rows[:SAMPLED_ROWS]:
        text = re.sub(r"(?<=[,;])\t", "", re.sub(_QUOTED, "0", row.text)).strip().rstrip(",;")
        words = text.split()
        if len(words) > 1 and all(NUMBER.fullmatch(word) and word == word.strip(",") for word in words):
            votes["\t" if words == text.split("\t") else " "] += 1
        elif delimiter := next((mark for mark in DELIMITERS if mark in text), None):
            votes[delimiter] += 1
    return " " if votes.keys() == {" ", "\t"} else max(votes, key=votes.__getitem__, default=",")


def read_number(row: Row, cell: str) -> float:
    if not NUMBER.fullmatch(cell):
        what = f"{cell[:40]!r} is not" if cell else "an empty cell stands in place of"
        raise row.error(f"{what} a plain number such as -1234.5")
    numerator, _, denominator = cell.replace(",", ".").replace("\u2212", "-").partition("/")
    value = float(numerator) / float(denominator or 1)
    if not abs(value) <= _LARGEST_FLOAT32:
        raise row.error(f"{cell[:40]!r} is too large for float32")
    return value


def decimal_mark(numbers: list[tuple[Row, str]], delimiter: str) -> str:
    """The mark that these cells use. A comma that may mark thousands is refused."""
    commas = [(row, cell) for row, cell in numbers if "," in cell]
    has_points = any("." in cell for _, cell in numbers)
    like_thousands = all(re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", cell) for _, cell in commas)
    if commas and (has_points or (like_thousands and delimiter != ";")):
        row, cell = commas[0]
        raise row.error(f"the comma in {cell[:40]!r} may mark decimals or thousands; write it as in 1234.5")
    return "," if commas or (delimiter == ";" and not has_points) else "."
