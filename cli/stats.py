"""`pixmill stats`."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..engine.options import Options
from . import options as shared
from .options import INTERRUPTED, SOME_FAILED, takes, value
from .terminal import count, printable

if TYPE_CHECKING:
    from ..engine.inspect.stats import Stats
    from ..engine.sinks.counts import Counts

_COMMONEST = 5


@takes(
    "device",
    "color",
    "volume",
    "layout",
    "depth",
    "as_stored",
    "every",
    "fps",
    "include",
    "exclude",
    "files_from",
    "labels",
    "masks",
    "seed",
    "exact",
    "workers",
    "max_pixels",
    "ray",
)
def stats(
    src: shared.Src,
    steps: shared.Steps = None,
    as_json: shared.Json = False,
    plot: Annotated[str | None, value("FILE", "Draw the sizes and tones, as .png, .jpg or .pdf.")] = None,
    quiet: shared.Quiet = False,
    **options: Any,
) -> None:
    """Count a folder's files, sizes and formats, and measure mean and std after the steps.

    \b
    pixmill stats photos/ resize:short=256 crop:224 --plot stats.png
    """
    from ..engine.inspect.stats import take_stats
    from .progress import Progress, QuietProgress

    checked = Options.of(options)
    progress = QuietProgress() if quiet else Progress(lists_plans=False)
    try:
        found = take_stats(src, steps or [], checked, progress, plot)
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    finally:
        progress.close()
    print(json.dumps(_fields(found)) if as_json else "\n".join(map(printable, _lines(found))))
    raise typer.Exit(SOME_FAILED if found.summary.failed else 0)


def _fields(found: Stats) -> dict[str, Any]:
    summary, counts, (channels, white, _) = found.summary, found.counts, found.figures
    figures = {
        name: [getattr(each, name) if each.count else None for each in channels]
        for name in ("mean", "std", "least", "most")
    }
    return {
        "done": summary.done,
        "dropped": summary.dropped,
        "failed": summary.failed,
        "ignored": summary.ignored,
        "frames": counts.frames,
        "bytes": found.bytes,
        "formats": dict(_ranked(found.formats)),
        "channels": dict(_ranked(counts.channels)),
        "types": dict(_types(counts)),
        "folders": dict(found.folders),
        "sizes": dict(_sizes(counts.sizes)),
        "result_sizes": dict(_sizes(counts.result_sizes)),
        "pixels": channels[0].count + channels[0].missing if channels else 0,
        **figures,
        "missing": [each.missing for each in channels],
        "white": white,
        "failures": [failure._asdict() for failure in summary.failures],
        "device": summary.device,
        "seconds": summary.seconds,
    }


def _lines(found: Stats) -> Iterator[str]:
    summary, counts, (channels, white, _) = found.summary, found.counts, found.figures
    is_deep = any(levels.dtype != "uint8" for levels in counts.types)
    missing = [f"{each.missing:,}" for each in channels]
    rows = {
        "inputs": f"{summary.done:,} read, {summary.failed:,} unreadable, {summary.ignored:,} ignored; "
        f"{count(counts.frames, 'frame')} in {found.bytes / 1e6:,.1f} MB",
        "formats": _tally(_ranked(found.formats)),
        "channels": _tally(_ranked(counts.channels)),
        "types": _tally(_types(counts)) if is_deep else "",
        "folders": _tally(_ranked(found.folders)),
        "sizes": _tally(_sizes(counts.sizes)),
        "width": _spread(counts.sizes, 0),
        "height": _spread(counts.sizes, 1),
        "results": _tally(_sizes(counts.result_sizes)) if counts.result_sizes != counts.sizes else "",
        "dropped": f"{summary.dropped:,}" if summary.dropped else "",
        "mean": _per_channel([each.mean for each in channels], white),
        "std": _per_channel([each.std for each in channels], white),
        "least": _numbers([each.least for each in channels], ".7g") if is_deep else "",
        "most": _numbers([each.most for each in channels], ".7g") if is_deep else "",
        "no data": f"{'; '.join(missing)} values are left out" if set(missing) - {"0"} else "",
    }
    return (f"{name:9} {text}" for name, text in rows.items() if text)


def _ranked(counts: Counter[Any]) -> list[tuple[Any, int]]:
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _sizes(counts: Counter[tuple[int, int]]) -> list[tuple[str, int]]:
    return [(f"{width}x{height}", count) for (width, height), count in _ranked(counts)]


def _types(counts: Counts) -> list[tuple[str, int]]:
    return _ranked(Counter({str(levels): count for levels, count in counts.types.items()}))


def _tally(ranked: list[tuple[Any, int]]) -> str:
    shown = [f"{what} ({count:,})" for what, count in ranked[:_COMMONEST]]
    if len(ranked) > _COMMONEST:
        shown.append(f"and {len(ranked) - _COMMONEST:,} more")
    return ", ".join(shown)


def _spread(sizes: Counter[tuple[int, int]], side: int) -> str:
    lengths = sorted(size[side] for size in sizes.elements())
    return f"{lengths[0]} to {lengths[-1]}, median {lengths[len(lengths) // 2]}" if lengths else ""


def _per_channel(values: list[float], white: int | None) -> str:
    """Ready to paste into a step, in either unit."""
    if white is None or not values:
        return _numbers(values, ".7g")
    shares = _numbers([each / white for each in values], ".5f" if white == 255 else ".7f")
    if white == 1:
        return f"{shares}  (shares of each input's white: use unit=1)"
    own = "" if white == 255 else " with unit=own"
    return f"{_numbers(values, '.3f')}{own}  (with unit=1: {shares})"


def _numbers(values: list[float], spec: str) -> str:
    return ",".join(format(each, spec) if math.isfinite(each) else "none" for each in values)
