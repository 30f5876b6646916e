"""One reading of a set, and what it finds."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ....kernels.geometry import Array
from ...chain import Chain
from ...classes import find_classes
from ...collector import collector_paused
from ...curation.duplicates import Duplicates, find_duplicates
from ...curation.survey import Survey, measuring_settings
from ...errors import PixmillError
from ...inputs import Inputs, find_inputs
from ...job.dispatch import Dispatcher
from ...job.ledger import Ledger
from ...job.plan import JobPlan
from ...job.pools import open_pool
from ...job.pools.base import Pool
from ...job.summary import Observer, Summary
from ...labels.base import some
from ...options import Options
from ...process.loop import Outcome
from ...repacking import EarlierPacks
from ...settings import Settings
from ...sources import Source, open_source
from ...splits import Splits, given_splits, named_split
from ...storage.urls import redacted
from .audit import LabelFault, Lenient
from .examining import LOOKS, UNJUDGED, Examining
from .outliers import Scale, find_outliers

NO_SPLIT, NO_CLASS = "all", "(none)"
WHOLE_SET = "./"
"""The source of a fault that keeps all labels from being read."""
_ORDER = "train", "val", "test", NO_SPLIT


@dataclass
class Findings:
    """An input is known by its index in `names`."""

    src: str
    options: Options
    summary: Summary
    names: list[str]
    splits: list[str]
    measures: Array
    label_faults: list[LabelFault]
    duplicates: list[list[int]] = field(default_factory=list)
    with_objects: set[int] = field(default_factory=set)
    outliers: dict[str, Scale] = field(default_factory=dict)
    images: Counter[tuple[str, str]] = field(default_factory=Counter)
    objects: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Both by class and split."""

    @property
    def read(self) -> list[int]:
        return list(np.flatnonzero(self.measures["is_read"]).tolist())

    @property
    def leaks(self) -> list[list[int]]:
        return [group for group in self.duplicates if len({self.splits[n] for n in group} - {NO_SPLIT}) > 1]

    @property
    def is_spoilt(self) -> bool:
        return bool(self.summary.failures or self.label_faults or self.leaks)

    @property
    def passed(self) -> list[str]:
        """Those that a run makes sound results of. Duplicates are left to --dedupe."""
        unsound = {fault.source for fault in self.label_faults if not fault.is_mended}
        unsound.update(self.names[index] for scale in self.outliers.values() for index in scale.under)
        unsound.update(self._unlabelled_copies(unsound))
        return [self.names[index] for index in self.read if self.names[index] not in unsound]

    def _unlabelled_copies(self, unsound: set[str]) -> list[str]:
        """Without the copy that has its labels, a picture would pass for background."""
        labelled = {fault.source for fault in self.label_faults if not fault.is_mended}
        labelled.update(self.names[index] for index in self.with_objects)
        groups = ({self.names[index] for index in group} for group in self.duplicates)
        return [
            name for group in groups if group & labelled and group & labelled <= unsound for name in group
        ]

    @property
    def split_sizes(self) -> dict[str, int]:
        sizes = Counter(self.splits[index] for index in self.read)
        return {split: sizes[split] for split in _ORDER if split in sizes}

    @property
    def classes(self) -> dict[str, dict[str, dict[str, int]]]:
        """Each has every split, so that a lack shows."""
        splits = self.split_sizes
        return {
            name: {it: {"images": self.images[name, it], "objects": self.objects[name, it]} for it in splits}
            for name in sorted({name for name, _ in self.images})
        }


def check_set(
    src: str,
    options: Options,
    observer: Observer,
    html: str | None = None,
    make_pool: Callable[[Settings], Pool] = open_pool,
) -> Findings:
    start, settings = time.perf_counter(), measuring_settings(options, reads_all=True)
    if html is not None:
        from . import report

        report.check_place(html)
    source, ledger = open_source(src, max_pixels=options.max_pixels), Ledger(Summary(), observer)
    with make_pool(settings) as pool:
        pool.start(workers=1)
        dispatcher = Dispatcher(pool, settings, observer)
        with collector_paused():
            inputs, faults = _find(redacted(src), source, options, dispatcher)
        survey, plan = Survey(source, inputs, options, dispatcher), JobPlan(source, inputs, settings)
        found = Findings(redacted(src), options, ledger.summary, plan.names, [], survey.measures, faults)
        folders = _locate(found, inputs, source, ledger)
        mode = plan.common_mode(plan.chosen) & plan.labelling.mode
        if plan.has_labels:
            plan.tickets = [tuple(map(Lenient, tickets)) for tickets in plan.tickets]
        ledger.failed(plan.faults)
        found.with_objects = _examine(found, plan, dispatcher, ledger, folders)
        _warn_of_spellings(found, ledger)
        ledger.summary.device = dispatcher.device or ledger.summary.device
        precedence = 2 * (np.array(found.splits) == "train")  # as --dedupe has it
        precedence[list(found.with_objects)] -= 1
        has_splits = len(set(found.splits) - {NO_SPLIT}) > 1
        duplicates = find_duplicates(survey, np.array(plan.chosen, int), precedence, has_splits)
        found.duplicates = duplicates.groups()
        _warn_of_likely_leaks(found, duplicates, ledger)
        ledger.close()
        ledger.summary.done, ledger.summary.ignored = len(found.read), inputs.listing.ignored
        if html is not None:
            report.write_report(html, mode, found, plan, dispatcher)
    ledger.summary.seconds = time.perf_counter() - start
    return found


