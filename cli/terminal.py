"""Words for a person, on stderr, and for a script that expects JSON."""

import json
import sys
from contextlib import suppress

from ..engine.text import printable as printable


def say(text: str) -> None:
    with suppress(OSError):  # nobody is listening, which is no reason to stop the work
        print(printable(text), file=sys.stderr, flush=True)


def tell_scripts(words: list[str], error: str) -> None:
    """With --json, stdout holds one object however the command ends."""
    if "--json" in words:
        with suppress(OSError):  # the exit code still tells
            print(json.dumps({"error": error}), flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
