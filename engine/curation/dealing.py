"""Dealing inputs out to the splits, so that each class is shared as the whole is."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

_ALL = None
"""The class that every input is of."""
_ROUNDING = 1e-9


class Lot(NamedTuple):
    """Inputs that must share a split."""

    classes: Counter[Hashable]
    """How many of them show each."""
    size: int
    chance: int
    """Seeded, and of its name."""
    split: int | None = None
    """If it has one already."""


def deal(lots: Sequence[Lot], shares: Sequence[float]) -> list[int]:
    """A split for each. The rarest classes go first, as the common ones can make up for them."""
    totals = Counter[Hashable]({_ALL: sum(lot.size for lot in lots)})
    for lot in lots:
        totals.update(lot.classes)
    rarity = {each: rank for rank, each in enumerate(sorted(totals, key=lambda it: (totals[it], str(it))))}
    needs = {each: [total * share for share in shares] for each, total in totals.items()}
    # A class that training lacks cannot be learnt. Where most are single, they are names and no classes.
    are_singles_few = 2 * sum(total == 1 for total in totals.values()) <= shares[0] * totals[_ALL]

    def turn(number: int) -> tuple[int, ...]:
        lot = lots[number]
        return lot.split is None, min(map(rarity.__getitem__, lot.classes), default=0), -lot.size, lot.chance

    splits = [0] * len(lots)
    for number in sorted(range(len(lots)), key=turn):
        lot = lots[number]
        counts = [*sorted(lot.classes.items(), key=lambda it: rarity[it[0]]), (_ALL, lot.size)]
        if lot.split is not None:
            splits[number] = lot.split
        elif not (are_singles_few and totals[counts[0][0]] == counts[0][1]):
            splits[number] = _neediest([(needs[each], count) for each, count in counts], shares)
        for each, count in counts:
            needs[each][splits[number]] -= count
    return splits


def _neediest(classes: list[tuple[list[float], int]], shares: Sequence[float]) -> int:
    """For each class, from the rarest: what the splits still need of it, and this lot's count."""
    splits = [split for split, share in enumerate(shares) if share]
    for needs, count in classes:
        with_room = [split for split in splits if needs[split] > count - _ROUNDING]
        nearly = [split for split in splits if needs[split] > count - 1 + _ROUNDING]
        splits = with_room or nearly or [max(splits, key=needs.__getitem__)]
        if len(splits) == 1:
            return splits[0]
    return max(splits, key=lambda it: sum(needs[it] for needs, _ in classes) / shares[it])
