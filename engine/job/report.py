"""The file of --report: a line of JSON for each input."""

import json
from pathlib import Path
from typing import IO

from ..codecs.formats import format_of
from ..errors import PixmillError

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


def report_line(
    source: str, status: str, outputs: list[str], error: str | None = None, **more: object
) -> str:
    return json.dumps({"source": source, "status": status, "outputs": outputs, "error": error, **more}) + "\n"
