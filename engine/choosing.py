"""--include, --exclude and --files-from: which of SRC's inputs a run is to do."""

import codecs
import os
import posixpath
import re
import sys
from collections.abc import Callable
from pathlib import Path

from .errors import PixmillError
from .options import Options
from .sources import Listing, Source
from .sources.base import Fault
from .storage.places import relative
from .storage.urls import redacted

_PIECE = re.compile(r"(?:(?<=/)|^)(?:\*\*/)+|\*+|\[[!^]?\]?[^\]]*\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)


def choose(source: Source, listing: Listing, options: Options) -> Callable[[str], bool] | None:
    """A listed file that is no input is added to the listing's `unreadable`.

    A folder, with its closing slash, is chosen if a chosen file may lie in it.
    """
    if not (options.include or options.exclude or options.files_from):
        return None
    include = [_Glob("--include", text, source.root) for text in options.include]
    exclude = [_Glob("--exclude", text, source.root) for text in options.exclude]
    folders = [name for name in listing.unreadable if name.endswith("/")]
    reachable = [*listing.names, *listing.unreadable]
    listed = None
    if options.files_from:
        listed = _listed(options.files_from, source, listing)
        listed |= {each for each in folders if each == "./" or any(name.startswith(each) for name in listed)}

    def is_chosen(name: str) -> bool:
        if listed is not None and name not in listed:
            return False
        archive = source.archive_of(name)
        if any(glob.matches(name, archive) for glob in exclude):
            return False
        return not include or any(glob.matches(name, archive) or glob.may_match_in(name) for glob in include)

    if not any(map(is_chosen, reachable)):
        given = {
            "--include": options.include,
            "--exclude": options.exclude,
            "--files-from": options.files_from,
        }
        words = " and ".join(option for option, value in given.items() if value)
        wanted = f"; {min(listed)} is none of them" if listed and not include and not exclude else ""
        raise PixmillError(f"{words}: none of the inputs, such as {reachable[0]}, is chosen{wanted}")
    return is_chosen


class _Glob:
    """As in .gitignore: without a slash it matches at any depth, and a folder stands for all in it."""

    def __init__(self, option: str, text: str, root: str) -> None:
        is_folder, is_anchored = text.endswith("/"), "/" in text.rstrip("/")
        paths = [posixpath.normpath(text).lstrip("/")]
        if is_anchored and (inside := relative(text, root)):
            paths.append(inside)
        self._starts = [re.split(r"[*?\[{]", path)[0] if is_anchored else "" for path in paths]
        paths = ["*" if path == "." else path for path in paths]
        # Brackets may also be part of a name, as in `scan [1].png`.
        body = "|".join([*map(_translated, paths), *map(re.escape, paths)])
        try:
            pattern = f"{'' if is_anchored else '(?:.*/)?'}(?:{body}){'/' if is_folder else '(?:/|$)'}"
            self._match = re.compile(pattern, re.DOTALL).match
        except re.error as error:
            raise PixmillError(f"{option} {text}: {error.msg}") from None

    def matches(self, name: str, archive: str | None) -> bool:
        """An archive stands for its members, as a folder does."""
        return bool(self._match(name) or (archive and self._match(archive)))

    def may_match_in(self, name: str) -> bool:
        if not name.endswith("/"):
            return False
        return name == "./" or any(start.startswith(name) or name.startswith(start) for start in self._starts)


def _translated(glob: str) -> str:
    return "".join(map(_translated_piece, _PIECE.findall(glob)))


def _translated_piece(piece: str) -> str:
    if piece.startswith("**"):
        return "(?:.*/)?" if piece.endswith("/") else ".*"
    if piece.startswith("[") and len(piece) > 2:
        inner = piece[1:-1]
        is_negated = inner[0] in "!^" and len(inner) > 1
        members = "-".join(map(re.escape, (inner[1:] if is_negated else inner).split("-")))
        return f"[^/{members}]" if is_negated else f"[{members}]"
    if piece.startswith("{") and len(piece) > 1:
        return f"(?:{'|'.join(map(_translated, piece[1:-1].split(',')))})"
    return {"*": "[^/]*", "?": "[^/]"}.get(piece) or re.escape(piece)


def _listed(path: str, source: Source, listing: Listing) -> set[str]:
    known, unseen = {*listing.names, *listing.unreadable}, tuple(listing.unseen)
    listed = set()
    for line in _lines(path):
        name = line if line in known else _name_of(line, source.root, known)
        listed.add(name)
        if name not in known and not name.startswith(unseen):
            listing.unreadable[name] = Fault(
                "is listed by --files-from, but is no input of SRC", is_outage=False
            )
    return listed


def _lines(path: str) -> list[str]:
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise PixmillError(f"--files-from {redacted(path)}: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise PixmillError(f"--files-from {path}: is not UTF-8 text; save it as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8)
    lines = data.split(b"\0") if b"\0" in data else data.splitlines()
    return [os.fsdecode(line) for line in lines if line.strip()]


def _name_of(line: str, root: str, known: set[str]) -> str:
    """The input that a line stands for, or else the line as a name in SRC."""
    for path in dict.fromkeys([line, line.strip().strip('"').replace("\\", "/")]):
        if (name := posixpath.normpath(path)) in known:
            return name
        if (inside := relative(path, root)) in known:
            return str(inside)
    return inside or redacted(name)
