"""A DST that mirrors SRC: which inputs are left to do, and doing them."""

from collections.abc import Iterable

from ..process.loop import Failed, Outcome
from ..record.entries import Entry
from ..record.soundness import confirm, look_at
from ..settings import GPU_DECODED
from ..sinks.base import LABELLED_CLIP
from ..sinks.tree import Tree, Written
from ..storage.guard import folded
from .job import Job, Product
from .label_files import LabelFiles
from .migration import changed_since_first, first_fingerprint, is_first_version


class TreeProduct(Product):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        plan, part = job.plan, self.options.part
        ours = plan.chosen if part.parts == 1 else [n for n in plan.chosen if part.holds(plan.names[n])]
        if unfit := self._unfit_for_labels():
            self.refused += (Failed(plan.names[index], unfit[index]) for index in ours if index in unfit)
            ours = [index for index in ours if index not in unfit]
        self.unchanged, self.todo = self._compare(ours)
        if bare := self.bare_of_labels(self.todo):
            self.refused += bare.values()
            self.todo = [index for index in self.todo if index not in bare]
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
            if name in plan.dropped:
                continue
            if plan.is_clip(index) and any(ticket.is_positional for ticket in plan.tickets[index]):
                unfit[index] = LABELLED_CLIP
            for label in plan.label_outputs(index, plan.likely_results(index)[:1]):
                if (owner := owners.setdefault(folded(label), name)) != name:
                    unfit[index] = f"its labels would go to {label}, which {owner} needs too; rename one"
        return unfit

    def _compare(self, indices: Iterable[int]) -> tuple[list[Entry], list[int]]:
        """The entries that still hold, and the inputs that are left."""
        plan, record = self.job.plan, self.job.record
        unchanged, todo, doubtful, old = [], [], {}, []
        for index in indices:
            entry = record.entries.get(plan.names[index])
            verdict = look_at(record.destination, entry) if entry else "unsound"
            if not entry or verdict == "unsound" or not self._is_same_work(index, entry):
                todo.append(index)
                continue
            if is_old := is_first_version(entry.fingerprint):
                old.append(index)
            if verdict == "sound" and entry.mode == plan.mode(index) and not is_old:
                unchanged.append(entry)
            else:
                mark = GPU_DECODED if entry.fingerprint.endswith(GPU_DECODED) else ""
                fingerprint = plan.fingerprint(index) + mark
                doubtful[index] = entry._replace(fingerprint=fingerprint, mode=plan.mode(index))
        for index in changed_since_first(plan, self.job.dispatcher, old):
            todo.append(index)
            del doubtful[index]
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
            ledger.stop(dispatcher.process(plan, chunks, sink, self._collect))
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
