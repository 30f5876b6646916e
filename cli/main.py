"""The program's entry. It imports next to nothing, so that Ctrl-C is quiet from the first moment."""

import gc
import os
import sys

_COULD_NOT_START, _INTERRUPTED = 2, 130
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""A run's accounts make so many, and so little garbage, that the default of 700 slows them."""


def main() -> None:
    if sys.platform == "win32":
        print("pixmill: Windows is not supported; run it in WSL 2 (wsl --install)", file=sys.stderr)
        sys.exit(_COULD_NOT_START)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin while workers start
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        _open_closed_streams()
        from ..engine.collector import importing

        with importing():
            from .app import run_command

        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # so that a full disk shows
        run_command()
    except KeyboardInterrupt:
        from .terminal import tell_scripts

        tell_scripts(sys.argv, "interrupted")
        sys.exit(_INTERRUPTED)
    finally:
        _let_go_of_dead_streams()
        gc.freeze()  # the process is ending, and a last collection would only delay that


def _let_go_of_dead_streams() -> None:
    """Or Python would try again to write what they hold, complain, and exit with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _open_closed_streams() -> None:
    """Or the next file to be opened would take the place of one, and get what is printed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.dup2(descriptor, number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
