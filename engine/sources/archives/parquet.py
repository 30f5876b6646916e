"""Parquet with an image column. A row is a picture, and its other columns are the files beside it."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import accumulate
from typing import Any, TypeAlias
from zlib import crc32

import msgspec

from ...codecs.formats import HEAD_BYTES, JPG, format_of, signed_format, split_suffix
from ...errors import PixmillError
from ...storage.places import is_clutter
from .base import Archive, Entry, Member, changed, refused
from .limits import FREE_BYTES, MOST_RATIO
from .names import is_safe

Row: TypeAlias = dict[str, Any]

_SIDECARS = {-1: ".json", -2: ".txt", -3: ".cls"}
"""By a member's kind. That of a picture is the number of its column in `images`."""
_CAPTIONS, _LABELS = ("text", "caption", "txt", "prompt"), ("label", "labels", "cls", "class", "fine_label")
_SPLIT = re.compile(r"(?:^|/)(train|validation|valid|val|test)(?:[-_]\d[^/]*)?\.parquet$")
_BATCH_ROWS, _BUFFER_BYTES = 16, 1 << 20


@dataclass(eq=False)
class Reader(Archive):
    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def entries(self) -> Iterator[Entry]:
        file = self._open_table()
        schema = file.schema_arrow
        features = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b"{}"))
        features = features.get("info", {}).get("features") or {}
        self.images = [each.name for each in schema if _holds_images(file, each, features.get(each.name))]
        self.others = [name for name in schema.names if name not in self.images]
        if not self.images:
            return
        stems: set[str] = set()
        for number, row in enumerate(_rows(file, 0, schema.names)):
            stem = self._stem(row, features)
            if not posixpath.basename(stem) or stem in stems:
                stem = f"{stem}{'-' if posixpath.basename(stem) else ''}{self._numbered(number)}"
            stems.add(stem)
            yield from self._entries_of(row, number, stem)

    def read(self, members: list[Member]) -> list[bytes]:
        contents = []
        for member in members:
            # Text has a cursor of its own, so that reading a caption does not read the pictures.
            columns = self.others if member.kind in _SIDECARS else self.images
            with self.cursor(lambda: _Cursor(self._open_table()), tuple(columns)) as cursor:
                content = self._content(cursor.row(member.start, columns), member.kind)
            if content is None or crc32(content) != member.check:
                raise changed()
            contents.append(content)
        return contents

    def continues(self, run: list[Member], member: Member) -> bool:
        return True

    def _open_table(self) -> Any:
        if not find_spec("pyarrow"):
            raise PixmillError(
                "Parquet needs an extra; add it with: pip install 'pixmill[parquet]', "
                "or if the tables hold no pictures, add --exclude '*.parquet'"
            )
        from pyarrow.parquet import ParquetFile

        return ParquetFile(
            self.open(), buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )

    def _entries_of(self, row: Row, number: int, stem: str) -> Iterator[Entry]:
        """Several image columns get a folder each, in which a row's pictures have the same name."""
        split = f"{found[1]}/" if (found := _SPLIT.search(self.name)) else ""
        for kind in [*range(len(self.images)), *_SIDECARS]:
            column = self.images[max(kind, 0)]
            name = split + (f"{_folder_name(column)}/{stem}" if len(self.images) > 1 else stem)
            if (content := self._content(row, kind)) is not None:
                suffix = _SIDECARS.get(kind) or _suffix(content, _path(row[column]))
                yield name + suffix, Member(number, number + 1, len(content), crc32(content), kind)
            elif kind == 0:
                yield name + JPG.suffix, refused(f"row {number} holds no bytes in {column!r}")

    def _content(self, row: Row, kind: int) -> bytes | None:
        match _SIDECARS.get(kind):
            case ".json":
                facts = {key: row[key] for key in self.others}
                return msgspec.json.encode(facts, enc_hook=str) if facts else None
            case ".txt":
                return str(row[key]).encode() if (key := _caption_column(row)) else None
            case ".cls":
                return str(row[key]).encode() if (key := _label_column(row)) else None
        return _bytes(row[self.images[kind]])

    def _stem(self, row: Row, features: Row) -> str:
        """From the row's path, in its class's folder. Ends at the folder if the path is of no use."""
        path = _path(row[self.images[0]]).replace("\\", "/").removeprefix("./")
        label = _label_column(row)
        classes = (features.get(label) or {}).get("names") or []
        folder = f"{_folder_name(classes[row[label]])}/" if label and row[label] < len(classes) else ""
        if classes or not _is_usable(path):  # it may be a path on the machine that made the file
            path = posixpath.basename(path)
        if not _is_usable(path):
            return folder
        return folder + (split_suffix(path)[0] if format_of(path) else path)

    def _numbered(self, row: int) -> str:
        return f"{posixpath.splitext(posixpath.basename(self.name))[0].replace('.', '_')}-{row:06}"


