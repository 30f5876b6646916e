"""The report as one HTML file. The page gets its facts as JSON, and builds only the part that is in view."""

import base64
import hashlib
import json
import os
from collections.abc import Iterator
from importlib.resources import files
from itertools import chain, islice, zip_longest
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from ...errors import PixmillError
from ...job.dispatch import Dispatcher
from ...job.plan import JobPlan
from ...storage.files import create
from ...text import printable
from .commands import Commands, excluding
from .findings import WHOLE_SET, Findings
from .outliers import Scale
from .thumbnails import draw_thumbnails

MOST_THUMBNAILS, SHOWN_OF_A_GROUP = 2000, 6
_BINS = 40
_AXES = {
    "small": ("Size", "Shorter side, in pixels"),
    "blurry": ("Sharpness", "Finest detail, as a share of coarser detail"),
    "dark": ("Brightness", "Level of the highlights, from 0 (black) to 255 (white)"),
}


class Finding(NamedTuple):
    names: list[str]
    notes: list[str]
    mend: str | None = None
    """What it adds to the plain run, unless only its section's command mends it."""


class Section(NamedTuple):
    key: str
    title: str
    meaning: str
    command: str
    findings: list[Finding]
    is_grave: bool = False


def check_place(path: str) -> None:
    """Before the work. The suffix also keeps the report from replacing an input or a label."""
    if not path.lower().endswith((".html", ".htm")) or "://" in path:
        raise PixmillError(f"{path}: the report must be a file on this machine whose name ends in .html")
    folder = Path(path).absolute().parent
    folder.mkdir(parents=True, exist_ok=True)
    if os.path.isdir(path) or not os.access(folder, os.W_OK):
        raise PixmillError(f"{path}: cannot be written; choose another name")


def write_report(path: str, mode: int, found: Findings, plan: JobPlan, dispatcher: Dispatcher) -> None:
    commands, indices = Commands(found.src, found.options), {found.names[n]: n for n in found.read}
    sections = list(_sections(found, commands))
    wanted = [indices[name] for name in _in_turns(sections) if name in indices]
    wanted = list(islice(dict.fromkeys(wanted), MOST_THUMBNAILS))
    thumbnails = draw_thumbnails(wanted, plan, dispatcher, found.options.drawn_on)
    named = dict.fromkeys(name for each in sections for finding in each.findings for name in finding.names)
    numbers, sizes = {name: n for n, name in enumerate(named)}, found.measures[["width", "height"]].tolist()

    def described(name: str) -> list[Any]:
        if (index := indices.get(name)) is None:
            return [printable(name)]
        return [printable(name), found.splits[index], *sizes[index], thumbnails.get(index)]

    def listed(finding: Finding) -> list[Any]:
        return [[numbers[name] for name in finding.names], list(map(printable, finding.notes)), finding.mend]

    facts = {
        "src": printable(found.src),
        "splits": found.split_sizes,
        "warnings": list(map(printable, found.summary.warnings)),
        "run": commands.run,
        "mendAll": commands.of_passed(dedupe=bool(found.duplicates)),
        "shownOfAGroup": SHOWN_OF_A_GROUP,
        "inputs": list(map(described, named)),
        "sections": [each._asdict() | {"findings": list(map(listed, each.findings))} for each in sections],
        "classes": [[printable(name), counts] for name, counts in found.classes.items()],
        "histograms": [it for key in _AXES if (it := _histogram(key, found.outliers[key]))],
    }
    with open(create(path, mode), "w", encoding="utf-8") as file:
        file.write(_page(facts))


def _sections(found: Findings, commands: Commands) -> Iterator[Section]:
    failures, dedupe = found.summary.failures, f"{commands.run} --dedupe"
    yield Section(
        "failures",
        "Damaged",
        "These cannot be read. Fetch them again, or leave them out.",
        commands.without(each.source for each in failures),
        [Finding([source], [error], excluding(source)) for source, error in failures],
        is_grave=True,
    )
    leaks, duplicates = (
        [Finding([found.names[index] for index in group], []) for group in groups]
        for groups in (found.leaks, found.duplicates)
    )
    meaning = "One picture lies in several splits, so a model is judged on what it has seen."
    yield Section("leaks", "Leaks", meaning, dedupe, leaks, is_grave=True)
    yield _label_section(found, commands)
    meaning = "The same picture, also when re-encoded, resized, brightened or mirrored. Leaks are among them."
    yield Section("duplicates", "Duplicates", meaning, dedupe, duplicates)
    for key, measure, meaning in (
        ("small", "shorter side {:.0f}", "The shorter side is under {:.0f} pixels, a third of the median."),
        ("blurry", "sharpness {:.3f}", "Sharpness is under {:.3f}, which is well below the median."),
        ("dark", "brightness {:.0f}", "Even the highlights are under {:.0f}, a third of the median."),
        ("blank", "contrast {:.0f}", "The lightest and darkest parts are under {:.0f} levels apart."),
    ):
        values, limit = scale = found.outliers[key]
        names = {found.names[index]: values[index] for index in scale.under}
        command = f"{commands.run} keep:min-side={limit}" if key == "small" else commands.without(names)
        findings = [Finding([name], [measure.format(it)], excluding(name)) for name, it in names.items()]
        yield Section(key, key.title(), f"{meaning.format(limit)} The worst come first.", command, findings)


def _label_section(found: Findings, commands: Commands) -> Section:
    errors: dict[str, list[str]] = {}
    for fault in found.label_faults:
        errors.setdefault(fault.source, []).append(fault.error)
    unsound = dict.fromkeys(fault.source for fault in found.label_faults if not fault.is_mended)
    mends = {name: "--labels none" if name == WHOLE_SET else excluding(name) for name in unsound}
    return Section(
        "labels",
        "Label faults",
        "Any run clips what is out of range and leaves out orphans. Correct the others, or leave them out.",
        f"{commands.run} {mends[WHOLE_SET]}" if WHOLE_SET in unsound else commands.without(unsound),
        [Finding([name], notes, mends.get(name, "")) for name, notes in errors.items()],
        is_grave=True,
    )


def _in_turns(sections: list[Section]) -> Iterator[str]:
    """So that the first pages of each get thumbnails, however long the others are."""
    turns = chain.from_iterable(zip_longest(*(each.findings for each in sections)))
    return (name for finding in filter(None, turns) for name in finding.names[:SHOWN_OF_A_GROUP])


def _histogram(key: str, scale: Scale) -> dict[str, Any] | None:
    """The limit is the edge of a bin. The last bin also holds the few that would stretch the axis."""
    values = scale.values[~np.isnan(scale.values)]
    if not len(values):
        return None
    top = 255 if key == "dark" else 1.1 * float(np.percentile(values, 99, method="higher")) or 1
    width = scale.limit / max(round(scale.limit * _BINS / top), 1) if scale.limit > top / 200 else top / _BINS
    count = int(top / width) + 1
    counts = np.bincount(np.minimum(values / width + 1e-9, count - 1).astype(int), minlength=count)
    title, axis = _AXES[key]
    return {"title": title, "axis": axis, "width": width, "limit": scale.limit, "counts": counts.tolist()}


def _page(facts: dict[str, Any]) -> str:
    """No text of the user's can end the element that holds it, and no script but the page's own may run."""
    page, style, script = (
        files(__package__).joinpath(f"report.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        facts=json.dumps(facts, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c"),
    )
