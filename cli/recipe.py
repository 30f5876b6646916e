"""A TOML file of steps, and of options under their names on the command line."""

import os
import re
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Any

from ..engine import PixmillError
from ..engine.errors import unknown
from ..engine.options import OPTIONS, Options
from ..engine.steps import parse_step

_PATHS = ("labels", "masks", "classes", "class_map", "files_from")
_COMMANDS_OWN = ("steps", "json", "quiet")


def read_recipe(path: Path, wants_steps: bool) -> dict[str, Any]:
    try:
        table = _parse(path.read_text("utf-8-sig"))
        recipe = {key.replace("-", "_"): value for key, value in table.items()}
        _check(recipe)
        steps = recipe.pop("steps", [])
        with chdir(path.parent):  # kernels and labels are named from where the recipe lies
            for key in recipe.keys() & _PATHS:
                paths = recipe[key]
                recipe[key] = list(map(_from_here, paths)) if isinstance(paths, list) else _from_here(paths)
            return {**recipe, "steps": list(map(parse_step, _words(steps) if wants_steps else []))}
    except OSError as error:
        raise PixmillError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise PixmillError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except PixmillError as error:
        raise PixmillError(f"{path}: {error}") from None


def _from_here(path: str) -> str:
    is_word = path.lower() in ("auto", "none", "yolo", "-")
    return os.path.abspath(path) if os.path.exists(path) and not is_word else path


def _parse(text: str) -> dict[str, Any]:
    """A bad line is shown with escapes, which give away curly quotes and no-break spaces."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise PixmillError(f'{error}: {line[:80]!a}; a recipe is TOML, as in format = "png"') from None


def _check(recipe: dict[str, Any]) -> None:
    if not recipe:
        raise PixmillError("holds no steps and no options")
    known = [*_COMMANDS_OWN, *OPTIONS]
    for key, value in recipe.items():
        if key not in known:
            raise unknown("option", key, (name.replace("_", "-") for name in known))
        if key in ("json", "quiet") and not isinstance(value, bool):
            raise PixmillError(f"{key} must be true or false; got {value!r}")
    Options.of({key: value for key, value in recipe.items() if key not in _COMMANDS_OWN})


def _words(steps: object) -> list[str]:
    if isinstance(steps, str):
        return steps.split()
    if not isinstance(steps, list) or not all(isinstance(step, str) for step in steps):
        raise PixmillError('steps must be a list of text, as in steps = ["equalize", "blur:5"]')
    return steps
