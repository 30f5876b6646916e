"""The command, and the one place where errors become exit codes.

Commands import the engine when they are called, so that help and usage errors stay quick.
"""

import gc
import os
import sys
from typing import Annotated

import typer

from . import diff, doctor, preview, run, stats, steps
from .terminal import say

COULD_NOT_START = 2

app = typer.Typer(
    name="pixmill",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (run.run, steps.steps, stats.stats, preview.preview, diff.diff, doctor.doctor):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pixmill {doctor.version_of('pixmill') or '(not installed)'}")
        raise typer.Exit


@app.callback()
def _pixmill(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Preprocess whole folders of images and videos on a GPU, with the same bytes on a CPU."""


def main(words: list[str] | None = None) -> None:
    """Exits with 0 if all was done, 1 if some inputs failed, 2 if nothing could start, 130 on Ctrl-C."""
    if words is None:  # NumPy's idle threads would spin while the workers start
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(words, prog_name="pixmill")
    except Exception as error:
        from ..engine import PixmillError

        if not isinstance(error, PixmillError):
            raise
        say(f"pixmill: {error}")
        sys.exit(COULD_NOT_START)
    finally:
        if words is None:
            gc.freeze()  # the process is ending, and a last collection would only delay that
