"""The command, and the one place where errors become exit codes.

Commands import the engine when they are called, so that help and usage errors stay quick.
"""

import sys
from typing import Annotated

import typer

from ..engine.errors import PixmillError, explain
from . import check, completion, diff, doctor, preview, run, stats, steps
from .help import GroupedCommand
from .options import COULD_NOT_START
from .terminal import say, tell_scripts

app = typer.Typer(
    name="pixmill",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    run.run,
    check.check,
    steps.steps,
    stats.stats,
    preview.preview,
    diff.diff,
    doctor.doctor,
    completion.completion,
):
    # Left to itself, Typer cuts a description off at the end of the line.
    app.command(cls=GroupedCommand, short_help=(command.__doc__ or "").partition("\n")[0])(command)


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


def run_command(words: list[str] | None = None) -> None:
    """Exits with 0 if all was done, 1 if some inputs failed, 2 if nothing could start, 130 on Ctrl-C."""
    words = sys.argv[1:] if words is None else words
    try:
        app(words, prog_name="pixmill")
    except (PixmillError, OSError) as error:
        place = getattr(error, "filename", None)
        cause = f"{place}: {explain(error)}" if place else explain(error)
        say(f"pixmill: {cause}")
        tell_scripts(words, cause)
        sys.exit(COULD_NOT_START)
    except SystemExit as ending:
        if ending.code == COULD_NOT_START:  # a usage error, which Typer has shown
            tell_scripts(words, getattr(ending.__context__, "format_message", str)())
        elif ending.__context__ and isinstance(ending.__context__.__cause__, KeyboardInterrupt):
            tell_scripts(words, "interrupted")
        raise
