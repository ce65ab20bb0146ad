"""Array types, the codes for a missing next state, and the few array idioms that every package needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]

DENSE = 8
"""Keys up to this many times their number are looked up in a table, and not sorted."""

TERMINATED = -1
"""The episode is over, and nothing more is earned."""

UNKNOWN_NEXT = -2
"""The episode went on, but the log does not say to which state."""


def group_sum(groups: Ints, values: Floats | Ints | Bools | None, size: int) -> Floats:
    """The sum of `values` (or the number of members) in each of `size` groups."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def safe_divide(top: Floats, bottom: Floats | Ints, otherwise: Floats | float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is not positive."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1), otherwise)


def factorize(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct non-negative `keys` in order, and the place of each key among them."""
    top = int(keys.max()) + 1 if len(keys) else 0
    if top <= DENSE * len(keys):
        present, place = np.zeros(top, dtype=np.bool_), np.empty(top, dtype=np.int64)
        present[keys] = True
        found = np.flatnonzero(present)
        place[found] = np.arange(len(found))
        return found, keys.astype(np.int64) if len(found) == top else place[keys]
    (ordered, order), place = sort_with_order(keys), np.empty(len(keys), dtype=np.int64)
    fresh = changes(ordered)
    place[order] = np.cumsum(fresh) - 1
    return ordered[fresh], place


def stable_order(keys: Ints) -> Ints:
    return sort_with_order(keys)[1]


def sort_with_order(keys: Ints) -> tuple[Ints, Ints]:
    """Non-negative `keys` sorted, and their stable argsort. With each place packed in, that is far faster."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return keys[order := np.argsort(keys, kind="stable")], order
    packed = keys.astype(np.int64, copy=False) << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> bits, np.bitwise_and(packed, (1 << bits) - 1, out=packed)


def changes(values: NDArray[Any]) -> Bools:
    """Whether each value differs from the one before it, as the first does."""
    return np.concatenate([np.ones(min(len(values), 1), dtype=np.bool_), values[1:] != values[:-1]])


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """In order. `np.unique` hashes integers, which is twenty times slower when most differ."""
    ordered = np.sort(values)
    return ordered[changes(ordered)]


def index_of(known: NDArray[Any], wanted: NDArray[Any]) -> Ints:
    """The place of each `wanted` value in the sorted array `known`, or -1."""
    if len(known) == 0:
        return np.full(len(wanted), -1)
    if known.dtype.kind == wanted.dtype.kind == "i" and known[0] >= 0 and known[-1] < DENSE * len(wanted):
        places = np.full(int(known[-1]) + 2, -1)
        places[known] = np.arange(len(known))
        return places[wanted.clip(-1, len(places) - 1)]
    place = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    return np.where(known[place] == wanted, place, -1)


def splitmix64(words: Hashes) -> Hashes:
    """SplitMix64's finaliser. Policy files hold its results, so it must never change."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words


def pick(probabilities: Floats, random: np.random.Generator | Floats) -> Ints:
    """One column for each row of `probabilities`, drawn by a generator or by a number in [0, 1) for each."""
    running = probabilities.cumsum(axis=1)
    draws = random if isinstance(random, np.ndarray) else random.random(len(probabilities))
    return (running <= draws[:, None] * running[:, -1:]).sum(axis=1)
