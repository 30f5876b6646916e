"""`pixmill run`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..engine.collector import importing
from ..engine.options import OPTIONS, Options
from . import options as shared
from .head_start import head_start
from .options import INTERRUPTED, SOME_FAILED, given, takes, value
from .terminal import count, printable, say

if TYPE_CHECKING:
    from ..engine import Summary

_NAMES_SHOWN = 5


@takes(*OPTIONS)
def run(
    src: shared.Src,
    dst: Annotated[str, typer.Argument(metavar="DST", help="The folder or URL that will mirror it.")],
    steps: shared.Steps = None,
    recipe: Annotated[Path | None, value("FILE.toml", "Steps and options; the command line wins.")] = None,
    as_json: shared.Json = False,
    quiet: shared.Quiet = False,
    **options: Any,
) -> None:
    """Process a folder tree, or one file. With no steps, only convert.

    \b
    pixmill run photos/ out/ resize:short=256 equalize blur:5 crop:224
    """
    options = given({**options, "steps": steps or None, "json": as_json or None, "quiet": quiet or None})
    if recipe:
        from .recipe import read_recipe

        options = read_recipe(recipe, wants_steps=not steps) | options
    raise typer.Exit(_run(src, dst, options))


def _run(src: str, dst: str, options: dict[str, Any]) -> int:
    steps, as_json, quiet = options.pop("steps", []), options.pop("json", False), options.pop("quiet", False)
    checked = Options.of(options)
    with head_start(src, dst, checked):
        return _run_checked(src, dst, steps, checked, as_json, quiet)


def _run_checked(src: str, dst: str, steps: list[str], checked: Options, as_json: bool, quiet: bool) -> int:
    with importing():
        from ..engine.job.summary import Interrupted
        from ..engine.runner import run_observed
        from .progress import Progress, QuietProgress

    progress = QuietProgress() if quiet else Progress(lists_plans=not as_json)
    try:
        summary = run_observed(src, dst, steps, checked, progress)
        code = SOME_FAILED if summary.failed or summary.stopped else 0
    except Interrupted as interruption:
        summary, code = interruption.summary, INTERRUPTED
    finally:
        progress.close()
    if summary.stopped:
        say(f"stopped: {summary.stopped}")
    if as_json:
        failures = [failure._asdict() for failure in summary.failures]
        print(json.dumps({**vars(summary), "failed": summary.failed, "failures": failures}))
    elif summary.passes:
        print(*map(printable, summary.passes), sep="\n")
    if not quiet:
        _say_notes(summary, is_pruned=checked.prune and not checked.dry_run)
        say(_headline(summary, checked.dry_run))
    return code


def _say_notes(summary: Summary, is_pruned: bool) -> None:
    for note, inputs in summary.notes.items():
        say(f"note: {count(inputs, 'input')}: {note}")
    if summary.labels:
        tally = {key: summary.labels.get(key, 0) for key in ("kept", "clipped", "dropped")}
        line = "labels: {kept:,} kept ({clipped:,} of them clipped), {dropped:,} dropped".format(**tally)
        hidden = summary.labels.get("keypoints_unlabelled", 0)
        say(f"{line}; {count(hidden, 'keypoint')} left the picture" if hidden else line)
        lost = [
            (key.removeprefix("lost_"), n) for key, n in summary.labels.items() if key.startswith("lost_")
        ]
        if lost:
            counts = (f"{what.replace('_', ' ')} ({number:,})" for what, number in sorted(lost))
            say(f"note: the new format cannot hold {', '.join(counts)}")
    if summary.ignored_suffixes:
        suffixes = [
            f"{suffix or 'no suffix'} ({files:,})" for suffix, files in summary.ignored_suffixes.items()
        ]
        say(f"note: ignored {_some(suffixes)}")
    if summary.set_aside:
        earlier = count(len(summary.set_aside), "earlier output")
        say(f"note: hid {earlier} that would have passed for this run's: {_some(summary.set_aside)}")
    if summary.stale:
        stale = f"{count(len(summary.stale), 'stale output')}: {_some(summary.stale)}"
        say(f"removed {stale}" if is_pruned else f"note: --prune removes {stale}")


def _some(names: list[str]) -> str:
    return ", ".join([*names[:_NAMES_SHOWN], "..."] if len(names) > _NAMES_SHOWN else names)


def _headline(summary: Summary, is_dry: bool) -> str:
    counts = [
        f"{summary.planned:,} to do" if is_dry else f"{summary.done:,} done",
        f"{summary.unchanged:,} unchanged",
    ]
    if summary.dropped:
        counts.append(f"{summary.dropped:,} dropped")
    counts += f"{summary.failed:,} failed", f"{summary.ignored:,} ignored"
    line = f"{', '.join(counts)} in {summary.seconds:.1f} s on {summary.device}"
    if not (busy := sum(summary.phases.values())):
        return line
    return (
        f"{line} ({', '.join(f'{phase} {seconds / busy:.0%}' for phase, seconds in summary.phases.items())})"
    )
