"""The one loop: read inputs into batches, apply the chain, and hand each result to the sink."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..batch import Batch, describe_size
from ..codecs.picture import STACK_FACTOR
from ..errors import PixmillError
from ..sinks.base import Item, Result
from ..sources import Source
from ..storage.destination import Output
from .context import Context, Halt
from .group import Group, Miscounted, Refused
from .reading import read_groups


class Finished(NamedTuple):
    """An input that is done, or with a `reason` dropped."""

    number: int
    outputs: Sequence[Output]
    reason: str


class Failed(NamedTuple):
    name: str
    error: str
    is_outage: bool = False


@dataclass
class Outcome:
    """Of a chunk. Only a halt leaves inputs that are neither finished nor failed."""

    finished: list[Finished] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)
    halt: str | None = None
    notes: Counter[str] = field(default_factory=Counter)
    tally: Counter[str] = field(default_factory=Counter)
    """What became of the labels."""
    draws: dict[str, Sequence[dict[str, Any]]] = field(default_factory=dict)
    """By input, where there is a report."""
    seconds: dict[str, float] = field(default_factory=dict)
    findings: Any = None
    """What the sink has to tell."""


@dataclass(frozen=True)
class Chunk:
    source: Source
    rows: list[tuple[Any, ...]]
    """The planned fields of an Item each. Plain tuples pickle quickly."""

    def run(self, context: Context) -> Outcome:
        context.source = self.source
        return process(context, [Item(*row) for row in self.rows])

    @property
    def names(self) -> list[str]:
        return [Item(*row).name for row in self.rows]

    @property
    def nbytes(self) -> int:
        return sum(size for _, _, size, *_ in self.rows)

    def split(self) -> list["Chunk"]:
        return [replace(self, rows=[row]) for row in self.rows]

    def __len__(self) -> int:
        return len(self.rows)


def process(context: Context, items: list[Item]) -> Outcome:
    context.timers.clear()
    outcome = Outcome()
    wanted = [item for item in items if not item.reason]
    try:
        with context.attempt(*wanted), context.source.fetching(*files_of(wanted)):
            for group in read_groups(context, wanted):
                _run(context, group)
    except Halt as cause:
        outcome.halt = str(cause)
    context.release()
    for item in items:
        try:
            _settle(context, item, outcome)
        except Halt as cause:
            outcome.halt = str(cause)
    outcome.failed = [Failed(item.name, item.error, item.is_outage) for item in items if item.error]
    outcome.seconds, outcome.findings = dict(context.timers), context.sink.close()
    return outcome


def _run(context: Context, group: Group) -> None:
    """What a step or the device refuses is tried again in smaller parts, until the cause is one input."""
    with context.attempt(*(each.item for each in group.inputs)):
        retries = None
        try:
            _write(context, group, _checked(context, group.settings.chain.apply(group.batch())))
        except (PixmillError, MemoryError, Refused) as error:
            group.reopen()
            if (retries := group.retries(error)) is None and group.inputs:
                raise
        for retry in retries or ():
            _run(context, retry)
    group.inputs.clear()  # frees the pixels before the next are decoded


def _write(context: Context, group: Group, batch: Batch) -> None:
    sink = context.sink
    rows_left: list[int] = np.bincount(batch.rows.inputs, minlength=len(group.inputs)).tolist()
    dropped = [number for number in batch.dropped if not rows_left[number]]
    group.check(dropped)
    for number in dropped:
        item = group.inputs[number].item
        item.is_done, item.reason = True, batch.dropped[number]
    for part, row, content in group.results(batch):
        number = part.rows.inputs[row]
        decoded = group.inputs[number]
        item = decoded.item
        if item.error:
            continue
        try:
            result = Result(item, decoded.picture_of(part, row), part, row, content)
            sink.write(result)
            if part.draws and context.options.report:
                item.draws.append({**sink.identify(result), "steps": [it.of_row(row) for it in part.draws]})
            rows_left[number] -= 1
            if not rows_left[number]:
                with context.timers("write"):
                    sink.commit(item)
                item.is_done = True
        except (MemoryError, Miscounted):
            raise
        except Exception as error:
            context.fail([item], error, is_writing=True)


def _checked(context: Context, batch: Batch) -> Batch:
    limit = context.options.max_pixels
    for sizes, *_ in batch.forms[1:]:
        planes = sizes[:, 1] * sizes[:, 2]
        too_large = planes > limit
        if batch.kind == "volume":
            too_large |= planes * sizes[:, 0].astype(float) > STACK_FACTOR * limit
        if too_large.any():
            size = describe_size(sizes[too_large.argmax()], batch.kind)
            raise PixmillError(
                f"the result, {size}, would be over the limit of {limit:,} pixels; raise --max-pixels"
            )
    return batch


def _settle(context: Context, item: Item, outcome: Outcome) -> None:
    if not item.is_done and not item.reason:
        context.sink.discard(item)
        return
    if not item.reason:
        try:
            with context.timers("write"):
                context.sink.settle(item)
        except Exception as error:
            context.fail([item], error, is_writing=True)
            return
    outcome.finished.append(Finished(item.index, item.outputs, item.reason))
    if item.is_held_out and not item.reason:
        item.notes.add("for validation or a test, and not augmented; --augment all includes them")
    if item.notes:
        outcome.notes.update(item.notes)
    if item.draws:
        outcome.draws[item.name] = item.draws
    if item.tally:
        outcome.tally.update(item.tally)


def files_of(items: list[Item]) -> tuple[list[str], list[int]]:
    """The names and sizes of the inputs, and of their label files."""
    files = {item.name: item.size for item in items}
    files.update(ticket.file for item in items for ticket in item.tickets if ticket.file)
    files.update((item.gaps.mask, item.gaps.stamp.size) for item in items if item.gaps and item.gaps.mask)
    return list(files), list(files.values())
