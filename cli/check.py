"""`pixmill check`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..engine.collector import importing
from ..engine.errors import PixmillError
from ..engine.options import Options
from . import options as shared
from .options import INTERRUPTED, SOME_FAILED, flag, takes, value
from .patterns import refuse_paths
from .terminal import count, printable

if TYPE_CHECKING:
    from ..engine.inspect.check.findings import Findings

_EXAMPLES, _CLASSES = 3, 20


@takes(
    "device",
    "volume",
    "layout",
    "as_stored",
    "include",
    "exclude",
    "files_from",
    "labels",
    "masks",
    "drawn_on",
    "exact",
    "workers",
    "max_pixels",
    "ray",
)
def check(
    src: shared.Src,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, callback=refuse_paths)] = None,
    as_json: shared.Json = False,
    html: Annotated[str | None, value("FILE", "Write a report with pictures, as one HTML file.")] = None,
    passed: Annotated[bool, flag("--passed", "Print only the sound inputs, for run --files-from.")] = False,
    quiet: shared.Quiet = False,
    **options: Any,
) -> None:
    """Find damage, duplicates, leaks, label faults, and tiny, blurry, dark or blank pictures.

    \b
    pixmill check raw/ --html report.html
    """
    from .head_start import head_start

    checked = Options.of(options)
    if as_json and passed:
        raise PixmillError("give --json or --passed, not both")
    with head_start(src, None, checked):
        with importing():
            from ..engine.inspect.check.findings import check_set
            from .progress import Progress, QuietProgress

        progress = QuietProgress() if quiet else Progress(lists_plans=False)
        try:
            found = check_set(src, checked, progress, html)
        except KeyboardInterrupt:
            raise typer.Exit(INTERRUPTED) from None
        finally:
            progress.close()
    if passed:
        _print_names(found.passed)
    else:
        print(json.dumps(_fields(found)) if as_json else "\n".join(map(printable, _lines(found))))
    raise typer.Exit(SOME_FAILED if found.is_spoilt else 0)


def _print_names(names: list[str]) -> None:
    """A line each, unless a name would not survive that or would act on a terminal."""
    end = "\n" if all(printable(name) == name for name in names) else "\0"
    shown = map(printable, names) if sys.stdout.isatty() else names
    sys.stdout.buffer.write(os.fsencode("".join(name + end for name in shown)))
    sys.stdout.buffer.flush()


def _fields(found: Findings) -> dict[str, Any]:
    summary, names = found.summary, found.names
    return {
        "done": summary.done,
        "failed": summary.failed,
        "ignored": summary.ignored,
        "failures": [failure._asdict() for failure in summary.failures],
        "label_faults": [{"source": each.source, "error": each.error} for each in found.label_faults],
        "duplicates": [[names[index] for index in group] for group in found.duplicates],
        "leaks": [[names[index] for index in group] for group in found.leaks],
        **{key: [names[index] for index in sorted(scale.under)] for key, scale in found.outliers.items()},
        "splits": found.split_sizes,
        "classes": found.classes,
        "warnings": summary.warnings,
        "device": summary.device,
        "seconds": summary.seconds,
        "phases": summary.phases,
    }


def _lines(found: Findings) -> Iterator[str]:
    from ..engine.inspect.check.commands import Commands

    summary, names = found.summary, found.names
    yield f"{count(summary.done, 'input')} read, {summary.ignored:,} ignored"
    kinds = {
        "damaged": [f"{source}: {error}" for source, error in summary.failures],
        "leaks": [_group(names, group) for group in found.leaks],
        "label faults": [f"{each.source}: {each.error}" for each in found.label_faults],
        "duplicates": [_group(names, group) for group in found.duplicates],
        **{key: [names[index] for index in scale.under] for key, scale in found.outliers.items()},
    }
    for kind, lines in kinds.items():
        yield f"{kind:13}{len(lines):,}"
        yield from (f"  {line}" for line in lines[:_EXAMPLES])
        if len(lines) > _EXAMPLES:
            yield f"  and {len(lines) - _EXAMPLES:,} more"
    if summary.done:
        yield ""
        yield from _class_table(found)
    if any(kinds.values()):
        yield ""
        yield "--html and --json list all findings. For a copy with them fixed or left out:"
        yield f"  {Commands(found.src, found.options).of_passed(dedupe=bool(found.duplicates))}"


def _group(names: list[str], group: list[int]) -> str:
    more = f" and {len(group) - _EXAMPLES:,} more" if len(group) > _EXAMPLES else ""
    return " = ".join(names[index] for index in group[:_EXAMPLES]) + more


def _class_table(found: Findings) -> Iterator[str]:
    classes, cell = found.classes, "{images:,} / {objects:,}" if found.objects else "{images:,}"
    rows = [["images / objects" if found.objects else "images", *found.split_sizes]]
    for name, counts in list(classes.items())[:_CLASSES]:
        rows.append([name, *(cell.format(**each) for each in counts.values())])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "   ".join([name.ljust(first), *map(str.rjust, cells, widths)])
    if len(classes) > _CLASSES:
        yield f"and {len(classes) - _CLASSES:,} more classes"
