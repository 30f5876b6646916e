"""What several commands take. The options of a run come from their one declaration, in the engine."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from ..engine.options import OPTIONS, spelled
from .patterns import refuse_paths_as_steps, refuse_pattern

Command = TypeVar("Command", bound=Callable[..., None])

SOME_FAILED, COULD_NOT_START, INTERRUPTED = 1, 2, 130


def value(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning, show_default=False)


Src = Annotated[
    str,
    typer.Argument(
        metavar="SRC", help="A folder, a file, an archive, or a URL such as s3://.", callback=refuse_pattern
    ),
]
Steps = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[STEP]...", help="Such as blur:5; see `pixmill steps`.", callback=refuse_paths_as_steps
    ),
]
Json = Annotated[bool, flag("--json", "Print the result as one JSON object.")]
Quiet = Annotated[bool, flag("--quiet", "Of the messages, print failures only.")]


def takes(*names: str, hidden: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command these options of a run, which it receives in `**options`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        *own, _ = signature.parameters.values()
        parameters = [*own, *(_parameter(name, name in hidden) for name in (*names, *hidden))]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return add


def _parameter(name: str, is_hidden: bool) -> inspect.Parameter:
    option = OPTIONS[name]
    declared = typer.Option(
        spelled(name),
        metavar=option.metavar or None,
        help=option.meaning,
        show_default=False,
        hidden=is_hidden,
    )
    annotation: Any = Annotated[option.type.typed | None, declared]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that were typed."""
    return {name: each for name, each in options.items() if each is not None}
