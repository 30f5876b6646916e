"""Errors that a user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class PixmillError(Exception):
    """Something is wrong with the steps, the options or an input. The message says what, and the mend."""


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """A PixmillError from the block comes out as `subject: message`."""
    try:
        yield
    except PixmillError as error:
        raise PixmillError(f"{subject}: {error}") from None


def unknown(what: str, name: str, known: Iterable[str]) -> PixmillError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    known = list(known)
    hint = "".join(f" (did you mean {match!r}?)" for match in get_close_matches(name.lower(), known, n=1))
    choices = f"choose from {', '.join(known)}" if known else "there are none"
    return PixmillError(f"unknown {what} {name!r}{hint}; {choices}")
