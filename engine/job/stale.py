"""Outputs that no input accounts for any more: hiding those that would mislead, and pruning."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from ..placing import SPLITS
from ..record.entries import WHOLE, Entry
from ..record.first_recipe import first_recipe
from ..settings import GPU_DECODED, digest
from ..storage.destination import Output
from ..storage.places import is_clutter
from .job import Job
from .migration import first_fingerprint, is_first_version
from .plan import recipe_in

_LONGEST_NAME = 200
_LABELS, _PACK = f"{WHOLE}labels", f"{WHOLE}pack"


def hide_misleading(job: Job, gone: set[str]) -> None:
    """Set aside what would pass for this run's work, and is not."""
    record, settings = job.record, job.plan.settings
    misleading = [*_of_other_steps(job), *_remnants(job)]
    labels = record.entries[_LABELS] if _LABELS in gone else None
    if labels and not settings.options.pack and recipe_in(labels.fingerprint) != settings.recipe:
        misleading.append(labels)  # it no longer follows the pictures, and they have changed
    if not misleading:
        return
    sources = {entry.source for entry in misleading if record.entries.get(entry.source) is entry}
    sources |= {name for name in gone if not name.startswith(WHOLE)}
    others = (entry for entry in record.entries.values() if entry.source not in sources)
    living = {output.name for entry in others for output in entry.outputs}
    for entry in misleading:
        set_aside(job, entry.source, [output for output in entry.outputs if output.name not in living])


def _of_other_steps(job: Job) -> Iterator[Entry]:
    """The earlier results of inputs that have now failed."""
    plan, failures = job.plan, {each.name: each for each in job.ledger.failures}
    if not failures:
        return
    unseen, listed = tuple(plan.listing.unseen), set(plan.names)
    indices = {name: index for index, name in enumerate(plan.names) if name in failures}
    for name, entry in job.record.entries.items():
        is_lost = name.startswith(unseen) and plan.is_chosen(name) and name not in listed
        route = plan.settings.route(name) if name in failures or is_lost else None
        if not route:
            continue
        was = entry.fingerprint.removesuffix(GPU_DECODED)
        if not is_first_version(was):
            plain = plan.settings.unaugmented.route(name)  # what is lost no longer tells its split
            is_other = recipe_in(was) not in (route.recipe, plain and plain.recipe)
            if plan.labelling.renumbers and name in indices:
                is_other = was != plan.fingerprint(indices[name])
        elif name in indices and not failures[name].is_outage:
            is_other = was not in (first_recipe(plan.settings, route), first_fingerprint(plan, indices[name]))
        else:
            is_other = False  # version 1 mixed the steps with the labels, which are out of reach
        if is_other:
            yield entry


def _remnants(job: Job) -> Iterator[Entry]:
    """What is left of an input's earlier results, if it is now dropped, or some are replaced or moved."""
    for former in job.record.former:
        if now := job.record.entries.get(former.source):
            names = set(map(_plain_name, now.outputs))
            if (
                now.reason
                or former.source == _LABELS
                or _is_in_another_split(job, former)
                or not names.isdisjoint(map(_plain_name, former.outputs))
            ):
                yield former


def _plain_name(output: Output) -> str:
    """Without its folder, and the number that keeps it apart from a namesake there."""
    return re.sub(r"~\d+", "", posixpath.basename(output.name))


def _is_in_another_split(job: Job, entry: Entry) -> bool:
    home, tops = job.plan.homes.get(entry.source), {each.name.partition("/")[0] for each in entry.outputs}
    return bool(home and tops.intersection(SPLITS) - {home.split})


def set_aside(job: Job, source: str, outputs: Sequence[Output]) -> None:
    """Under names that no reader of a dataset takes, neither by their start nor by their suffix."""
    destination, hidden = job.record.destination, []
    job.plan.guard(destination)
    for output in outputs:
        if destination.may_remove(output) and not is_clutter(output.name):
            folder, name = posixpath.split(output.name)
            short = name if len(os.fsencode(name)) <= _LONGEST_NAME else digest(os.fsencode(name))
            hidden.append(destination.rename(output, posixpath.join(folder, f".{short}.aside")))
            job.ledger.summary.set_aside.append(output.name)
    if hidden:
        job.record.retire(hidden, source)


def gone(job: Job, wholes: Iterable[str]) -> set[str]:
    """Recorded inputs that have left SRC, or are now masks. One file says nothing of its neighbours."""
    plan = job.plan
    if plan.source.only:
        return set()
    unseen = tuple(plan.listing.unseen)
    unlisted = job.record.entries.keys() - plan.names - {*wholes, *plan.listing.unreadable}
    if plan.listing.unseen or any(each.is_outage for each in job.ledger.failures):
        unlisted -= {_LABELS, _PACK}
    unlisted = {name for name in unlisted if not name.startswith(unseen)}
    present = {name for name in unlisted if not name.startswith(WHOLE) and plan.source.has(name)}
    if present:
        present -= {ticket.file[0] for tickets in plan.tickets for ticket in tickets if ticket.file}
    return unlisted - present


def stale(job: Job, gone: set[str]) -> list[str]:
    """Files that are as pixmill wrote them, and that no input accounts for."""
    record, destination, unseen = job.record, job.record.destination, tuple(job.plan.listing.unseen)
    entries = [entry for entry in record.former if not entry.source.startswith(unseen)]
    if job.plan.settings.options.part.parts > 1:  # what a killed run left may be another part's, and in use
        entries = [entry for entry in entries if entry.source]
    entries += (record.entries[name] for name in gone)
    if destination.overwrite:
        entries += (entry for section in record.foreign for entry in section.done + section.former)
    intact = {output.name for entry in entries for output in entry.outputs if destination.is_intact(output)}
    if not intact:
        return []
    living = (entry for name, entry in record.entries.items() if name not in gone)
    kept = {output for entry in living for output in entry.outputs if output.name in intact}
    if _PACK in gone:  # it goes as a whole, though an input that has failed still counts on a shard
        kept -= set(record.entries[_PACK].outputs)
    spare = intact - {output.name for output in kept if destination.is_intact(output)}
    job.plan.guard(destination)
    return sorted(name for name in spare if not destination.is_input(name))


def prune(job: Job, names: list[str], gone: set[str]) -> None:
    for name in names:
        job.record.destination.remove(name)
    for name in gone:
        del job.record.entries[name]
    job.record.compact()
