"""The files of a tree that describe the whole set: a COCO file, data.yaml, lists of images, metadata."""

from ..errors import PixmillError, explain
from ..labels.base import Outputs
from ..process.loop import Failed, Outcome
from ..record.entries import Entry
from ..record.soundness import look_at
from ..sinks.tree import Described, Written
from .job import Job
from .migration import first_of_labels
from .plan import recipe_in
from .whole import WholeFiles


class LabelFiles:
    def __init__(self, job: Job) -> None:
        self._job, self._labelling, plan = job, job.plan.labelling, job.plan
        self._whole = WholeFiles("labels", job.record, plan.settings.options, plan.labelling.mode)
        self.key, self.are_wanted = self._whole.key, bool(self._labelling.files) and self._whole.is_ours
        earlier, destination = self._whole.entry, job.record.destination
        sizes = {output.name: output.size for output in earlier.outputs} if earlier else {}
        if earlier:
            look_at(destination, earlier)
        for name in self._labelling.files if self.are_wanted else ():
            # Before the work, not after it. One of the recorded size may be a copy that has lost its time.
            if (status := destination.status(name)) and status.st_size != sizes.get(name):
                destination.check(name)

    def withdraw(self) -> None:
        """Positions from other steps must not outlast their pictures, should this run stop."""
        entry, destination, plan = self._whole.entry, self._job.record.destination, self._job.plan
        if entry and self._labelling.has_pieces and recipe_in(entry.fingerprint) != plan.settings.recipe:
            for output in filter(destination.may_remove, entry.outputs):
                destination.remove(output.name)

    def write(self, written: dict[str, Written], earlier: list[Entry]) -> None:
        """Of the inputs that this run has written, those done `earlier`, and those of other parts."""
        plan, _, ledger, _ = self._job
        entries = {entry.source: entry for entry in earlier if entry.outputs}
        done = written.keys() | entries
        held = [n for n, name in enumerate(plan.names) if name in done or self._is_others(n)]
        fingerprint = plan.whole_fingerprint(held, *(each.version for each in self._labelling.sets))
        if self._whole.are_current(fingerprint, lambda: first_of_labels(plan, [plan.names[n] for n in held])):
            return
        if self._whole.exist:
            self._stop_at(self._job.first_loss([*plan.faults, *ledger.failures], self._may_be_listed))
        if not ledger.summary.stopped:
            missed = self._describe([n for n in held if plan.names[n] not in written], entries, written)
            self._stop_at(self._job.first_loss(missed, entries.__contains__))
        if not ledger.summary.stopped:
            self._write(fingerprint, written)

    def _is_others(self, index: int) -> bool:
        """Whether another part has written its results, or is about to."""
        plan, destination = self._job.plan, self._job.record.destination
        if plan.settings.options.part.holds(name := plan.names[index]) or name in plan.dropped:
            return False
        return plan.is_chosen(name) or bool(destination.status(plan.likely_results(index)[0]))

    def _may_be_listed(self, name: str) -> bool:
        return name in self._job.record.entries or not self._job.plan.settings.options.part.holds(name)

    def _stop_at(self, lost: Failed | None) -> None:
        """An input that cannot be reached has not left the set."""
        if lost:
            file = self._labelling.files[0]
            self._job.ledger.stop(f"{file} is not written anew, since {lost.name}: {lost.error}")

    def _describe(
        self, indices: list[int], entries: dict[str, Entry], written: dict[str, Written]
    ) -> list[Failed]:
        """Add what earlier runs, or other parts, make of these inputs. Some must be read again."""
        plan, _, ledger, dispatcher = self._job
        again, failures = [], []
        for index in indices:
            entry = entries.get(name := plan.names[index])
            if self._labelling.has_pieces or (plan.settings.changes_count and not entry):
                again.append(index)
            else:
                results = plan.results_in(index, entry.outputs) if entry else plan.likely_results(index)
                written[name] = Written(results, [])

        def collect(outcome: Outcome) -> None:
            written.update(outcome.findings or {})
            failures.extend(outcome.failed)

        if again:
            ledger.stop(dispatcher.process(plan, dispatcher.start(plan, again, "list"), Described(), collect))
        return failures

    def _write(self, fingerprint: str, written: dict[str, Written]) -> None:
        names = {name: written[name].names for name in self._job.plan.names if name in written}
        outputs = Outputs(names, lambda name: written[name].pieces if name in written else [])
        try:
            with self._whole.writing(fingerprint) as change:
                for name in self._labelling.files:
                    self._labelling.write(name, change.file(name), outputs)
        except (OSError, PixmillError) as error:
            self._job.ledger.stop(f"{self._labelling.files[0]} cannot be written: {explain(error)}")
