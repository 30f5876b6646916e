"""Pairing two lists of paths that name the same things from different folders."""

import posixpath
from collections import Counter, defaultdict
from typing import NamedTuple

_VOTERS = 200


class Bridge(NamedTuple):
    """A path that starts with `here` stands for the one that starts with `there` and goes on alike."""

    here: str
    there: str

    def over(self, path: str) -> str | None:
        return self.there + path.removeprefix(self.here) if path.startswith(self.here) else None


def plain_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def endings(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = path.lstrip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def have_unique_names(paths: list[str]) -> bool:
    return len(set(map(posixpath.basename, paths))) == len(paths)


def best_bridges(these: list[str], those: list[str]) -> list[Bridge]:
    """The bridges that pair the most of `these`, judged by a spread of them. The shortest comes first."""
    voters = these[:: len(these) // _VOTERS + 1]
    wanted = set(map(posixpath.basename, voters))
    folders = defaultdict(list)
    for path in those:
        *above, name = path.split("/")
        if name in wanted:
            folders[name].append(above)
    votes = Counter[Bridge]()
    for path in voters:
        *above, name = path.split("/")
        votes.update(_bridge(above, other) for other in folders[name])
    most = max(votes.values(), default=0)
    return sorted(
        (each for each in votes if votes[each] == most), key=lambda each: (len("".join(each)), each)
    )


def pair(these: list[str], those: list[str], bridge: Bridge) -> list[list[str]]:
    """For each of `these`, what it may stand for: over the bridge, or else as a path of another style."""
    known = set(those)
    pairs = [[other] if (other := bridge.over(path)) and other in known else [] for path in these]
    if all(pairs):
        return pairs
    by_path, by_ending = defaultdict(list), defaultdict(list)
    back = Bridge(bridge.there, bridge.here)
    go_by_name = have_unique_names(these) and have_unique_names(those)
    for other in sorted(known.difference(*pairs)):
        if path := posixpath.basename(other) if go_by_name else back.over(other):
            by_path[path.lstrip("/")].append(other)
            for end in endings(path):
                by_ending[end].append(other)
    for number, path in enumerate(these):
        if not pairs[number]:
            ends = endings(path)
            shorter = (by_path[end] for end in ends if end in by_path)
            pairs[number] = by_ending.get(ends[0]) or next(shorter, [])
    return pairs


def _bridge(here: list[str], there: list[str]) -> Bridge:
    while here and there and here[-1] == there[-1]:
        here, there = here[:-1], there[:-1]
    return Bridge("".join(f"{folder}/" for folder in here), "".join(f"{folder}/" for folder in there))
