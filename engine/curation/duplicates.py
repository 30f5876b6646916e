"""From measures to groups of duplicates."""

from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array, Integers
from .likeness import Likeness
from .matching import candidates, components
from .survey import Survey

_LEAST_CONTRAST = 8
"""A flatter picture has nothing to be known by."""


class Duplicates(NamedTuple):
    """A column each, with a row for every input."""

    originals: Integers
    """The input that it has been confirmed to be a copy of, or else itself."""
    families: Integers
    """One number for all that a chain of likeness joins. The ends of a slow video's frames are no copies."""

    def groups(self) -> list[list[int]]:
        """Each begins with its original."""
        groups: dict[int, list[int]] = {}
        copies = np.flatnonzero(self.originals != np.arange(len(self.originals)))
        for copy, original in zip(copies.tolist(), self.originals[copies].tolist(), strict=True):
            groups.setdefault(original, [original]).append(copy)
        return sorted(groups.values())


def find_duplicates(
    survey: Survey, indices: Integers, precedence: Array | None = None, has_splits: bool = False
) -> Duplicates:
    """Among those inputs, once measured. An original is the first by `precedence`, and then the largest."""
    measures, count = survey.measures, len(survey.measures)
    sizes = np.array(survey.inputs.listing.sizes)
    pixels = measures["width"].astype(np.int64) * measures["height"]
    ranking = np.lexsort((-sizes, -pixels, np.zeros(count) if precedence is None else precedence))
    ranking = ranking[np.isin(ranking, indices) & measures["is_read"][ranking]]

    is_comparable, is_picture = measures["signature"]["contrast"] >= _LEAST_CONTRAST, measures["is_picture"]
    firsts = _first_of_equals(survey, ranking, sizes, is_comparable & is_picture)
    if not has_splits:  # nothing else asks for the families of other inputs
        is_comparable &= is_picture
    ranking = ranking[(firsts[ranking] == ranking) & is_comparable[ranking]]
    pairs = survey.confirmed(candidates(measures["signature"], np.sort(ranking)), Likeness.ALIKE)
    families = components(pairs, count)

    # Of a clip, a stack or data only a part was seen: enough to keep two together, but not to drop one.
    ranking, pairs = ranking[is_picture[ranking]], pairs[is_picture[pairs].all(axis=1)]

    # Likeness does not carry over from pair to pair, so each is also held against its family's best.
    best = _first_of_each(ranking, families[ranking], count)
    followers = ranking[best[ranking] != ranking]
    pairs = np.vstack([pairs, np.stack([best[followers], followers], axis=1)])
    pairs = survey.confirmed(pairs, Likeness.COPIES)
    return Duplicates(_claimed(pairs, ranking, count)[firsts], families[firsts])


def _first_of_equals(survey: Survey, ranking: Integers, sizes: Integers, shows_all: Array) -> Integers:
    """Pictures are equal by their thumbnails and sizes. Clips, data and flat pictures must be equal files."""
    measures, count = survey.measures, len(sizes)
    columns = [measures[key] for key in ("digest", "width", "height")] + [sizes]
    columns += list(measures["signature"]["hash"].T)
    firsts = _first_of_each(ranking, _numbered(columns, ranking), count)
    doubtful = np.flatnonzero((np.bincount(firsts, minlength=count)[firsts] > 1) & ~shows_all)
    if not len(doubtful):
        return firsts
    survey.sum_files(doubtful.tolist())
    checksums = np.zeros(count, np.uint64)
    checksums[doubtful] = np.where(measures["checksum"][doubtful], measures["checksum"][doubtful], 1)
    unread = np.where(checksums == 1, np.arange(count), -1)
    return _first_of_each(ranking, _numbered([firsts, checksums, unread], ranking), count)


def _numbered(columns: list[Array], rows: Integers) -> Integers:
    """For each of those rows, a number that it shares with the ones that are equal in all columns."""
    table = np.stack([column[rows].astype(np.uint64) for column in columns], axis=1)
    return np.unique(table.view(f"V{8 * len(columns)}")[:, 0], return_inverse=True)[1]


def _first_of_each(ranking: Integers, kinds: Integers, count: int) -> Integers:
    """For every input: the first in the ranking that is of its kind, or itself if it is not there."""
    _, places, inverse = np.unique(kinds, return_index=True, return_inverse=True)
    firsts = np.arange(count)
    firsts[ranking] = ranking[places[inverse]]
    return firsts


def _claimed(pairs: Integers, ranking: Integers, count: int) -> Integers:
    """In order of rank, each that is still an original takes its confirmed copies."""
    ranks = np.zeros(count, np.int64)
    ranks[ranking] = np.arange(len(ranking))
    ranked = np.sort(ranks[pairs], axis=1)
    originals = list(range(count))
    for better, worse in ranking[ranked[ranked[:, 0].argsort()]].tolist():
        if originals[better] == better and originals[worse] == worse:
            originals[worse] = better
    return np.array(originals, np.int64)
