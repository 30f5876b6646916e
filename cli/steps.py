"""`pixmill steps`, the reference page and completion's words: all come from the steps' declarations."""

from __future__ import annotations

import json
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..engine.steps import Argument, Step

SYNTAX = """\
A step is `name:key=value:key=value`, and its first argument may go without its key: `blur:5`.
Sizes are `WxH[xD]`, one number being a square; coordinates are `X,Y[,Z]`; lists use commas.
A range, `A..B`, is drawn for each sample, and `p` is the chance that a step applies."""


def steps(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The step to explain.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", hidden=True)] = False,
    words: Annotated[bool, typer.Option("--words", hidden=True)] = False,
) -> None:
    """List the steps, or explain one."""
    from ..engine.steps import STEPS, find_step

    if markdown:
        print(_reference_page(STEPS))
    elif words:
        print(_words(STEPS))
    elif name:
        print(_explanation(find_step(name)))
    else:
        width = max(len(_names(step)) for step in STEPS)
        for step in STEPS:
            print(f"{_names(step):{width}}  {step.description().splitlines()[0]}")
        print(f"\n{SYNTAX}\n`pixmill steps NAME` explains one.")


def _names(step: type[Step]) -> str:
    return ", ".join((step.name, *step.aliases))


def _default(argument: Argument) -> str:
    if argument.is_required:
        return "required"
    return "optional" if argument.default is None else argument.spell(argument.default)


def _explanation(step: type[Step]) -> str:
    lines = [_names(step), "", step.description(), ""]
    for argument in step.arguments():
        lines.append(f"  {argument.key} ({_default(argument)})")
        for text in (argument.meaning, f"Takes {argument.value.allowed}."):
            lines += textwrap.wrap(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    if step.arguments():
        lines.append("")
    return "\n".join([*lines, f"Example: pixmill run in/ out/ {step.example}"])


def _words(all_steps: list[type[Step]]) -> str:
    """What completion offers, as JSON with a line for each step."""
    lines = [
        f'"{name}": {json.dumps({each.key: each.value.words for each in step.arguments()})}'
        for step in all_steps
        for name in (step.name, *step.aliases)
    ]
    return "{\n" + ",\n".join(lines) + "\n}"


def _reference_page(all_steps: list[type[Step]]) -> str:
    lines = ["# Steps", "", "<!-- Made by `pixmill steps --markdown > docs/steps.md`. -->", "", SYNTAX]
    for step in all_steps:
        lines += ["", f"## {_names(step)}", "", step.description().replace("*", r"\*"), ""]
        lines.append(f"    pixmill run in/ out/ {step.example}")
        if step.arguments():
            lines += ["", "| Argument | Default | Meaning | Takes |", "|---|---|---|---|"]
        for each in step.arguments():
            cells = f"`{each.key}`", _default(each), each.meaning, each.value.allowed.replace("|", r"\|")
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
