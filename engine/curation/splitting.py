"""--split: which inputs belong together, and the split of each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import chain, compress, pairwise

import numpy as np

from ..batch import mix, sample_seeds
from ..labels.base import some
from ..labels.mask_names import first_channel
from ..placing import SPLITS, TRAIN
from .dealing import Lot, deal
from .duplicates import Duplicates
from .matching import components
from .memory import Pin
from .survey import Survey

_SALT = -3
"""One that no step uses, so that an input's split says nothing of its random choices."""
_EXPORTED = re.compile(r"([^/]+\.rf\.)[0-9a-f]{32}\.\w+$")
"""Roboflow names each augmented copy of a picture so."""


@dataclass
class Splitting:
    survey: Survey
    duplicates: Duplicates
    pins: dict[str, Pin]
    """Those of earlier runs. The new ones are added."""
    warn: Callable[[str], None]

    def split(
        self, indices: list[int], counted: set[int], strata: Callable[[list[int]], list[list[Hashable]]]
    ) -> dict[int, str]:
        """For each of those inputs. The ones that are not `counted` give no result, and take up no room."""
        names = self.survey.inputs.listing.names
        self._follow_renames(indices)
        splits = {index: self.pins[names[index]].split for index in indices if names[index] in self.pins}
        kins, digests = self._kins(indices), self.survey.measures["digest"].tolist()
        unchanged = {index for index in splits if self.pins[names[index]].digest == digests[index]}
        for kin in kins:
            if not unchanged.isdisjoint(kin):  # a file that now shows another's picture joins that one
                for index in set(kin) - unchanged:
                    splits.pop(index, None)
            self._join(kin, splits)
        if counted - splits.keys():
            self._deal([kin for kin in kins if not counted.isdisjoint(kin)], counted, splits, strata)
        self.pins |= {names[index]: Pin(split, digests[index]) for index, split in splits.items()}
        return {index: splits.get(index, TRAIN) for index in indices}

    def _follow_renames(self, indices: list[int]) -> None:
        """The outputs under a former name stay in DST until they are pruned."""
        names, digests = self.survey.inputs.listing.names, self.survey.measures["digest"]
        gone = {self.pins[name].digest: self.pins[name] for name in sorted(self.pins.keys() - names)}
        for index in indices if gone else ():
            if digests[index] and (pin := gone.get(int(digests[index]))):
                self.pins.setdefault(names[index], pin)

    def _kins(self, indices: list[int]) -> list[list[int]]:
        """Duplicates, partners, and the files that their names show to come from one picture or case."""
        names, firsts = self.survey.inputs.listing.names, dict[str, int]()
        pairs = [(index, firsts.setdefault(_origin(names[index]), index)) for index in indices]
        if partners := self.survey.inputs.labelling.partners:
            index_of = {name: index for index, name in enumerate(names)}
            for together in partners:
                pairs += pairwise(index_of[name] for name in together if name in index_of)
        families = np.stack([np.arange(len(names)), self.duplicates.families], axis=1)
        roots = components(np.vstack([np.array(pairs, np.int64).reshape(-1, 2), families]), len(names))
        kins = defaultdict(list)
        for index, root in zip(indices, roots[indices].tolist(), strict=True):
            kins[root].append(index)
        return list(kins.values())

    def _join(self, kin: list[int], splits: dict[int, str]) -> None:
        """New ones go where the others are."""
        if not (held := {splits[index]: index for index in kin if index in splits}):
            return
        if len(held) > 1:
            names = [self.survey.inputs.listing.names[index] for index in held.values()]
            self.warn(
                f"{names[0]} and {names[1]} now belong together, but DST has them in {' and '.join(held)}; "
                "leave one out, or split into a new DST"
            )
        for index in kin:
            splits.setdefault(index, splits.get(int(self.duplicates.originals[index]), next(iter(held))))

    def _deal(
        self,
        kins: list[list[int]],
        counted: set[int],
        splits: dict[int, str],
        strata: Callable[[list[int]], list[list[Hashable]]],
    ) -> None:
        names, options = self.survey.inputs.listing.names, self.survey.options
        classes = dict(zip(sorted(counted), strata(sorted(counted)), strict=True))
        chances = mix(sample_seeds(options.seed, (names[kin[0]] for kin in kins)), _SALT).tolist()
        lots = []
        for kin, chance in zip(kins, chances, strict=True):
            own = [classes[index] for index in kin if index in counted]
            split = SPLITS.index(splits[kin[0]]) if kin[0] in splits else None
            lots.append(Lot(Counter(chain.from_iterable(own)), len(own), chance, split))
        for kin, number in zip(kins, deal(lots, options.shares), strict=True):
            for index in kin:
                splits.setdefault(index, SPLITS[number])
        used = {splits[index] for index in counted}
        if empty := [split for split in compress(SPLITS, options.shares) if split not in used]:
            self.warn(f"there are too few different inputs to fill {some(empty, 'of the splits')}")


def _origin(name: str) -> str:
    return found[1] if ".rf." in name and (found := _EXPORTED.search(name)) else first_channel(name)