class _Cursor:
    """Goes forward through the rows, or to the start of another row group."""

    def __init__(self, file: Any) -> None:
        self._file, groups = file, map(file.metadata.row_group, range(file.num_row_groups))
        self._firsts = [0, *accumulate(group.num_rows for group in groups)]
        self._rows: Iterator[Row] = iter(())
        self._row: Row = {}
        self._number = self._firsts[-1]

    def row(self, number: int, columns: list[str]) -> Row:
        group = bisect_right(self._firsts, number) - 1
        if not self._firsts[group] <= self._number <= number:
            self._rows, self._number = _rows(self._file, group, columns), self._firsts[group] - 1
        while self._number < number:
            self._row, self._number = next(self._rows), self._number + 1
        return self._row


def _rows(file: Any, first_group: int, columns: list[str]) -> Iterator[Row]:
    for number in range(first_group, file.num_row_groups):
        group = file.metadata.row_group(number)
        for chunk in map(group.column, range(group.num_columns)):
            size = chunk.total_uncompressed_size
            if size > max(FREE_BYTES * group.num_rows, MOST_RATIO * chunk.total_compressed_size):
                raise PixmillError(f"{group.num_rows} of its rows inflate to {size:,} bytes, past the limit")
        for batch in file.iter_batches(_BATCH_ROWS, [number], columns, use_threads=False):
            yield from _with_times_as_text(batch).to_pylist()


def _with_times_as_text(batch: Any) -> Any:
    """Python has no type for nanoseconds, and pyarrow's way round that depends on pandas being there."""
    for number, kind in enumerate(batch.schema.types):
        if getattr(kind, "unit", None) == "ns":
            batch = batch.set_column(number, batch.schema.names[number], batch.column(number).cast("string"))
    return batch


def _holds_images(file: Any, column: Any, feature: object) -> bool:
    """By Hugging Face's word, or else by the first rows that hold bytes: sound has the same columns."""
    from pyarrow import types

    kind = column.type
    if types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = kind.field("bytes").type
    if "binary" not in str(kind) or types.is_nested(kind):
        return False
    if isinstance(feature, dict) and feature.get("_type") == "Image":
        return True
    values = filter(None, (_bytes(row[column.name]) for row in _rows(file, 0, [column.name])))
    return any(signed_format(value) for value, _ in zip(values, range(_BATCH_ROWS), strict=False))


def _bytes(value: Any) -> bytes | None:
    content: bytes | None = value["bytes"] if isinstance(value, dict) else value
    return content


def _path(value: Any) -> str:
    return str(value.get("path") or "") if isinstance(value, dict) else ""


def _suffix(content: bytes, path: str) -> str:
    """Bytes of no known format still get a picture's suffix, so that they fail by name."""
    named, found = format_of(path), signed_format(content[:HEAD_BYTES])
    return split_suffix(path)[1] if named and found in (named, None) else (found or JPG).suffix


def _caption_column(row: Row) -> str:
    return next((key for key in _CAPTIONS if isinstance(row.get(key), str)), "")


def _label_column(row: Row) -> str:
    """Hugging Face gives -1 for a row without a class."""
    return next((key for key in _LABELS if type(row.get(key)) is int and row[key] >= 0), "")


def _is_usable(path: str) -> bool:
    return is_safe(f"{path}.json") and all(path.split("/")) and not is_clutter(path)


def _folder_name(text: object) -> str:
    """Escapes are as in a URL, so that two names never become one."""
    return re.sub(r"[/\\:%\0-\x1f]|^\.", lambda found: f"%{ord(found[0]):02X}", str(text)) or "%"
