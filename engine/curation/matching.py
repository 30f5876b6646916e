"""Which pictures may be copies of each other, by their signatures. Time and memory grow as their number."""

from collections.abc import Iterator
from itertools import chain
from math import prod

import numpy as np

from ...kernels.geometry import Array, Integers
from ..batch import mix
from .signatures import FREQUENCIES, GRAIN_BITS

_SHAPE_ORDERS, _GRAIN_ORDERS = 20, 10
_MOST_SHAPE_BITS, _MOST_GRAIN_BITS = 36, 48
"""By which the hashes of two neighbours may differ."""
_KEY_BITS, _WINDOW = 40, 3
_MOST_DISTANCE, _MOST_DISTANCE_ALONE, _UNRELATED_GRAIN_BITS = 0.12, 0.03, 80
"""Pages of text are all near each other. Unless their grain agrees too, they must be very near."""
_NEAREST = 2
_BLOCK = 1 << 12


def candidates(signatures: Array, rows: Integers) -> Integers:
    """`[N, 2]` pairs among those rows: each one's nearest, and enough others to join all that are near."""
    rows = rows[_hues(signatures["colours"][rows]).argsort(kind="stable")]
    grainy, count = rows[signatures["grain"][rows].any(axis=1)], len(signatures)
    shape_orders = [_bit_order(FREQUENCIES * (number % 4) / 20, number) for number in range(_SHAPE_ORDERS)]
    grain_orders = [_bit_order(np.zeros(GRAIN_BITS), number) for number in range(_GRAIN_ORDERS)]
    found = np.zeros(0, np.int64)
    for ours, theirs in chain(
        _neighbours(rows, signatures["hash"][rows], shape_orders, _MOST_SHAPE_BITS),
        _neighbours(grainy, signatures["grain"][grainy], grain_orders, _MOST_GRAIN_BITS),
    ):
        found = np.append(found, np.minimum(ours, theirs) * count + np.maximum(ours, theirs))
        found.sort()
        found = found[np.diff(found, prepend=-1) > 0]
    return _closest(signatures, np.stack(np.divmod(found, count), axis=1))


def _closest(signatures: Array, pairs: Integers) -> Integers:
    distances, grains = np.zeros(len(pairs), np.float32), np.zeros(len(pairs), np.uint16)
    for start in range(0, len(pairs), _BLOCK):
        first, second = pairs[block := slice(start, start + _BLOCK)].T
        distances[block] = _distances(signatures, first, second)
        grains[block] = np.bitwise_count(signatures["grain"][first] ^ signatures["grain"][second]).sum(axis=1)
    limits = np.where(grains < _UNRELATED_GRAIN_BITS, _MOST_DISTANCE, _MOST_DISTANCE_ALONE)
    near = np.flatnonzero(distances <= limits)
    near = near[distances[near].argsort(kind="stable")]
    pairs, by_grain = pairs[near], grains[near].argsort(kind="stable")
    is_kept = _are_nearest(pairs) | _are_joining(pairs, len(signatures))
    is_kept[by_grain] |= _are_nearest(pairs[by_grain])
    return np.asarray(pairs[is_kept])


def _neighbours(
    rows: Integers, hashes: Array, orders: list[list[int]], most_apart: int
) -> Iterator[tuple[Integers, Integers]]:
    """Sorted by some of their bits, copies often lie side by side. Each order gives a row one neighbour."""
    count, words, octets = len(rows), hashes.T.copy(), hashes.view(np.uint8).T.copy()
    of_place = np.uint64(2 ** count.bit_length() - 1)
    for number, bits in enumerate(orders):
        key = np.zeros((8, count), np.uint8)
        for place, bit in enumerate(bits):
            key[place // 8] += (octets[bit // 8] & 128 >> bit % 8 > 0) * np.uint8(128 >> place % 8)
        keys = key.T.copy().view(">u8")[:, 0] & ~of_place | np.arange(count, dtype=np.uint64)
        order = (np.sort(keys) & of_place).astype(np.int64)
        ordered = words.take(order, axis=1)
        least, steps = np.full(count, most_apart + 1, np.uint16), np.zeros(count, np.int8)
        for step in np.roll(np.arange(1, _WINDOW + 1), number).tolist():  # so that ties fall each way
            apart = np.bitwise_count(ordered[:, step:] ^ ordered[:, :-step]).sum(axis=0, dtype=np.uint16)
            np.putmask(steps[:-step], apart < least[:-step], step)
            np.minimum(least[:-step], apart, out=least[:-step])
        places = np.flatnonzero(steps)
        yield rows[order[places]], rows[order[places + steps[places]]]


def _bit_order(handicaps: Array, number: int) -> list[int]:
    """Long waves change least, so most orders favour them. But pages of text differ only in short ones."""
    chances = mix(np.arange(len(handicaps), dtype=np.uint64), number) / 2**64
    return list(map(int, (chances + handicaps).argsort(kind="stable")[:_KEY_BITS]))


def _hues(colours: Array) -> Array:
    """They order the pictures that have one shape, such as a product in its colours."""
    red, green, blue = colours.sum(axis=(1, 2), dtype=np.int32).T
    return np.asarray(np.arctan2(red - green, blue - green) * 2**12, np.int16)


def _distances(signatures: Array, first: Integers, second: Integers) -> Array:
    """0 for pictures that differ in brightness, contrast and a mirror alone, and 2 for unrelated ones."""
    colours = _correlations(signatures["colours"], first, second)
    near = np.flatnonzero(1 - colours.max(axis=0) <= _MOST_DISTANCE)  # the few cells rule out most pairs
    lumas = _correlations(signatures["luma"][..., None], first[near], second[near])
    distances = np.full(len(first), 2, np.float32)
    distances[near] = 2 - (lumas + colours[:, near]).max(axis=0)
    return distances


def _correlations(cells: Array, first: Integers, second: Integers) -> Array:
    """`[2, N]`: as they are, and with one of each pair mirrored."""
    ours, theirs = _standard(cells[first]), _standard(cells[second])
    return np.stack([np.einsum("nyxc,nyxc->n", ours, theirs[:, :, ::way]) for way in (1, -1)])


def _standard(cells: Array) -> Array:
    """With a mean of 0 and a length of 1."""
    values = cells.reshape(len(cells), prod(cells.shape[1:])).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    values[:, 0] += 0.01  # so that even flat ones have a direction
    values /= np.sqrt(np.einsum("nv,nv->n", values, values))[:, None]
    return values.reshape(cells.shape)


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
