"""--class-map: what each class becomes. Classes that get one name or number are merged."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ..errors import PixmillError
from ..sources import open_source
from ..storage.urls import redacted
from .base import is_yaml, read_text

Entry: TypeAlias = tuple[str, str, str | None]
"""Where in the file it is, a class, and what that becomes."""

_NOTHING = ("", "null", "~", "-")
_DOUBTFUL = ("none", "drop", "delete", "remove", "ignore")
_CONTROL = re.compile("[\0-\x1f]")
_NUMBER = re.compile(r"-?[0-9]{1,10}")
_SEPARATORS = ("->", "\t", ";", ",", "=", ": ", ":")
_HEADERS = (("old", "new"), ("from", "to"), ("source", "target"))


class Renumbering(NamedTuple):
    numbers: dict[int, int | None]
    """Those that change. None drops a class."""
    names: dict[int, str]
    """By the new numbers."""


@dataclass
class ClassMap:
    file: str = ""
    changes: dict[str, str | None] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    """The classes of `changes` that SRC has."""

    def __bool__(self) -> bool:
        return bool(self.changes)

    @classmethod
    def read(cls, path: str) -> "ClassMap":
        shown, advice = redacted(path), "give --class-map a file with lines such as `cat: animal`"
        try:
            file = open_source(path)
        except PixmillError as error:
            raise type(error)(f"{error}; {advice}") from None
        if not file.only:
            raise PixmillError(f"{shown}: is a folder; {advice}")
        text, changes = read_text(file, file.only), dict[str, str | None]()
        reader = _of_yaml if is_yaml(path) else _of_json if path.lower().endswith(".json") else _of_lines
        for place, old, new in reader(shown, text):
            if not old or _CONTROL.search(old + (new or "")):
                raise PixmillError(f"{place}: a class must have a name or a number, on one line")
            if changes.setdefault(old, new) != new:
                raise PixmillError(f"{place}: maps the class {old} a second time")
        if not changes:
            raise PixmillError(f"{shown}: maps no class; write lines such as `cat: animal`")
        return cls(shown, changes)

    def of_names(self) -> "ClassMap":
        """Without the changes that speak of numbers."""
        pairs = self.changes.items()
        changes = {old: new for old, new in pairs if not _is_number(old) and not _is_number(new or "")}
        return ClassMap(self.file, changes, self.used)

    def renamed(self, names: Iterable[str]) -> list[str]:
        """What is left of a list of classes."""
        return list(dict.fromkeys(filter(None, (self.changes.get(name, name) for name in names))))

    @cached_property
    def numbers(self) -> dict[int, int | None]:
        """The changes that can apply to classes without names."""
        pairs = ((old, new) for old, new in self.changes.items() if _is_number(old))
        return {
            int(old): new if new is None else int(new) for old, new in pairs if not new or _is_number(new)
        }

    def use_numbers(self) -> dict[int, int | None]:
        """Which numbers occur is not known before the work, so all count as used."""
        self.used.update(old for old in self.changes if _is_number(old) and int(old) in self.numbers)
        return self.numbers

    def renumbering(self, names: dict[int, str], closes_gaps: bool) -> Renumbering:
        """A word of the map is a name if a class has it, and otherwise may be a number.

        With `closes_gaps` the results count from 0, unless the map gives their numbers.
        """
        known = set(names.values())
        keys = {n: name if name in self.changes or str(n) in known else str(n) for n, name in names.items()}
        results = {n: self.changes[key] for n, key in keys.items() if key in self.changes}
        self.used.update(keys[n] for n in results)
        given = {n: int(new) for n, new in results.items() if new and new not in known and _is_number(new)}
        titles = {
            n: title for n in sorted(names) if (title := names[n] if n in given else results.get(n, names[n]))
        }
        # A class that stays as it is keeps its number, and the others join it.
        staying = {title: n for n, title in titles.items() if given.get(n, n) == n and title == names[n]}
        numbers = {
            n: staying.setdefault(titles[n], n) if n in results else n for n in titles if n not in given
        } | given
        new_names: dict[int, str] = {}
        for n in sorted(titles, key=lambda n: numbers[n] != n):
            new_names.setdefault(numbers[n], titles[n])
        if min(new_names, default=0) < 0:
            raise PixmillError(
                f"{self.file}: only a mask's class can become {min(new_names)}; null drops one"
            )
        is_by_number = given or all(keys[n] != names[n] and not results[n] for n in results)
        if closes_gaps and not is_by_number:
            ranks = {number: rank for rank, number in enumerate(sorted(new_names))}
            numbers = {n: ranks[number] for n, number in numbers.items()}
            new_names = {ranks[number]: title for number, title in new_names.items()}
        elif closes_gaps and results:  # a list of names can have no holes
            new_names = {n: new_names.get(n, f"unused_{n}") for n in range(self._count(new_names))}
        changed = {n: numbers.get(n) for n in names if numbers.get(n) != n}
        return Renumbering(changed, dict(sorted(new_names.items())))

    def _count(self, names: dict[int, str]) -> int:
        if (highest := max(names, default=-1)) >= 1_000_000:
            raise PixmillError(
                f"{self.file}: {highest} is too high for the number of a class that has a name"
            )
        return highest + 1

    def doubts(self) -> list[str]:
        """Once all the classes of SRC have been looked up."""
        unused = [old for old in self.changes if old not in self.used]
        if unused and not self.used:
            raise PixmillError(f"{self.file}: SRC has none of its classes, such as {unused[0]}")
        shown = ", ".join([*unused[:5], "..."] if unused[5:] else unused)
        return [f"{self.file}: SRC has no class {shown}"] if unused else []


def _is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


def _of_lines(file: str, text: str) -> Iterator[Entry]:
    """Two columns. The separator that most lines have parts them, and spaces only if there is none."""
    lines = {
        n: it for n, it in enumerate(text.splitlines(), 1) if it.strip(" \t,;\x1a") and it.lstrip()[0] != "#"
    }
    counts = {mark: sum(mark in f"{line} " for line in lines.values()) for mark in _SEPARATORS}
    mark = max(counts, key=counts.__getitem__) if any(counts.values()) else " "
    rows = {number: _cells(line, mark) for number, line in lines.items()}
    start, columns = next(((n, found) for n, cells in rows.items() if (found := _columns(cells))), (0, None))
    for number, cells in rows.items():
        if number <= start:  # a header, and any title above it
            continue
        old, new = columns or (0, 1)
        if len(cells) <= max(old, new) or (not columns and any(cells[2:])):
            raise PixmillError(
                f"{file}, line {number}: must hold a class and what it becomes, as `cat: pet` or `cat: null`"
            )
        yield f"{file}, line {number}", cells[old], _meant(f"{file}, line {number}", cells[new])


def _cells(line: str, mark: str) -> list[str]:
    if mark in ("\t", ";", ","):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=mark, skipinitialspace=True))
    else:
        cells = line.split() if mark == " " else f"{line} ".split(mark)
    return [cell.strip().strip('"') for cell in cells]


def _columns(cells: list[str]) -> tuple[int, int] | None:
    """Those of the old and the new classes, if this is a header."""
    words = list(map(str.lower, cells))
    return next(
        ((words.index(old), words.index(new)) for old, new in _HEADERS if {old, new} <= {*words}), None
    )


def _meant(place: str, word: str) -> str | None:
    """By a bare word."""
    if word.lower() in _DOUBTFUL:
        raise PixmillError(
            f"{place}: `{word}` could drop the class or name it; "
            f'write null, or "{word}" in a .yaml or .json map'
        )
    return None if word.lower() in _NOTHING else word


def _of_json(file: str, text: str) -> Iterator[Entry]:
    try:
        pairs = json.loads(text, object_pairs_hook=tuple, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise PixmillError(f"{file}: is not JSON: {error}") from None
    if not isinstance(pairs, tuple) or not all(isinstance(new, str | None) for _, new in pairs):
        raise PixmillError(f'{file}: must give each class a name, a number or null, as {{"cat": "animal"}}')
    return ((file, old.strip(), (new or "").strip() or None) for old, new in pairs)


def _of_yaml(file: str, text: str) -> Iterator[Entry]:
    import yaml

    try:
        document = yaml.compose(text, yaml.SafeLoader)  # every value as text: a class may be called `no`
    except (yaml.YAMLError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "is not YAML"
        raise PixmillError(f"{file}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
    for old, new in document.value if isinstance(document, yaml.MappingNode) else ():
        place = f"{file}, line {old.start_mark.line + 1}"
        if not isinstance(old.value, str) or not isinstance(new.value, str):
            raise PixmillError(f"{place}: must give one class a name, a number or null, as `cat: animal`")
        word = new.value.strip()
        yield place, old.value.strip(), (word or None) if new.style else _meant(place, word)
