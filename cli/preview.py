"""`pixmill preview`."""

from typing import Annotated

import typer

from . import options as shared
from .options import SOME_FAILED, given, value
from .terminal import count as counted
from .terminal import say


def preview(
    src: shared.Src,
    file: Annotated[str, typer.Argument(metavar="FILE.png", help="The contact sheet to write.")],
    steps: shared.Steps = None,
    count: Annotated[int, value("N", "How many inputs, spread over the folder. 6 by default.")] = 6,
    labels: shared.Labels = None,
    masks: shared.Masks = None,
    mask_fill: shared.MaskFill = None,
    color: shared.Color = None,
    volume: shared.Volume = False,
    seed: shared.Seed = None,
    max_pixels: shared.MaxPixels = None,
    # These have no effect, and are taken so that a run's options can be pasted.
    device: Annotated[str | None, typer.Option(hidden=True)] = None,
    copies: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Draw a few inputs before and after the steps, with the labels that SRC has.

    \b
    pixmill preview yolo/ sheet.png letterbox:640 flip:x:p=0.5
    """
    options = given(locals())
    from ..engine.inspect.preview import write_preview
    from ..engine.job.settings import Options
    from .progress import Progress

    checked = Options.of({key: options[key] for key in options.keys() - {"src", "file", "steps", "count"}})
    shown, failures = write_preview(src, file, steps or [], checked, count, Progress(lists_plans=False))
    say(f"{file} shows {counted(shown, 'input')}")
    raise typer.Exit(SOME_FAILED if failures else 0)
