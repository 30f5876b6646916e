"""A DST that mirrors SRC: which inputs are left to do, and doing them."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from ..process.loop import Failed, Outcome
from ..record.entries import Entry
from ..record.soundness import confirm, look_at
from ..sinks.tree import Tree, Written
from ..storage.guard import folded
from .job import Job, Product
from .label_files import LabelFiles
from .migration import first_fingerprint, is_first_version
from .plan import GPU_DECODED


class TreeProduct(Product):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        plan, part = job.plan, self.options.part
        ours = plan.chosen if part.parts == 1 else [n for n in plan.chosen if part.holds(plan.names[n])]
        if unfit := self._unfit_for_labels():
            self.refused += (Failed(plan.names[index], unfit[index]) for index in ours if index in unfit)
            ours = [index for index in ours if index not in unfit]
        self.unchanged, self.todo = self._compare(ours)
        self._refuse_without_labels()
        self._written: dict[str, Written] = {}
        self._label_files = LabelFiles(job)
        if self._label_files.are_wanted:
            self.wholes.add(self._label_files.key)

    def _unfit_for_labels(self) -> dict[int, str]:
        plan, unfit = self.job.plan, {}
        if not plan.has_labels:
            return {}
        owners = dict(zip(map(folded, plan.outputs.targets), plan.names, strict=True))
        for index, name in enumerate(plan.names):
            if plan.is_clip(index) and any(ticket.is_positional for ticket in plan.tickets[index]):
                unfit[index] = "labels belong to images; write its frames with --format png, and label those"
            for label in plan.label_outputs(index, plan.likely_results(index)[:1]):
                if (owner := owners.setdefault(folded(label), name)) != name:
                    unfit[index] = f"its labels would go to {label}, which {owner} needs too; rename one"
        return unfit

    def _compare(self, indices: Iterable[int]) -> tuple[list[Entry], list[int]]:
        """The entries that still hold, and the inputs that are left."""
        plan, record = self.job.plan, self.job.record
        unchanged, todo, doubtful = [], [], {}
        for index in indices:
            entry = record.entries.get(plan.names[index])
            verdict = look_at(record.destination, entry) if entry else "unsound"
            if not entry or verdict == "unsound" or not self._is_same_work(index, entry):
                todo.append(index)
            elif verdict == "sound" and entry.mode == plan.mode(index):
                unchanged.append(entry)
            else:
                marked = plan.fingerprint(index) + (
                    GPU_DECODED if entry.fingerprint.endswith(GPU_DECODED) else ""
                )
                doubtful[index] = entry._replace(fingerprint=marked, mode=plan.mode(index))
        sound = confirm(record, list(doubtful.values()), not self.options.dry_run)
        unchanged += (entry for entry in doubtful.values() if entry.source in sound)
        todo += (index for index, entry in doubtful.items() if entry.source not in sound)
        return unchanged, sorted(todo)

    def _is_same_work(self, index: int, entry: Entry) -> bool:
        plan = self.job.plan
        was = entry.fingerprint if self.options.exact else entry.fingerprint.removesuffix(GPU_DECODED)
        return (
            entry.size == plan.listing.sizes[index]
            and entry.mtime == plan.listing.mtimes[index]
            and was == (first_fingerprint(plan, index) if is_first_version(was) else plan.fingerprint(index))
            and (not entry.outputs or plan.is_result(index, entry.outputs[0].name))
        )

    def _refuse_without_labels(self) -> None:
        """A folder whose labels have all gone has more likely lost a mount than become background."""
        plan, entries = self.job.plan, self.job.record.entries
        if self.options.overwrite or "none" in map(str.lower, self.options.labels + self.options.masks):
            return
        had = {n: _count_labels(entry) for n in self.todo if (entry := entries.get(plan.names[n]))}
        if not (poorer := [index for index, count in had.items() if count > plan.count_labels(index)]):
            return
        most: dict[str, int] = defaultdict(int)
        for index, folder in enumerate(map(posixpath.dirname, plan.names)):
            most[folder] = max(most[folder], plan.count_labels(index))
        lost = {index for index in poorer if had[index] > most[posixpath.dirname(plan.names[index])]}
        cause = "it had labels or a mask, and now nothing in its folder has; restore them, or add --overwrite"
        self.refused += (Failed(plan.names[index], cause, is_outage=True) for index in sorted(lost))
        self.todo = [index for index in self.todo if index not in lost]

    def foresee(self, index: int, results: list[str]) -> list[str]:
        outputs = results + self.job.plan.label_outputs(index, results)
        for name in outputs:
            self.job.record.destination.check(name)
        return outputs

    def make(self) -> None:
        plan, record, ledger, dispatcher = self.job
        if self.todo and not ledger.summary.stopped:
            chunks = dispatcher.start(plan, self.todo, "do")
            record.begin()
            self._label_files.withdraw()
            sink = Tree(record.destination, is_described=self._label_files.are_wanted)
            ledger.stop(dispatcher.process(plan.settings, chunks, sink, self._collect))
        if self._label_files.are_wanted and not ledger.summary.stopped:
            left_out, _ = self._compare(n for n, name in enumerate(plan.names) if not plan.is_chosen(name))
            self._label_files.write(self._written, [*self.unchanged, *left_out])

    def _collect(self, outcome: Outcome) -> None:
        plan, record, ledger, _ = self.job
        entries = [plan.entry(each, plan.fingerprint(each.number)) for each in outcome.finished]
        self._written.update(outcome.findings or {})
        ledger.note(outcome)
        ledger.done(entries)
        record.add(entries)


def _count_labels(entry: Entry) -> int:
    """As `JobPlan.count_labels` was when the entry was made."""
    if not is_first_version(entry.fingerprint):
        return int(entry.fingerprint.split(".")[1]) if "." in entry.fingerprint else 0
    return int(any(each.name.endswith(".txt") and each.size for each in entry.outputs))
