"""The program's entry. It imports next to nothing, so that Ctrl-C is quiet from the first moment."""

import gc
import os
import sys

_INTERRUPTED = 130


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin while workers start
    try:
        _open_closed_streams()
        from .app import run_command

        run_command()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    finally:
        gc.freeze()  # the process is ending, and a last collection would only delay that


def _open_closed_streams() -> None:
    """Or the next file to be opened would take the place of one, and get what is printed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.dup2(descriptor, number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
