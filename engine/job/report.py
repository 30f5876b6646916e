"""The file of --report: a line of JSON for each input."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TypeAlias

from ..codecs.formats import format_of
from ..errors import PixmillError

Row: TypeAlias = tuple[str, str, list[str], str | None]

_KEYS = ("source", "status", "outputs", "error")
_OPENING = b'{"source": '


def open_report(path: Path, overwrite: bool) -> IO[bytes]:
    """It replaces an earlier report; another file only with `overwrite`, and never an input or a record."""
    if path.name.startswith(".pixmill") or (format_of(path.name) and path.exists()):
        raise PixmillError(f"{path}: the report would replace this file; name it report.jsonl")
    if path.is_file() and not overwrite:
        with path.open("rb") as file:
            if not _OPENING.startswith(file.read(len(_OPENING))):
                raise PixmillError(f"{path}: exists, and is no report; name another file, or add --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("wb", buffering=0)


def report_lines(rows: Iterable[Row]) -> bytes:
    return "".join(json.dumps(dict(zip(_KEYS, row, strict=True))) + "\n" for row in rows).encode()
