"""A pack in place of a tree. It is made whole, from all the inputs: one for each split, with its index."""

import json
import posixpath
from collections import Counter, defaultdict
from contextlib import suppress

from ..classes import find_classes
from ..errors import PixmillError, explain
from ..process.loop import Failed, Finished, Outcome
from ..record.entries import Entry
from ..repacking import EarlierPacks
from ..settings import GPU_DECODED
from ..sinks.npy import ArrayPacker, Row
from ..sinks.outline import Outlining
from ..sinks.spool import Packer, Sample
from ..sinks.tar import TarPacker
from ..sinks.workspace import Receipt, Workspace
from ..storage.destination import Change
from .job import Job, Product
from .migration import changed_since_first, first_of_pack, is_first_version
from .plan import recipe_in
from .pools.inline import run_here
from .stale import set_aside
from .whole import WholeFiles

INDEX, VERSION = "index.json", 1
PACKERS: dict[str | None, type[Packer]] = {"npy": ArrayPacker, "tar": TarPacker}


class PackProduct(Product):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        plan, self._kind = job.plan, PACKERS[self.options.pack]
        packs = EarlierPacks.among(plan.listing)
        self._classes = plan.classes or find_classes(
            plan.source, plan.listing, plan.labelling, packs, self.options
        )
        self._counts = Counter[str]()
        self._numbers: dict[int, int] = {}
        for index in plan.chosen:
            split, self._numbers[index] = self._classes.locate(name := plan.names[index])
            split = plan.homes[name].split if plan.homes else split
            plan.places[index] = split, self._counts[split]
            if name not in plan.dropped:
                self._counts[split] += plan.settings_for(name).copies
        self._legend = {key: value for each in plan.labelling.sets for key, value in each.legend.items()}
        if plan.labelling.sets:
            self._legend |= packs.legend() | (self._legend if plan.labelling.renumbers else {})
        facts = [self._legend, self._classes.names, list(self._numbers.values()), self._counts]
        facts += filter(None, [self.options.layout])  # a pack then states its own, whatever the inputs are
        self._fingerprint = plan.whole_fingerprint(plan.chosen, self.options.pack, self.options.seed, *facts)
        self._mode = plan.common_mode(plan.chosen) & plan.labelling.mode
        self._whole = WholeFiles("pack", job.record, self.options, self._mode)
        self.wholes.add(self._whole.key)
        self._receipts: dict[int, Receipt] = {}
        self._compare()

    def _compare(self) -> None:
        """Either every input is unchanged, or all are to do."""
        plan, record = self.job.plan, self.job.record
        if self._whole.are_current(self._fingerprint, self._first_version):
            entries = [entry for index in plan.chosen if (entry := record.entries.get(plan.names[index]))]
            inexact = (each for each in entries if each.fingerprint.endswith(GPU_DECODED))
            is_whole = sum(self._is_held(each.source) for each in entries) == len(plan.chosen)
            if is_whole and not (self.options.exact and any(inexact)) and self._still_holds(entries):
                self.unchanged = entries
                return
        if kept := self._why_kept(self.refused):
            raise PixmillError(kept)
        if bare := next(iter(self.bare_of_labels(plan.chosen).values()), None):
            raise PixmillError(f"{bare.name}: {bare.error}")
        plan.guard(record.destination)
        for split in self._counts:
            for name in (*self._kind.names, INDEX):
                record.destination.check(posixpath.join(split, name))
        self.todo = plan.chosen

    def _still_holds(self, entries: list[Entry]) -> bool:
        """If version 1 made the pack, its inputs are looked at, and then recorded as they would be now."""
        (plan, record, _, dispatcher), whole = self.job, self._whole.entry
        if not whole or not is_first_version(whole.fingerprint):
            return True
        if changed_since_first(plan, dispatcher, plan.chosen):
            return False
        renewed = [whole._replace(fingerprint=self._fingerprint)]
        for index, entry in zip(plan.chosen, entries, strict=True):
            mark = GPU_DECODED if entry.fingerprint.endswith(GPU_DECODED) else ""
            renewed.append(entry._replace(fingerprint=self._fingerprint_of(index) + mark))
        if not self.options.dry_run:
            with suppress(OSError):  # a full disk; they will be looked at again
                record.add(renewed)
        return True

    def _fingerprint_of(self, index: int) -> str:
        return self._fingerprint.replace(".", f".{self.job.plan.count_labels(index)}.")

    def _first_version(self) -> str:
        """Version 1 took every top folder for a class, and every input."""
        plan = self.job.plan
        tops = sorted({name.partition("/")[0] for name in plan.names if "/" in name})
        is_alike = (
            self._classes.names == tops and list(self._counts) == [""] and len(plan.chosen) == len(plan.names)
        )
        return first_of_pack(plan, self._legend) if is_alike and not self._classes.of_input else ""

    def _is_held(self, name: str) -> bool:
        """By the pack that is in DST. Its inputs' fingerprints end as its own does."""
        entry, whole = self.job.record.entries.get(name), self._whole.entry
        return bool(entry and whole and whole.fingerprint.rpartition(".")[2] in entry.fingerprint)

    def _why_kept(self, failures: list[Failed]) -> str | None:
        """A smaller pack must not take the place of a good one because something cannot be reached."""
        if self._whole.exist and (lost := self.job.first_loss(failures, self._is_held)):
            return f"{lost.name}: {lost.error}. The earlier pack is kept; mend that, or add --exclude"
        return None

    def foresee(self, index: int, results: list[str]) -> list[str]:
        return [posixpath.join(self.job.plan.places[index][0], self._kind.names[0])]

    def make(self) -> None:
        ledger = self.job.ledger
        workspace = Workspace(self.job.record.destination.work_folder(), self._fingerprint)
        if self.todo and not ledger.summary.stopped:
            packer = self._kind(workspace.path, self._mode)
            try:
                resumed = self._fill(workspace, packer)
            except PixmillError:
                workspace.remove()
                raise
            ledger.stop(self._why_kept(ledger.failures))
            if not ledger.summary.stopped:
                try:
                    self._finish(packer, resumed)
                except (OSError, PixmillError) as error:
                    ledger.stop(f"the pack cannot be written: {explain(error)}")
        if not ledger.summary.stopped:
            workspace.remove()

    def _fill(self, workspace: Workspace, packer: Packer) -> set[str]:
        """Returns the inputs that an interrupted run had finished."""
        plan, _, ledger, dispatcher = self.job

        def accept(receipts: list[Receipt]) -> None:
            for receipt in receipts:
                self._receipts[receipt.number] = receipt
                for result in receipt.results:
                    packer.check(plan.names[receipt.number], result)

        def collect(outcome: Outcome) -> None:
            ledger.note(outcome)
            found = outcome.findings
            receipts = [Receipt(n, why, found.get(n, [])) for n, _, why in outcome.finished]
            accept(receipts)
            workspace.add(receipts)

        earlier = workspace.resume()
        is_foreseen = not plan.settings.changes_count and not any(map(plan.is_clip, self.todo))
        if isinstance(packer, ArrayPacker) and is_foreseen:
            self._reserve(packer)
        accept(earlier)
        if left := [index for index in self.todo if index not in self._receipts]:
            ledger.stop(dispatcher.process(plan, dispatcher.start(plan, left, "do"), packer.sink(), collect))
        return {plan.names[each.number] for each in earlier}

    def _reserve(self, packer: ArrayPacker) -> None:
        """The first input that can be read sets the shape."""
        plan = self.job.plan
        for index in self.todo:
            for name, outline in run_here(plan.settings, Outlining(), plan.chunk([index])).findings.items():
                row = Row(outline.shape, outline.dtype.str, outline.channels)
                return packer.reserve(name, row, self._counts)
        return None

    def _finish(self, packer: Packer, resumed: set[str]) -> None:
        plan, record, ledger, _ = self.job
        splits = defaultdict(list)
        for index in sorted(self._receipts):
            for result in self._receipts[index].results:
                splits[plan.places[index][0]].append(Sample(plan.names[index], self._numbers[index], result))
        earlier, holders = self._whole.entry, {}
        if splits:
            with self._whole.writing(self._fingerprint) as change:
                holders = self._assemble(packer, splits, change)
        elif earlier and recipe_in(earlier.fingerprint) != plan.settings.recipe:
            set_aside(self.job, "", earlier.outputs)
        outputs = {each.name: each for each in self._whole.entry.outputs} if self._whole.entry else {}
        entries = []
        for index, receipt in self._receipts.items():
            files = [outputs[name] for name in holders.get(plan.names[index], ())]
            finished = Finished(index, files, receipt.reason)
            entries.append(plan.entry(finished, self._fingerprint_of(index)))
        ledger.done([entry for entry in entries if entry.source not in resumed])
        record.add(entries)
        self.job.count_unchanged([entry for entry in entries if entry.source in resumed])

    def _assemble(
        self, packer: Packer, splits: dict[str, list[Sample]], change: Change
    ) -> dict[str, list[str]]:
        """Returns the files that hold each input."""
        plan, record, _, dispatcher = self.job
        holders, names = dict[str, list[str]](), set[str]()
        for split, samples in splits.items():
            steps = list(map(str, plan.settings_for(samples[0].source).chain.steps))
            facts = {"pixmill": VERSION, "steps": steps, "classes": self._classes.names, **self._legend}
            pack, folder = packer.assemble(split, samples, dispatcher.map), posixpath.join(split, "")
            change.write(folder + INDEX, f"{json.dumps(facts | pack.index)}\n".encode(), leading=True)
            for name, (path, crc) in pack.files.items():
                change.adopt(folder + name, path, crc)
            names.update(folder + name for name in (INDEX, *pack.files))
            holders |= {source: [folder + name for name in files] for source, files in pack.holders.items()}
        # A shard that is left over from a larger pack would be read as part of this one.
        for output in self._whole.entry.outputs if self._whole.entry else ():
            if output.name not in names and record.destination.may_remove(output):
                change.remove(output.name)
        return holders
