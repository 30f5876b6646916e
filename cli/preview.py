"""`pixmill preview`."""

from typing import Annotated, Any

import typer

from ..engine.options import Options
from . import options as shared
from .options import SOME_FAILED, takes, value
from .terminal import count as counted
from .terminal import say


# The hidden one has no effect, and is taken so that a run's options can be pasted.
@takes(
    "include",
    "exclude",
    "files_from",
    "labels",
    "masks",
    "mask_fill",
    "min_visible",
    "drawn_on",
    "color",
    "volume",
    "layout",
    "depth",
    "as_stored",
    "seed",
    "copies",
    "augment",
    "max_pixels",
    hidden=("device",),
)
def preview(
    src: shared.Src,
    file: Annotated[str, typer.Argument(metavar="FILE.png", help="The contact sheet to write.")],
    steps: shared.Steps = None,
    count: Annotated[int, value("N", "How many inputs, spread over the folder. 6 by default.")] = 6,
    **options: Any,
) -> None:
    """Draw a few inputs before and after the steps, with the labels that SRC has.

    \b
    pixmill preview yolo/ sheet.png letterbox:640 flip:x:p=0.5
    """
    from ..engine.inspect.preview import write_preview
    from .progress import Progress

    checked = Options.of(options)
    shown, failures = write_preview(
        src, file, steps or [], checked, count, Progress(lists_plans=False), options["copies"]
    )
    say(f"{file} shows {counted(shown, 'input')}")
    raise typer.Exit(SOME_FAILED if failures else 0)
