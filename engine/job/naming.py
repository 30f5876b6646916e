"""What each output is called. Names are settled over all inputs, so they are the same in every shard."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from ..settings import Route

if TYPE_CHECKING:
    from ..labels.base import Ticket


@dataclass(frozen=True)
class Names:
    """For each input, its output file and its folder of frames; empty where it can have none."""

    targets: list[str]
    folders: list[str]
    displaced: set[int]
    """The inputs whose plain name would have been shared."""


def name_outputs(sources: list[str], routes: list[Route], copies: int) -> Names:
    pairs = list(zip(sources, routes, strict=True))
    taken = _folder_keys(sources, copies)
    suffixes = [route.new_suffix if route.makes_file else "" for route in routes]
    firsts, displaced = _settle(sources, suffixes, taken)
    targets = [name if route.makes_file else "" for name, route in zip(firsts, routes, strict=True)]
    folders = ["" if route.makes_file else name for name, route in zip(firsts, routes, strict=True)]

    # Only reading a .png or .tiff tells whether it has frames, so these folders get what names are left.
    unsure = [index for index, (_, route) in enumerate(pairs) if route.makes_file and route.may_make_folder]
    spares, _ = _settle([sources[index] for index in unsure], [""] * len(unsure), taken)
    for index, name in zip(unsure, spares, strict=True):
        folders[index] = name
    return Names(targets, folders, displaced)


def numbered(name: str, copy: int, copies: int, is_folder: bool = False) -> str:
    """`a.jpg` as `a_0.jpg`, if there are copies."""
    if copies == 1:
        return name
    cut = len(name) if is_folder else name.rfind(".")
    return f"{name[:cut]}_{copy}{name[cut:]}"


def possible_outputs(target: str, folder: str, copies: int) -> list[str]:
    if copies == 1:
        return [target, folder] if target and folder else [target or folder]
    files = [numbered(target, copy, copies) for copy in range(copies) if target]
    return files + [numbered(folder, copy, copies, is_folder=True) for copy in range(copies) if folder]


def label_outputs(tickets: tuple["Ticket", ...], target: str, copies: int) -> list[str]:
    """The label files beside the outputs of one input."""
    if not tickets or not target:
        return []
    names = (ticket.output(numbered(target, copy, copies)) for copy in range(copies) for ticket in tickets)
    return list(filter(None, names))


def folded(name: str) -> str:
    """Equal for names that some file system takes for one."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name.upper().casefold())


def _settle(sources: list[str], suffixes: list[str | None], taken: set[str]) -> tuple[list[str], set[int]]:
    """A name for each source with its new suffix, if any, and which differ from the plain one."""
    names = [
        source if suffix is None else source[: source.rfind(".")] + suffix
        for source, suffix in zip(sources, suffixes, strict=True)
    ]
    keys = list(map(folded, names))
    claims = Counter(keys)
    shared = {key for key, claimed in claims.items() if claimed > 1} | (taken & claims.keys())
    taken |= claims.keys() - shared
    clashing = [index for index, key in enumerate(keys) if key in shared]
    displaced = set()
    for index in sorted(clashing, key=lambda index: names[index] != sources[index]):
        source, plain = sources[index], names[index]
        cut = source.rfind(".")
        stem, suffix = (source[:cut], source[cut:]) if plain == source else (source, suffixes[index])
        candidates = (f"{stem}{f'~{number}' * (number > 1)}{suffix}" for number in count(1))
        names[index] = next(name for name in candidates if folded(name) not in taken)
        taken.add(folded(names[index]))
        if names[index] != plain:
            displaced.add(index)
    return names, displaced


def _folder_keys(sources: list[str], copies: int) -> set[str]:
    """The folders that mirror SRC's, and the names whose copies would be called as they are."""
    keys: set[str] = set()
    for folder in map(folded, {source[: source.rfind("/") + 1] for source in sources}):
        keys.update(folder[: slash.start()] for slash in re.finditer("/", folder))
    return keys | {re.sub(r"_[0-9]+(\.\w+)?$", r"\1", key) for key in keys if copies > 1}
