"""`pixmill completion`. Typer's own scripts cannot go on within a word, after a step's `:` or `=`."""

import json
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

from ..engine.errors import unknown

STEP_WORDS = Path(__file__).with_name("step_words.json")
"""Each step's keys and their words, since to import the steps would make every Tab wait for NumPy."""

_SCRIPTS = {
    "bash": """\
_pixmill() {
    local IFS=$'\\n' line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* }
    COMPREPLY=($("$1" completion --line="$line"))
    [[ $COMPREPLY == *= ]] && compopt -o nospace
    # Bash replaces only what follows the last : or =.
    COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
}
complete -o default -F _pixmill pixmill""",
    "zsh": """\
_pixmill() {
    local -a found=(${(f)"$(pixmill completion --line="${words[1,CURRENT]}")"})
    (( $#found )) || { _files; return }
    compadd -Q -S '' -- ${(M)found:#*=}
    compadd -Q -- ${found:#*=}
}
compdef _pixmill pixmill""",
    "fish": """\
function __pixmill
    set -l line (commandline -cp)
    set -l found (pixmill completion --line="$line")
    string join \\n -- $found
    set -q found[1]; or __fish_complete_path (commandline -ct)
end
complete -c pixmill -f -a '(__pixmill)'""",
}


def completion(
    ctx: typer.Context,
    shell: Annotated[str, typer.Argument(metavar="[SHELL]", help="bash, zsh or fish.")] = "bash",
    line: Annotated[str | None, typer.Option("--line", hidden=True)] = None,
) -> None:
    """Print the script that lets a shell complete options, steps and their values.

    \b
    pixmill completion bash >> ~/.bashrc
    """
    if line is not None:
        *before, word = _split(line)
        for offer in _offers(ctx.find_root().command, before[1:], word):
            if offer.startswith(word):
                print(offer)
    elif shell in _SCRIPTS:
        print(_SCRIPTS[shell])
    else:
        raise unknown("shell", shell, _SCRIPTS)


def _split(line: str) -> list[str]:
    """The last word is the unfinished one, which may be empty."""
    try:
        *words, last = shlex.split(f"{line}$")
    except ValueError:  # within quotes, where only a path is likely
        return ["pixmill", "/"]
    return [*words, last.removesuffix("$")]


def _offers(root: Any, before: list[str], word: str) -> list[str]:
    """With none, the shell offers files."""
    command = root.commands.get(before[0], root) if before else root
    options = {name: each for each in command.params if not each.hidden for name in each.opts if "--" in name}
    if before and (option := options.get(before[-1])) and not option.is_flag:
        return _choices(option.metavar)
    if word.startswith("-"):
        name, equals, _ = word.partition("=")
        if equals and name in options:
            return [f"{name}={choice}" for choice in _choices(options[name].metavar)]
        return [*options, "--help"]
    if command is root:
        return list(root.commands)
    takes_value = {name for name, each in options.items() if not each.is_flag}
    given = [each for last, each in pairwise(before) if last not in takes_value]
    place = sum(not each.startswith("-") for each in given)
    arguments = [each.name for each in command.params if each.param_type_name == "argument"]
    if "steps" in arguments[: place + 1] or arguments[place:] == ["name"]:
        return list(_step_offers(word))
    return list(_SCRIPTS) if arguments[place:] == ["shell"] else []


def _choices(metavar: str | None) -> list[str]:
    """The literal words of `auto|none|FILE`."""
    return [each for each in (metavar or "").split("|") if re.fullmatch("[a-z0-9]+", each)]


def _step_offers(word: str) -> Iterator[str]:
    steps: dict[str, dict[str, list[str]]] = json.loads(STEP_WORDS.read_text())
    start, colon, last = word.rpartition(":")
    if not colon:
        yield from steps
        return
    name, *given = start.split(":")
    keys = steps.get(name, {})
    key, equals, _ = last.partition("=")
    if equals:
        yield from (f"{start}:{key}={value}" for value in keys.get(key, []))
        return
    if not given:  # the first argument may go without its key
        yield from (f"{start}:{value}" for value in next(iter(keys.values()), []))
    used = {each.partition("=")[0] if "=" in each else next(iter(keys), "") for each in given}
    yield from (f"{start}:{key}=" for key in keys if key not in used)
