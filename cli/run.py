"""`pixmill run`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .terminal import count, printable, say

if TYPE_CHECKING:
    from ..engine import Summary

SOME_FAILED, INTERRUPTED = 1, 130
_STALE_SHOWN = 5


def _value(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


def _flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning, show_default=False)


def run(
    src: Annotated[
        str, typer.Argument(metavar="SRC", help="A folder tree, one file, or a URL such as s3://.")
    ],
    dst: Annotated[str, typer.Argument(metavar="DST", help="The folder or URL that will mirror it.")],
    steps: Annotated[
        list[str] | None, typer.Argument(metavar="[STEP]...", help="Such as blur:5; see `pixmill steps`.")
    ] = None,
    device: Annotated[str | None, _value("auto|cpu|gpu|gpu:N", "auto takes a GPU if one is usable.")] = None,
    format: Annotated[str | None, _value("jpg|png|npy|mp4|...", "By default the input's own.")] = None,
    quality: Annotated[int | None, _value("N", "1 to 100, for lossy formats. JPEG defaults to 90.")] = None,
    color: Annotated[str | None, _value("auto|rgb|gray|rgba", "auto keeps grey and alpha.")] = None,
    volume: Annotated[bool, _flag("--volume", "Pages, frames or an array's first axis are depth.")] = False,
    every: Annotated[int | None, _value("N", "Keep every Nth video frame.")] = None,
    fps: Annotated[float | None, _value("F", "Keep F video frames a second.")] = None,
    labels: Annotated[str | None, _value("yolo|FILE.json", "YOLO or COCO labels follow the pixels.")] = None,
    masks: Annotated[str | None, _value("DIR", "Class masks follow the pixels.")] = None,
    mask_fill: Annotated[int | None, _value("N", "The class of a mask's padding. 0 by default.")] = None,
    pack: Annotated[str | None, _value("npy|tar", "One array, or WebDataset shards.")] = None,
    seed: Annotated[int | None, _value("N", "Decides the random choices. 0 by default.")] = None,
    copies: Annotated[int | None, _value("N", "Write N random variants of each input.")] = None,
    recipe: Annotated[Path | None, _value("FILE.toml", "Steps and options; the command line wins.")] = None,
    exact: Annotated[bool, _flag("--exact", "Decode JPEG on the CPU: the same bytes everywhere.")] = False,
    draft: Annotated[bool, _flag("--draft", "Let JPEG decode smaller before a shrinking resize.")] = False,
    as_json: Annotated[bool, _flag("--json", "Print the summary as one JSON object.")] = False,
    report: Annotated[str | None, _value("FILE", "Write a line of JSON for each input.")] = None,
    dry_run: Annotated[bool, _flag("--dry-run", "Show the outputs and passes; write nothing.")] = False,
    overwrite: Annotated[bool, _flag("--overwrite", "Replace files that pixmill did not write.")] = False,
    prune: Annotated[bool, _flag("--prune", "Remove outputs whose input has gone.")] = False,
    fail_fast: Annotated[bool, _flag("--fail-fast", "Stop at the first failure.")] = False,
    quiet: Annotated[bool, _flag("--quiet", "Print failures only.")] = False,
    workers: Annotated[int | None, _value("N", "Worker processes; by default one for each core.")] = None,
    max_pixels: Annotated[int | None, _value("N", "Refuse larger frames. 500 million by default.")] = None,
    shard: Annotated[str | None, _value("I/N", "Do part I (from 0) of N.")] = None,
    ray: Annotated[str | None, _value("local|ADDRESS", "Run on Ray: every GPU, every node.")] = None,
) -> None:
    """Process a folder tree, or one file. With no steps, only convert.

    \b
    pixmill run photos/ out/ resize:short=256 equalize blur:5 crop:224
    """
    options = {key: value for key, value in locals().items() if value is not None and value is not False}
    if options.pop("as_json", False):
        options["json"] = True
    if options.pop("recipe", None):
        from .recipe import read_recipe

        options = {**read_recipe(Path(str(recipe)), wants_steps=not steps), **options}
    raise typer.Exit(_run(options))


def _run(options: dict[str, Any]) -> int:
    from ..engine.job.runner import run_observed
    from ..engine.job.settings import Options
    from ..engine.job.summary import Interrupted
    from .progress import Progress, QuietProgress

    src, dst, steps = options.pop("src"), options.pop("dst"), options.pop("steps", [])
    as_json, quiet = options.pop("json", False), options.pop("quiet", False)
    checked = Options.of(options)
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
        hidden = summary.labels.get("keypoints_unlabelled", 0)
        say(
            "labels: {kept:,} kept ({clipped:,} of them clipped), {dropped:,} dropped".format(**tally)
            + f"; {count(hidden, 'keypoint')} left the picture" * bool(hidden)
        )
    if summary.stale:
        names = ", ".join(summary.stale[:_STALE_SHOWN]) + ", ..." * (len(summary.stale) > _STALE_SHOWN)
        stale = f"{count(len(summary.stale), 'output')} whose input has gone or is now written elsewhere"
        say(f"removed {stale}: {names}" if is_pruned else f"note: --prune removes {stale}: {names}")


def _headline(summary: Summary, is_dry: bool) -> str:
    first = f"{summary.planned:,} to do" if is_dry else f"{summary.done:,} done"
    counts = (
        f"{first}, {summary.unchanged:,} unchanged, {summary.failed:,} failed, {summary.ignored:,} ignored"
    )
    busy = sum(summary.phases.values())
    shares = ", ".join(f"{phase} {seconds / busy:.0%}" for phase, seconds in summary.phases.items() if busy)
    return f"{counts} in {summary.seconds:.1f} s on {summary.device}" + f" ({shares})" * bool(shares)
