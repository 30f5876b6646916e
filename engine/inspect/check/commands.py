"""The commands that mend findings, as a POSIX shell takes them."""

import os
import re
import shlex
from collections.abc import Iterable

from ...options import Options, spelled
from ...text import printable

DST = "clean"
_READING = "volume", "layout", "as_stored", "labels", "masks", "drawn_on", "max_pixels"
_CHOOSING = "include", "exclude"
_MOST_LISTED = 20


class Commands:
    def __init__(self, src: str, options: Options) -> None:
        src = quoted(f"./{src}" if src.startswith("-") else src)
        reading, choosing = _typed(options, _READING), _typed(options, _CHOOSING)
        if options.files_from not in (None, "-"):
            choosing += _typed(options, ["files_from"])
        self.run = " ".join(["pixmill run", src, DST, *reading, *choosing])
        """It clips what is out of range, and leaves out orphans."""
        self._check = " ".join(["pixmill check", src, *reading, *choosing, "--passed"])
        self._run_passed = " ".join(["pixmill run", src, DST, *reading, "--files-from -"])

    def of_passed(self, dedupe: bool = False) -> str:
        return f"{self._check} | {self._run_passed}{' --dedupe' if dedupe else ''}"

    def without(self, names: Iterable[str]) -> str:
        """Too many for a line are left out with all others that have not passed."""
        unique = list(dict.fromkeys(names))
        return (
            self.of_passed() if len(unique) > _MOST_LISTED else " ".join([self.run, *map(excluding, unique)])
        )


def excluding(name: str) -> str:
    """The option that leaves out this one input."""
    glob = re.sub(r"[*?\[{]", r"[\g<0>]", name)
    return f"--exclude {quoted(f'./{glob}')}"


def quoted(word: str) -> str:
    """What a terminal would act on, or a page would change, is spelt as bytes."""
    if printable(word) == word:
        return shlex.quote(word)
    letters = (chr(it) if 32 <= it < 127 and it not in b"'\\!" else f"\\{it:03o}" for it in os.fsencode(word))
    return f"$'{''.join(letters)}'"


def _typed(options: Options, names: Iterable[str]) -> list[str]:
    words = []
    for name in names:
        if (value := getattr(options, name)) is True:
            words.append(spelled(name))
        elif value != getattr(Options, name):
            values = value if isinstance(value, tuple) else [value]
            words += (f"{spelled(name)}={quoted(str(each))}" for each in values)
    return words
