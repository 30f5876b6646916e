"""`pixmill diff`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options as shared
from .options import SOME_FAILED, takes, value
from .terminal import printable

if TYPE_CHECKING:
    from ..engine.inspect.diff import Comparison

_SHOWN = 10


@takes("depth", "as_stored", "max_pixels")
def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A folder tree, one file, or a URL.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    tolerance: Annotated[float, value("N", "By how many levels a value may differ. 0 by default.")] = 0,
    as_json: shared.Json = False,
    labels: Annotated[
        bool, typer.Option("--labels", help="Labels, masks and captions must be equal too.")
    ] = False,
    **options: Any,
) -> None:
    """Compare two trees by their decoded pixels and points. Exits with 1 if they differ or a file is missing.

    \b
    pixmill diff expected/ out/ --tolerance 1
    """
    from ..engine.codecs.picture import ReadOptions
    from ..engine.inspect.diff import compare_trees
    from ..engine.options import Options

    given = Options.of(options)
    reading = ReadOptions(max_pixels=given.max_pixels, depth=given.depth, as_stored=given.as_stored)
    found = compare_trees(a, b, tolerance, reading, labels)
    print(json.dumps(_fields(found)) if as_json else "\n".join(map(printable, _lines(found))))
    raise typer.Exit(0 if found.agrees else SOME_FAILED)


def _fields(found: Comparison) -> dict[str, Any]:
    def finite(fields: dict[str, Any]) -> dict[str, Any]:
        """JSON has no infinity."""
        return {key: None if each == math.inf else each for key, each in fields.items()}

    return finite(vars(found)) | {
        "different": [finite(each._asdict()) for each in found.different],
        "failures": [each._asdict() for each in found.failures],
    }


def _lines(found: Comparison) -> Iterator[str]:
    sections = [
        [
            f"{source}: differs by up to {largest:g} (mean {mean:.3g}; {100 * share:.3g}% over the tolerance)"
            for source, largest, mean, share in found.different
        ],
        [f"{source}: {error}" for source, error in found.failures],
        [f"{name}: missing from B" for name in found.only_in_a],
        [f"{name}: missing from A" for name in found.only_in_b],
    ]
    for lines in sections:
        yield from lines[:_SHOWN]
        if len(lines) > _SHOWN:
            yield f"and {len(lines) - _SHOWN:,} more; --json lists them"
    yield (
        f"{found.same:,} same, {len(found.different) + len(found.failures):,} different, "
        f"{len(found.only_in_a) + len(found.only_in_b):,} missing, {found.ignored:,} ignored; "
        f"the largest difference is {found.largest:g}"
    )
