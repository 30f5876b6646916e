"""The file of --report: a line of JSON for each input."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

from ..codecs.formats import format_of
from ..errors import PixmillError


class Row(NamedTuple):
    source: str
    status: str
    outputs: list[str]
    error: str | None = None
    reason: str | None = None
    """Only the line of a dropped input has one."""


_OPENING = b'{"source": '


def check_report(path: Path, overwrite: bool) -> None:
    """It replaces an earlier report; another file only with `overwrite`, and never an input or a record."""
    if path.name.startswith(".pixmill") or (format_of(path.name) and path.exists()):
        raise PixmillError(f"{path}: the report would replace this file; name it report.jsonl")
    if path.is_file() and not overwrite:
        with path.open("rb") as file:
            if not _OPENING.startswith(file.read(len(_OPENING))):
                raise PixmillError(f"{path}: exists, and is no report; name another file, or add --overwrite")


def open_report(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("wb", buffering=0)


def report_lines(rows: Iterable[Row]) -> bytes:
    fields = (dict(zip(Row._fields, row if row.reason else row[:-1], strict=False)) for row in rows)
    return "".join(f"{json.dumps(each)}\n" for each in fields).encode()
