"""Words for a person, on stderr, and for a script that expects JSON."""

import json
import re
import sys
from contextlib import suppress

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters, and bytes that are not text, as escapes: a file's name may hold any."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1].replace(r"\udc", r"\x"), text)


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
