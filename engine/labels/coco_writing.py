"""Joining the pieces that the workers make, one for each result, into a COCO file."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import msgspec
from msgspec import Raw

from .base import Outputs
from .coco import renumber


class Piece(msgspec.Struct):
    image: dict[str, Any]
    annotations: Raw


def named_pieces(inputs: Iterable[str], outputs: Outputs, folder: str = "") -> Iterator[Piece]:
    """`folder` is where their `file_name` starts."""
    for source in inputs:
        if source not in outputs.names:
            continue
        for output, text in zip(outputs.names[source], outputs.pieces(source), strict=False):
            piece = msgspec.json.decode(text, type=Piece)
            piece.image["file_name"] = outputs.pooled(output).removeprefix(outputs.pooled(folder))
            yield piece


def count_from_one(pieces: list[Piece]) -> None:
    """A worker can only give a new result a hash for an id, which is too long for some readers."""
    first_id = 1
    for image_id, piece in enumerate(pieces, 1):
        annotations = msgspec.json.decode(piece.annotations)
        renumber(piece.image, annotations, image_id, first_id)
        piece.annotations = Raw(msgspec.json.encode(annotations))
        first_id += len(annotations)


def write_coco(path: str, fields: dict[str, Raw], pieces: list[Piece]) -> None:
    """`images` and `annotations` among the fields are filled from the pieces."""
    lists: dict[str, Iterable[Any]] = {
        "images": (msgspec.json.encode(piece.image) for piece in pieces),
        "annotations": (memoryview(piece.annotations)[1:-1] for piece in pieces),
    }
    with open(path, "wb") as file:
        for number, (key, text) in enumerate(fields.items()):
            file.write(b"%b%b: " % (b",\n" if number else b"{", msgspec.json.encode(key)))
            if key in lists:
                _write_list(file, lists[key])
            else:
                file.write(text)
        file.write(b"}\n")


def _write_list(file: IO[bytes], parts: Iterable[Any]) -> None:
    file.write(b"[")
    for number, part in enumerate(filter(None, parts)):
        file.writelines([b",\n" if number else b"\n", part])
    file.write(b"]")
