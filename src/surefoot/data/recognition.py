"""Finding the episodes that trained a format 1 policy, from the hashes that its file holds of each.

Short episodes are often alike by chance, and different logs reuse ids. Leaving out chance matches would
select episodes by their outcome, so matches count only when there are far more than chance explains.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Hashes, Ints, distinct, index_of, splitmix64
from surefoot.core.reducers import Sums
from surefoot.data.fingerprints import LOW_BITS, Fingerprints, mark, openings, par_of, prefixes, swapped_ids
from surefoot.data.log import Choice, Dataset, Log
from surefoot.data.schema import Column

NEARLY_ALL = 0.99
LOW_DISPERSION = 0.42
"""A log whose half trained has a third. A fresh one has 1, or a half if each pair's rows were planned."""


class _Matches(NamedTuple):
    whole: Ints
    opening: Ints
    """How many episodes match under their own ids, and how many under swapped ones."""
    known_ids: int
    source: int
    copies: Floats
    """Of each kind of training episode."""


class _Copies(NamedTuple):
    """Episodes whose rows are those of some training episode."""

    kind: Ints
    rank: Hashes
    key: Hashes


def trained_episodes(marks: Fingerprints, columns: tuple[Column, ...], had_ids: bool, log: Dataset) -> Choice:
    """All of them where the training episodes are surely there, but cannot be told from the others."""
    finder = _Finder(marks, columns)
    found, trained = log.total(partial(finder.matches, par_of(log))), finder.kinds.n
    intact = found.whole[0] >= trained.sum()
    same_ids = intact or any(_beyond_chance(own, other + 1) for own, other in (found.whole, found.opening))
    same_rows = found.source % 2**64 == marks.source or _shares_rare(trained, found.copies, log.episodes)
    # Each exact match is also one of the copies, which must not explain itself.
    by_chance = (trained @ found.copies - found.whole[0]) / trained.sum() / log.episodes * found.known_ids
    a_few = _beyond_chance(found.whole[0], max(found.whole[1], by_chance))
    ways: list[Choice] = [finder.by_id] if same_ids else [finder.exactly] * a_few
    if not had_ids:
        # Places stood in for ids, and one deleted row shifts all the rest.
        if intact or (same_ids and found.opening[0] >= NEARLY_ALL * found.known_ids):
            same_rows = False
        else:
            same_rows = same_rows or same_ids or _alike(trained, found.copies, log.episodes)
            same_ids, ways = False, []
            if same_rows and np.minimum(found.copies, trained).sum() < NEARLY_ALL * trained.sum():
                return _everything
    if marks.held_out and (same_ids or same_rows):
        return marks.held_out.others if same_ids else _everything
    if same_rows and not intact:
        keys = distinct(reduce(finder.as_many_as_trained, log.map(finder.copies)).key)
        ways.append(lambda part: _among(keys, part.episode_key))
    return lambda part: reduce(np.logical_or, (way(part) for way in ways), ~_everything(part))


class _Finder:
    def __init__(self, marks: Fingerprints, columns: tuple[Column, ...]) -> None:
        self.marks, self.columns, self.kinds = marks, columns, Sums.of(_kind(marks.by_rows))
        # By a hash's first bits, whether it may be in `by_rows`. It spares most rows a search.
        bits = len(marks.by_rows).bit_length() + 4
        self._sieve, self._shift = np.zeros(1 << bits, dtype=np.bool_), np.uint64(64 - bits)
        self._sieve[marks.by_rows >> self._shift] = True

    def matches(self, par: float, log: Log) -> _Matches:
        hashes, opening = prefixes(log, self.columns), openings(log, self.columns, par)
        content, both = hashes[log.offsets[1:] - 1], (log.episode_key, swapped_ids(log))
        return _Matches(
            whole=np.array([self._with_ids(log, hashes, ids).sum() for ids in both]),
            opening=np.array(
                [_among(self.marks.by_id, mark(splitmix64(ids), opening)).sum() for ids in both]
            ),
            known_ids=int(self.by_id(log).sum()),
            source=int(content.sum()),
            copies=Sums.of(_kind(content)).count_of(self.kinds.keys),
        )

    def by_id(self, log: Log) -> Bools:
        return _among(self.marks.by_id >> LOW_BITS, splitmix64(log.episode_key) >> LOW_BITS)

    def exactly(self, log: Log) -> Bools:
        return self._with_ids(log, prefixes(log, self.columns), log.episode_key)

    def copies(self, log: Log) -> _Copies:
        hashes = prefixes(log, self.columns)
        kind = index_of(self.kinds.keys, _kind(hashes[log.offsets[1:] - 1]))
        # Those that match by id too come first.
        rank = (splitmix64(log.episode_key) | np.uint64(1)) * ~self._with_ids(log, hashes, log.episode_key)
        return self.as_many_as_trained(_Copies(kind[kind >= 0], rank[kind >= 0], log.episode_key[kind >= 0]))

    def as_many_as_trained(self, *found: _Copies) -> _Copies:
        kind, rank, key = map(np.concatenate, zip(*found))
        order = np.lexsort((rank, kind))
        copy = np.arange(len(order)) - np.searchsorted(kind[order], kind[order])
        kept = order[copy < self.kinds.n[kind[order]]]
        return _Copies(kind[kept], rank[kept], key[kept])

    def _with_ids(self, log: Log, hashes: Hashes, ids: Hashes) -> Bools:
        rows, found = (
            np.flatnonzero(self._sieve[hashes >> self._shift]),
            np.zeros(log.episodes, dtype=np.bool_),
        )
        episode = log.episode[rows]
        found[episode[_among(self.marks.by_rows, mark(hashes[rows], ids[episode]))]] = True
        return found


def _shares_rare(trained: Floats, seen: Floats, episodes: int) -> bool:
    # Good and Turing: what was seen once recurs at twice the rate of what was seen twice.
    expected = 2 * ((trained == 2).sum() + 1) * episodes / trained.sum()
    return _beyond_chance(int(np.count_nonzero(seen[trained == 1])), 1.5 * expected)


def _alike(trained: Floats, seen: Floats, episodes: int) -> bool:
    """Whether common episodes recur in numbers closer to the training's than chance would make them."""
    both, share = seen + trained, episodes / (episodes + float(trained.sum()))
    common = both * min(share, 1 - share) >= 3
    misfit = (seen - share * both)[common] ** 2 / (both[common] * share * (1 - share))
    freedom, dispersion = len(misfit) - 1, misfit.sum() / max(len(misfit) - 1, 1) + 1e-9
    # Chernoff's bound on the lower tail of χ².
    return bool(
        freedom > 0
        and dispersion < LOW_DISPERSION
        and freedom / 2 * (np.log(dispersion) + 1 - dispersion) < -9
    )


def _beyond_chance(found: float, expected: float) -> bool:
    return bool(found > expected + 5 * np.sqrt(expected))


def _kind(hashes: Hashes) -> Ints:
    return (hashes >> LOW_BITS).astype(np.int64)


def _among(known: Hashes, wanted: Hashes) -> Bools:
    """In order, the searches find their way in the processor's cache."""
    order, found = np.argsort(wanted), np.empty(len(wanted), dtype=np.bool_)
    found[order] = index_of(known, wanted[order]) >= 0
    return found


def _everything(log: Log) -> Bools:
    return np.ones(log.episodes, dtype=np.bool_)
