"""Which pictures may be copies of each other, by their signatures. Time and memory grow as their number."""

from collections.abc import Iterator

import numpy as np

from ...kernels.geometry import Array, Integers
from ..batch import mix
from .signatures import BITS, FREQUENCIES

_ORDERS, _KEY_BITS, _WINDOW = 24, 40, 3
_MOST_BITS_APART = 36
_MOST_DISTANCE = 0.12
_NEAREST = 2
_BLOCK = 1 << 12


def candidates(signatures: Array, rows: Integers) -> Integers:
    """`[N, 2]` pairs among those rows: each one's nearest, and enough others to join all that are near."""
    pairs = rows[_neighbours(signatures["hash"][rows], _hues(signatures["colours"][rows]))]
    distances = np.zeros(len(pairs), np.float32)
    for start in range(0, len(pairs), _BLOCK):
        first, second = pairs[start : start + _BLOCK].T
        distances[start : start + _BLOCK] = _distances(signatures, first, second)
    near = np.flatnonzero(distances <= _MOST_DISTANCE)
    pairs = pairs[near[distances[near].argsort(kind="stable")]]
    return np.asarray(pairs[_are_nearest(pairs) | _are_joining(pairs, len(signatures))])


def _neighbours(hashes: Array, hues: Array) -> Integers:
    """Sorted by some of their bits, copies often lie side by side. Each order gives a hash one neighbour."""
    count, words = len(hashes), hashes.T.copy()
    planes = np.unpackbits(hashes.view(np.uint8).T.copy(), axis=0)
    found = np.zeros(0, np.int64)
    for bits in _bit_orders():
        key = np.zeros((8, count), np.uint8)
        for place, bit in enumerate(bits):
            key[place // 8] += planes[bit] * np.uint8(128 >> place % 8)
        order = (key.T.copy().view(">u8")[:, 0] | hues).argsort(kind="stable")
        low, high = words[:, order]
        least, steps = np.full(count, _MOST_BITS_APART + 1, np.uint8), np.zeros(count, np.int8)
        for step in range(1, _WINDOW + 1):
            apart = np.bitwise_count(low[step:] ^ low[:-step]) + np.bitwise_count(high[step:] ^ high[:-step])
            np.putmask(steps[:-step], apart < least[:-step], step)
            np.minimum(least[:-step], apart, out=least[:-step])
        places = np.flatnonzero(steps)
        ours, theirs = order[places], order[places + steps[places]]
        found = np.append(found, np.minimum(ours, theirs) * count + np.maximum(ours, theirs))
        found.sort()
        found = found[np.diff(found, prepend=-1) > 0]
    return np.stack(np.divmod(found, max(count, 1)), axis=1)


def _bit_orders() -> Iterator[list[int]]:
    """Most begin with long waves, which change least. Pages of text differ only in the short ones."""
    for number in range(_ORDERS):
        chance = mix(np.arange(BITS, dtype=np.uint64), number) / 2**64
        order = (chance + FREQUENCIES * (number % 4) / 20).argsort(kind="stable")
        yield order[order != 0][:_KEY_BITS].tolist()


def _hues(colours: Array) -> Array:
    """They order the pictures that have one shape, such as a product in its colours."""
    red, green, blue = colours.sum(axis=(1, 2), dtype=np.int32).T
    return np.asarray((np.arctan2(red - green, blue - green) + 4) * 2**16, np.uint64)


def _distances(signatures: Array, first: Integers, second: Integers) -> Array:
    """0 for pictures that differ in brightness, contrast and a mirror alone, and 2 for unrelated ones."""
    lumas = [_standard(signatures["luma"][rows]) for rows in (first, second)]
    colours = [_standard(signatures["colours"][rows]) for rows in (first, second)]
    straight, mirrored = (
        sum(np.einsum("nyxc,nyxc->n", ours, theirs[:, :, ::way]) for ours, theirs in (lumas, colours))
        for way in (1, -1)
    )
    return np.asarray(2 - np.maximum(straight, mirrored))


def _standard(cells: Array) -> Array:
    """With a mean of 0 and a length of 1."""
    values = cells.reshape(len(cells), -1).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    values[:, 0] += 0.01  # so that even flat ones have a direction
    values /= np.sqrt(np.einsum("nv,nv->n", values, values))[:, None]
    return values.reshape(*cells.shape[:3], -1)


def _are_nearest(pairs: Integers) -> Array:
    """Of pairs in order of distance, those that are among the first of either end."""
    ends = pairs.ravel()
    order = ends.argsort(kind="stable")
    is_early = np.ones(len(ends), bool)
    is_early[order[_NEAREST:]] = ends[order[_NEAREST:]] != ends[order[:-_NEAREST]]
    return np.asarray(is_early.reshape(-1, 2).any(axis=1))


def _are_joining(pairs: Integers, count: int) -> Array:
    """Those of the shortest spanning forest, by Boruvka's rounds."""
    is_joining, roots, left = np.zeros(len(pairs), bool), np.arange(count), np.arange(len(pairs))
    while len(left):
        shortest = np.full(count, len(pairs))
        for end in (0, 1):
            np.minimum.at(shortest, roots[pairs[left, end]], left)
        is_joining[shortest[shortest < len(pairs)]] = True
        roots = components(pairs[is_joining], count)
        left = left[roots[pairs[left, 0]] != roots[pairs[left, 1]]]
    return is_joining


def components(pairs: Integers, count: int) -> Integers:
    """For each number below `count`, the least that a chain of pairs leads to."""
    roots = np.arange(count)
    while len(pairs := pairs[roots[pairs[:, 0]] != roots[pairs[:, 1]]]):
        ends = roots[pairs]
        np.minimum.at(roots, ends.max(axis=1), ends.min(axis=1))
        while (roots != (higher := roots[roots])).any():
            roots = higher
    return roots
