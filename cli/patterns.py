"""SRC is one path. Whoever gives a shell's pattern for it is shown `--include`."""

import os
import re
import shlex

import typer

from ..engine.errors import PixmillError


def refuse_pattern(src: str) -> str:
    """One that was quoted, and so arrives as it was typed."""
    glob = re.sub(r"\{\d+\.\.\d+\}", "*", src)  # WebDataset's way to name shards
    if (wild := re.search(r"[^/]*[*?]", glob)) and "://" not in src and not os.path.lexists(src):
        from glob import iglob

        if any(iglob(glob, recursive=True)):
            folder, pattern = os.path.dirname(glob[: wild.start()]), glob[wild.start() :]
            raise PixmillError(f"{src}: {_advice(folder, pattern)}")
    return src


def refuse_paths_as_steps(ctx: typer.Context, steps: list[str] | None) -> list[str] | None:
    """The shell turns a pattern into many paths, which take the places of DST and the steps."""
    src, dst = ctx.params.get("src", ""), ctx.params.get("dst", "")
    are_files = os.path.isfile(src) and os.path.isfile(dst)
    if steps and (re.match(r"[^:=(]*(/|\.[A-Za-z])", steps[0]) or are_files):
        refuse_paths(ctx, steps)
    if are_files:
        raise PixmillError(f"{dst}: is not a folder. {_advice_on_paths(src, [dst])}")
    return steps


def refuse_paths(ctx: typer.Context, paths: list[str] | None) -> None:
    if paths:
        advice = _advice_on_paths(ctx.params["src"], [ctx.params.get("dst", ""), *paths])
        raise PixmillError(f"{paths[0]}: is one argument too many. {advice}")


def _advice_on_paths(src: str, others: list[str]) -> str:
    suffix = os.path.splitext(src)[1] if os.path.isfile(src) else ""
    matches = [src, *(each for each in others if suffix and each.endswith(suffix) and os.path.isfile(each))]
    folder = os.path.commonpath([os.path.dirname(os.path.abspath(each)) for each in matches])
    return _advice(folder if os.path.isabs(src) else os.path.relpath(folder), suffix and f"*{suffix}")


def _advice(folder: str, pattern: str) -> str:
    words = [folder or ".", "--include", pattern] if pattern else [folder or "."]
    return f"SRC is one folder or file; in place of a pattern, write {shlex.join(words)}"