def _find(
    src: str, source: Source, options: Options, dispatcher: Dispatcher
) -> tuple[Inputs, list[LabelFault]]:
    """Labels that were not asked for, and would keep a run from starting, are one more finding."""

    def find(options: Options) -> Inputs:
        as_packed = Settings(Chain([], options.volume), replace(options, pack="tar"))  # .cls files then count
        return find_inputs(src, source, as_packed, None, dispatcher.map)

    try:
        inputs = find(options)
    except PixmillError as error:
        if options.names_labels:
            raise
        return find(replace(options, labels=("none",))), [LabelFault(WHOLE_SET, str(error))]
    orphans = [it for it in inputs.labelling.find_orphans() if not inputs.chosen or inputs.chosen(it.source)]
    return inputs, [LabelFault(*orphan, is_mended=True) for orphan in orphans]


def _locate(found: Findings, inputs: Inputs, source: Source, ledger: Ledger) -> list[str]:
    """Fill in each input's split. Returns the class of each, by its folder or its `.cls` file."""
    listing, labelling, names = inputs.listing, inputs.labelling, found.names
    classes = find_classes(source, listing, labelling, EarlierPacks.among(listing), found.options)
    stated = [each.splits() for each in labelling.sets]
    places, titles = list(map(classes.locate, names)), dict(enumerate(classes.names))
    of_folder = {folder: named_split(folder) or NO_SPLIT for folder, _ in set(places)}
    given, located = given_splits(names, stated), zip(names, places, strict=True)
    found.splits = [given.get(name) or of_folder[folder] for name, (folder, _) in located]
    for warning in inputs.warnings:
        ledger.warn(warning)
    joined = Splits.joined(stated)
    if both := sorted(joined.training & joined.held_out):
        ledger.warn(f"the labels give both to training and to validation {some(both, 'of the inputs')}")
    return [titles.get(number, NO_CLASS if number < 0 else str(number)) for _, number in places]


def _examine(
    found: Findings, plan: JobPlan, dispatcher: Dispatcher, ledger: Ledger, folders: list[str]
) -> set[int]:
    """Returns the inputs that have labelled objects."""
    looks = np.full(len(plan.names), UNJUDGED, LOOKS)
    faults, accounted = defaultdict[int, list[LabelFault]](list), set[int]()

    def collect(outcome: Outcome) -> None:
        ledger.note(outcome)
        if not outcome.findings:
            return
        (indices, measures), own_looks, labelled = outcome.findings
        found.measures[indices], looks[indices] = measures, own_looks
        for index, (objects, own_faults) in labelled.items():
            if own_faults:
                faults[index] += own_faults
            for name, count in objects.items():
                accounted.add(index)
                found.images[name, found.splits[index]] += 1
                found.objects[name, found.splits[index]] += count

    if plan.chosen:
        chunks = dispatcher.start(plan, plan.chosen, "check")
        if stopped := dispatcher.process(plan, chunks, Examining(found.options.drawn_on), collect):
            raise PixmillError(f"the inputs could not be checked: {stopped}")
    # Where labels name the classes, folders do not, and a picture without objects has none.
    others = (index for index in found.read if index not in accounted)
    found.images.update((NO_CLASS if accounted else folders[n], found.splits[n]) for n in others)
    found.label_faults[:0] = (fault for index in sorted(faults) for fault in faults[index])
    found.outliers = find_outliers(found.measures, looks)
    return accounted


def _warn_of_likely_leaks(found: Findings, duplicates: Duplicates, ledger: Ledger) -> None:
    """Clips, stacks and data were compared only in part, which is too little to fail a set for."""
    families = defaultdict[int, dict[str, str]](dict)
    is_original = duplicates.originals == np.arange(len(found.names))
    for index in np.flatnonzero(is_original & ~found.measures["is_picture"]).tolist():
        if found.splits[index] != NO_SPLIT:
            families[duplicates.families[index]].setdefault(found.splits[index], found.names[index])
    if alike := [" and ".join(names.values()) for names in families.values() if len(names) > 1]:
        ledger.warn(
            f"inputs in different splits look alike, such as {alike[0]} ({len(alike):,} in all); "
            "run --split keeps each group together"
        )


def _warn_of_spellings(found: Findings, ledger: Ledger) -> None:
    """`Helmet` beside `helmet` is most often one class that was typed in two ways."""
    spellings = defaultdict[str, list[str]](list)
    for name in found.classes:
        if len(name) > 1:  # in a set of letters, `A` is not `a`
            spellings[re.sub(r"[\s_-]+", " ", name).strip().casefold()].append(name)
    if alike := [" and ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]:
        ledger.warn(f"classes are spelt almost alike, such as {alike[0]}; --class-map FILE merges them")
