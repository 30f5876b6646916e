"""Telling which files in DST are inputs too: through a link, or because SRC lies inside DST."""

import os
import posixpath
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from .urls import is_url


class Guard(NamedTuple):
    """Real paths, folded. It is small enough to go to every worker."""

    folders: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()
    dst: str = ""

    @classmethod
    def of(cls, files: list[str], src: str | None, names: Iterable[str], dst: str) -> "Guard":
        """For these files, and for all that the folder `src` holds, whose inputs have those names."""
        folders = {f"{src}/{folder}" for folder in {"", *map(posixpath.dirname, names)}} if src else set()
        links = [link for folder in folders for link in _links_in(folder)]
        real_files = frozenset([*map(_real, [*files, *links]), *map(_entry, files)])
        return cls(frozenset(map(_real, [*folders, *links])), real_files, _real(dst))

    def covers(self, path: str) -> bool:
        """Whether to replace or remove this file would take an input, or a label beside one."""
        if (place := _entry(path)) in self.files:
            return True
        while (above := place.rpartition("/")[0]) not in ("", self.dst):
            place = above
            if place in self.folders:
                return True
        return False


def folded(name: str) -> str:
    """Equal for names that some file system takes for one."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name.upper().casefold())


def _real(path: str) -> str:
    return path.rstrip("/") if is_url(path) else folded(os.path.realpath(path))


def _entry(path: str) -> str:
    """Where the name itself lies, be it a link or not."""
    folder, _, name = path.rpartition("/")
    return path if is_url(path) else f"{_real(folder)}/{folded(name)}"


def _links_in(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_symlink()]
    return []
