"""--dedupe and --split: from a run's inputs to the same inputs, with what becomes of each."""

from dataclasses import fields
from functools import cache, partial
from itertools import chain, takewhile
from posixpath import dirname

import numpy as np

from ...kernels.geometry import Array
from ...kernels.ops import Form
from ..batch import Batch
from ..chain import Chain
from ..classes import layout_of
from ..errors import PixmillError
from ..inputs import Inputs
from ..job.dispatch import Dispatcher
from ..job.ledger import Ledger
from ..job.summary import Observer, Summary
from ..labels.base import some
from ..labels.dividing import DividedLabelling
from ..labels.mask_names import first_channel
from ..placing import TRAIN, Home, Pooling
from ..process.loop import Failed
from ..record.record import Record
from ..settings import Settings
from ..sources import Source
from ..sources.base import shared_mode
from ..splits import held_out
from ..steps import Keep
from .duplicates import Duplicates, find_duplicates
from .memory import Memory, Pin
from .signatures import are_mirrored
from .splitting import Splitting
from .strata import shown_classes, strata
from .survey import Survey

_UNFIT, _FOR_TRAINING = 4, 2
"""What counts against a duplicate. A lack of labels counts 1."""


class Curator:
    def __init__(
        self, source: Source, inputs: Inputs, settings: Settings, record: Record, dispatcher: Dispatcher
    ) -> None:
        self._inputs, self._settings, self._options = inputs, settings, settings.options
        self._names, self._record, self._dispatcher = inputs.listing.names, record, dispatcher
        self._survey = Survey(source, inputs, settings.options, dispatcher)
        self._memory = Memory(record, settings)
        self._pins: dict[str, Pin] = {}
        self._warnings: list[str] = []

    def curate(self) -> Inputs:
        """Every part of a job looks at all the inputs, and so they agree."""
        if self._options.split:
            self._recall_pins()
        present = self._present()
        indices = [index for index, name in enumerate(self._names) if index in present or name in self._pins]
        self._measure(indices)
        is_unfit = self._are_unfit()
        is_unfit[[index for index in indices if index not in present]] = True
        is_unfit |= [name in self._inputs.dropped for name in self._names]
        precedence = self._precedence(is_unfit)
        has_splits = bool(self._options.split)
        duplicates = find_duplicates(self._survey, np.array(indices, np.int64), precedence, has_splits)
        copies = self._dropped(duplicates, precedence) if self._options.dedupe else {}
        inputs = self._inputs._replace(dropped={**copies, **self._inputs.dropped})
        if self._options.split:
            counted = {n for n in indices if not is_unfit[n] and self._names[n] not in inputs.dropped}
            inputs = self._split(inputs, indices, counted, duplicates)
        return inputs._replace(warnings=[*inputs.warnings, *self._warnings])

    def keep(self) -> set[str]:
        """Returns what stands for its files in the record."""
        mode = shared_mode(set(self._inputs.listing.modes))
        keys = {self._memory.keep_pins(self._pins, mode)} if self._options.split else set()
        return keys | {self._memory.keep_measures(self._survey, mode)}

    def _recall_pins(self) -> None:
        pins, is_alike = self._memory.recall_pins()
        if is_alike:
            self._pins = pins
        else:
            self._warnings.append("DST was split with other shares or another seed, and is split anew")

    def _present(self) -> set[int]:
        """The inputs that DST is to hold: the chosen ones, and those that earlier runs left in a tree."""
        is_chosen, options = self._inputs.chosen, self._options
        if not is_chosen:
            return set(range(len(self._names)))
        entries = () if options.pack or options.part.parts > 1 else self._record.entries.values()
        held = {entry.source for entry in entries if entry.outputs}
        return {index for index, name in enumerate(self._names) if name in held or is_chosen(name)}

    def _is_chosen(self, name: str) -> bool:
        return not self._inputs.chosen or self._inputs.chosen(name)

    def _measure(self, indices: list[int]) -> None:
        self._memory.recall_measures(self._survey)
        if self._settings.chain.is_on_points:  # they show nothing, and so are duplicates as equal files
            self._survey.measures["is_read"][indices] = True
        else:
            ledger = Ledger(Summary(), Observer())  # the run itself will name the damaged ones
            is_read = self._survey.measures["is_read"].tolist()
            self._survey.measure([index for index in indices if not is_read[index]], ledger)
            self._check_reach([it for it in ledger.failures if it.is_outage and self._is_chosen(it.name)])

    def _check_reach(self, lost: list[Failed]) -> None:
        """One that came back in time for the run would go in unchecked, and parts might not agree."""
        if self._options.part.parts > 1:
            lost = [*lost, *(each for each in self._survey.plan.faults if each.is_outage)]
        if lost:
            option = "--split" if self._options.split else "--dedupe"
            raise PixmillError(
                f"{option} needs every input, but {lost[0].name}: {lost[0].error}; "
                "mend that, or leave it out with --exclude"
            )

    def _are_unfit(self) -> Array:
        """Those that will give no result: the damaged, and those whose size a first `keep` drops."""
        measures = self._survey.measures
        steps = takewhile(lambda step: isinstance(step, Keep), self._settings.chain.steps)
        sides = (measures[key].astype(np.int64).clip(1) for key in ("is_read", "height", "width"))
        batch = Batch.of("image", Form(np.stack(list(sides), axis=1), 3))
        is_unfit = ~measures["is_read"]
        is_unfit[list(Chain([step for step in steps if not step.needs_pixels]).apply(batch).dropped)] = True
        return is_unfit

    def _precedence(self, is_unfit: Array) -> Array:
        """Before size: giving a result, being for validation or a test, and having labels."""
        listing, labelling = self._inputs.listing, self._inputs.labelling
        precedence = _UNFIT * is_unfit
        if not self._options.split:
            held = held_out(self._names, list(listing.unreadable), [each.splits() for each in labelling.sets])
            precedence += [0 if name in held else _FOR_TRAINING for name in self._names] if held else 0
        if labelling.sets:
            precedence += [not any(each.is_present for each in labelling.tickets(it)) for it in self._names]
        return precedence

    def _dropped(self, duplicates: Duplicates, precedence: Array) -> dict[str, str]:
        names, groups = self._names, duplicates.groups()
        if self._inputs.labelling.has_positions:
            pairs = self._by_objects(groups, precedence) if groups else []
        else:
            pairs = self._by_folders(groups)
        originals = {names[copy]: names[original] for copy, original in pairs}
        for name in names:
            if (first := first_channel(name)) != name:  # a case of nnU-Net needs all its channels
                originals.pop(name, None)
                originals.pop(first, None)
        for name in chain.from_iterable(self._inputs.labelling.partners):
            originals.pop(name, None)
        return {copy: f"dedupe: a copy of {it}" for copy, it in originals.items() if self._is_chosen(copy)}

    def _by_objects(self, groups: list[list[int]], precedence: Array) -> list[tuple[int, int]]:
        """Each copy with its original. An empty label file must not stand in for one with objects."""
        objects = dict(shown_classes(self._survey, list(chain(*groups)), self._dispatcher))
        pairs = []
        for group in groups:
            original = min(group, key=lambda it: (precedence[it] // _FOR_TRAINING, not objects[it]))
            pairs += [(copy, original) for copy in group if copy != original]
        richer = [(copy, original) for copy, original in pairs if objects[copy] - objects[original]]
        self._doubt("objects that the original lacks are labelled in", richer)
        return pairs

    def _by_folders(self, groups: list[list[int]]) -> list[tuple[int, int]]:
        """Each copy with its original. A mirror image in another class is none: `b` is not `d`."""
        class_of, signatures = layout_of(self._inputs.listing).class_of, self._survey.measures["signature"]

        def is_stray(copy: int, original: int) -> bool:
            return len({class_of(self._names[copy]), class_of(self._names[original])} - {""}) > 1

        pairs = []
        for first, *copies in groups:
            mirrored = [it for it in copies if is_stray(it, first) and are_mirrored(signatures, it, first)]
            pairs += [(copy, mirrored[0]) for copy in mirrored[1:]]
            pairs += [(copy, first) for copy in sorted(set(copies) - set(mirrored))]
        self._doubt("another class's folder holds", [pair for pair in pairs if is_stray(*pair)])
        return pairs

    def _doubt(self, what: str, pairs: list[tuple[int, int]]) -> None:
        named = ((self._names[copy], self._names[original]) for copy, original in pairs)
        if copies := [f"{copy} (kept as {original})" for copy, original in named if self._is_chosen(copy)]:
            self._warnings.append(f"{what} {some(copies, 'of the dropped copies')}")

    def _split(self, inputs: Inputs, indices: list[int], counted: set[int], duplicates: Duplicates) -> Inputs:
        names, layout = self._names, layout_of(inputs.listing)
        pooled = Pooling(layout.splits, layout.split_depth)
        if len(pooled.splits) > 1:
            given = ", ".join(sorted(pooled.splits))
            self._warnings.append(f"SRC's own splits ({given}) are pooled, and dealt anew")
        splitting = Splitting(self._survey, duplicates, self._pins, self._warnings.append)
        classes = partial(strata, self._survey, pooled=pooled, dispatcher=self._dispatcher)
        splits, home = splitting.split(indices, counted, classes), cache(Home)
        folders = enumerate(map(dirname, inputs.labelling.placed(names)))
        homes = {names[n]: home(splits.get(n, TRAIN), pooled, folder) for n, folder in folders}
        held = (name for name in names if homes[name].split != TRAIN) if self._settings.spares_splits else ()
        own = {each.name: getattr(inputs.labelling, each.name) for each in fields(inputs.labelling)}
        labelling = DividedLabelling(**own, homes=homes, pooled=pooled)
        if labelling.lacks_names and not self._options.pack:
            self._warnings.append("data.yaml will lack the classes' names; add a classes.txt to SRC")
        return inputs._replace(labelling=labelling, held_out=frozenset(held), homes=homes)
