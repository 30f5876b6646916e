"""Errors that a user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class PixmillError(Exception):
    """Something is wrong with the steps, the options or an input. The message says what, and the mend."""


class Outage(PixmillError):
    """A file cannot be reached. Unlike a damaged one it may be sound, so it is not gone and not empty."""


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """A PixmillError from the block comes out as `subject: message`."""
    try:
        yield
    except PixmillError as error:
        error.args = (f"{subject}: {error}",)
        raise


def unknown(what: str, name: str, known: Iterable[str]) -> PixmillError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    from difflib import get_close_matches

    known = list(known)
    hint = "".join(f" (did you mean {match!r}?)" for match in get_close_matches(name.lower(), known, n=1))
    choices = f"choose from {', '.join(known)}" if known else "there are none"
    return PixmillError(f"unknown {what} {name!r}{hint}; {choices}")


def explain(error: BaseException) -> str:
    """The cause, as a failed input is reported."""
    match error:
        case PixmillError():
            return str(error)
        case MemoryError():
            return f"out of memory ({error})" if str(error) else "out of memory"
        case OSError(strerror=str(cause)):
            return cause
    return f"{type(error).__name__}: {error}"
