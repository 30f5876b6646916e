"""What each output is called. Names are settled over all inputs, so every part of a job agrees."""

import re
from collections import Counter
from itertools import chain, count
from typing import NamedTuple

from ..codecs.formats import split_suffix
from ..settings import Route
from ..storage.guard import folded


class Names(NamedTuple):
    """For each input, its output file and its folder of frames; empty where it can have none."""

    targets: list[str]
    folders: list[str]
    displaced: set[int]
    """The inputs whose plain name would have been shared."""


def name_outputs(sources: list[str], routes: list[Route], numbers: int) -> Names:
    """Copies and tiles add so many `numbers` to each name."""
    taken = _folder_keys(sources, numbers)
    suffixes = [route.new_suffix if route.makes_file else "" for route in routes]
    if any(route.is_cut for route in routes):
        taken |= _hidden_by_segments(sources, routes, suffixes, taken)
    firsts, displaced = _settle(sources, suffixes, taken)
    targets = [name if route.makes_file else "" for name, route in zip(firsts, routes, strict=True)]
    folders = ["" if route.makes_file else name for name, route in zip(firsts, routes, strict=True)]

    # Only reading a .png or .tiff tells whether it has frames, so these folders get what names are left.
    unsure = [index for index, route in enumerate(routes) if route.makes_file and route.may_make_folder]
    spares, _ = _settle([sources[index] for index in unsure], [""] * len(unsure), taken)
    for index, name in zip(unsure, spares, strict=True):
        folders[index] = name
    return Names(targets, folders, displaced)


def tagged(name: str, tag: str) -> str:
    """`a.jpg` as `a_0.jpg`, for a copy or a tile."""
    if not tag:
        return name
    stem, suffix = split_suffix(name)
    return f"{stem}{tag}{suffix}"


def untagged(name: str, numbers: int) -> str:
    """A file's or folder's name, without the `numbers` that copies and tiles have added."""
    return re.sub(rf"(?:_[0-9]+){{{numbers}}}((?:\.\w+){{0,2}})$", r"\1", name) if numbers else name


def _settle(sources: list[str], suffixes: list[str | None], taken: set[str]) -> tuple[list[str], set[int]]:
    """A name for each source with its new suffix, if any, and which differ from the plain one."""
    names = [
        source if suffix is None else split_suffix(source)[0] + suffix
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
        stem, suffix = split_suffix(source) if plain == source else (source, suffixes[index])
        candidates = chain([f"{stem}{suffix}"], (f"{stem}~{number}{suffix}" for number in count(2)))
        names[index] = next(name for name in candidates if folded(name) not in taken)
        taken.add(folded(names[index]))
        if names[index] != plain:
            displaced.add(index)
    return names, displaced


def _hidden_by_segments(
    sources: list[str], routes: list[Route], suffixes: list[str | None], folders: set[str]
) -> set[str]:
    """The clips' names whose segments would be called as a folder is, or the result of an uncut input."""
    cut, others = set(), set(folders)
    for source, route, suffix in zip(sources, routes, suffixes, strict=True):
        stem, own = split_suffix(source)
        name = folded(stem + (own if suffix is None else suffix))
        if route.is_cut:
            cut.add(name)
        else:
            others |= {name, folded(stem)} if route.may_make_folder else {name}
    return cut & {plain for name in others if (plain := untagged(name, 1)) != name}


def _folder_keys(sources: list[str], numbers: int) -> set[str]:
    """The folders that mirror SRC's, and the names whose copies or tiles would be called as they are."""
    keys: set[str] = set()
    for folder in map(folded, {source[: source.rfind("/") + 1] for source in sources}):
        keys.update(folder[: slash.start()] for slash in re.finditer("/", folder))
    return keys | {untagged(key, numbers) for key in keys}
