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


def _bridge(here: list[str], there: list[str]) -> Bridge:
    while here and there and here[-1] == there[-1]:
        here, there = here[:-1], there[:-1]
    return Bridge("".join(f"{folder}/" for folder in here), "".join(f"{folder}/" for folder in there))
